"""Names as users spell them."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

from backslide.core.errors import nearest

SUITE_NAMES = ("backslide.yaml", "backslide.yml")
SAMPLE_CATEGORY = "init-sample"
"""The category of the cases that `init` writes."""


@lru_cache(maxsize=4096)
def field_name(written: str) -> str:
    """A key or column as we spell it: `Max Words ` is `max_words`."""
    return "_".join(written.replace("-", " ").split()).lower()


def snake_case(written: str) -> str:
    """`maxOutputTokens` is `max_output_tokens`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", written).lower()


def near_miss(name: str, known: Collection[str]) -> str | None:
    """The known name that is a letter or two away."""
    alike = [word for word in known if len(word) > 3 and abs(len(word) - len(name)) <= 2]
    return nearest(name, alike, 0.75)
