"""GitHub Actions annotations on the lines that blame found guilty."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from backslide.reports.plain import visible
from backslide.reports.wording import count, edit_kind
from backslide.results.comparison import Blame
from backslide.text.words import some_of

_IN_MESSAGE = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
_IN_PROPERTY = _IN_MESSAGE | {ord(character): f"%{ord(character):02X}" for character in ":,"}


def workflow_commands(blames: Iterable[Blame], root: Path, top: Path) -> Iterator[str]:
    """A workflow command for each guilty edit of the suite in `root`. None quotes the prompt."""
    for found in blames:
        others = len(found.edits) - 1
        company = f", together with {count(others, 'other edit')}," if others else ""
        for edit in found.edits:
            properties = {"title": "Backslide: this edit causes a regression"}
            path = (root / edit.file).resolve()
            if edit.line and path.is_relative_to(top):
                place = {"file": path.relative_to(top).as_posix(), "line": str(edit.line)}
                properties = place | properties
            message = (
                f"The edit to {edit.file} ({edit_kind(edit)}){company} {_effect(found)} in "
                f"{count(len(found.cases), 'case')}: {some_of(found.cases)} (verified both ways)."
            )
            listed = (f"{k}={visible(v).translate(_IN_PROPERTY)}" for k, v in properties.items())
            yield f"::error {','.join(listed)}::{visible(message).translate(_IN_MESSAGE)}"


def _effect(found: Blame) -> str:
    """What the edits do: they break checks, and raise measures."""
    raised = [name for name in found.checks if name in ("cost", "latency")]
    broken = [name for name in found.checks if name not in raised]
    effects = {"breaks": ", ".join(broken), "raises": ", ".join(raised)}
    return " and ".join(f"{verb} {names}" for verb, names in effects.items() if names) or "breaks"
