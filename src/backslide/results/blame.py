"""The result of `blame`."""

from __future__ import annotations

from dataclasses import dataclass

from backslide.results.comparison import Comparison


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
