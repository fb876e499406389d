"""The results of `blame` and `adapt`: a comparison, and what was tried to mend it."""

from __future__ import annotations

from dataclasses import dataclass

from backslide.results.comparison import Comparison
from backslide.results.measures import Usage


@dataclass(frozen=True, slots=True)
class Repair:
    """What became of `--patch`."""

    patch: str | None
    """The file that was written, if one was."""
    recommended: bool = False
    """The patched version was compared with the baseline on every case, and passed."""
    total_tests: int = 0
    still_regressed: tuple[str, ...] = ()
    note: str = ""
    command: str = ""
    """What applies the patch, from the current folder."""


@dataclass(frozen=True, kw_only=True)
class Blamed(Comparison):
    """The result of `blame` and `compare --blame`."""

    total_edits: int = 0
    blame_calls: int = 0
    """The calls that the search and its verification took, beyond the comparison's."""
    repair: Repair | None = None


@dataclass(frozen=True, slots=True)
class AddedLine:
    """A line of the patch, and the cases that it mends. It follows this `line` of today's file."""

    file: str
    line: int
    text: str
    cases: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Adaptation:
    lines: tuple[str, ...] = ()
    mended: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    held_back: tuple[str, ...] = ()
    """The failing cases that the writer never saw."""
    added: tuple[AddedLine, ...] = ()
    unpatched: Usage | None = None
    """What the new side's replies cost before the patch."""
    patch: str | None = None
    """The file that was written, if one was."""
    command: str = ""
    """What applies the patch, from the current folder."""


@dataclass(frozen=True, kw_only=True)
class Adapted(Comparison):
    """The comparison of the old side with the patched one or, with no patch, with the new one."""

    adapt: Adaptation
