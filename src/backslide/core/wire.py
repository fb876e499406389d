"""What live and recorded replies share: why they ended, and reasoning mixed into their text."""

from __future__ import annotations

import re

from backslide.core.types import Finish

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "filtered",
    "refusal": "filtered",
}
_REASONING = re.compile(r"\s*<(think|thinking)>.*?(?:</\1>\s*|\Z)", re.DOTALL)


def finish_of(reason: str | None) -> Finish:
    """Any vendor's finish or stop reason, as ours."""
    return _FINISHES.get((reason or "").strip().lower(), "stop")


def without_reasoning(text: str, *, keep_offsets: bool = False) -> str:
    """Text without its leading `<think>` block, or with spaces in its place to keep offsets."""
    if not (reasoning := _REASONING.match(text)):
        return text
    return " " * (reasoning.end() if keep_offsets else 0) + text[reasoning.end() :]
