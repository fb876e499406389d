"""Files that hold prompts among other things: source code, YAML and JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol

from backslide.core.files import DOCUMENTS
from backslide.prompts.located import Located, Unreadable

CODE = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
PROMPT_LIKE = re.compile(r"prompt|system|instruction|template|persona|backstory", re.IGNORECASE)
_FEWEST_WORDS, _MANY_WORDS = 2, 8


class Source(Protocol):
    def names(self) -> list[str]: ...

    def value(self, name: str) -> tuple[Any, tuple[int, int]]: ...

    def literals(self) -> Iterator[tuple[int, int]]: ...


def source_of(text: str, name: str) -> Source | None:
    """None for any other kind of file. Raises a UsageError if it does not parse."""
    if name.lower().endswith(".py"):
        from backslide.prompts.python import PythonSource

        return PythonSource(text, name)
    if name.lower().endswith(CODE):
        from backslide.prompts.javascript import JavaScriptSource

        return JavaScriptSource(text, name)
    if name.lower().endswith(DOCUMENTS):
        from backslide.prompts.documents import Document

        return Document(text, name)
    return None


def candidates(source: Source) -> dict[str, str]:
    """The strings that could be prompts, by name, the likeliest first."""
    found = {}
    for name in source.names():
        with suppress(Unreadable):
            value = source.value(name)[0]
            least = _FEWEST_WORDS if PROMPT_LIKE.search(name) else _MANY_WORDS
            if isinstance(value, Located) and len(value.text.split()) >= least:
                found[name] = value.text
    order = sorted(found, key=lambda name: (not PROMPT_LIKE.search(name), -len(found[name])))
    return {name: found[name] for name in order}
