"""The flags that write reports, and the writing of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Group, Parameter

from backslide.analysis.results import Result, json_pieces
from backslide.core.files import check_writable, write_text

REPORTS = Group.create_ordered("Reports")


@Parameter(name="*", group=REPORTS)
@dataclass(frozen=True, kw_only=True)
class JsonFlag:
    json: Path | None = None
    """Write the result as JSON."""

    def check(self) -> None:
        """Refuse a path that cannot be written, before any call is paid for."""
        for path in filter(None, vars(self).values()):
            check_writable(path)

    def write(self, result: Result) -> None:
        for path, pieces in self._documents(result):
            write_text(path, pieces)

    def _documents(self, result: Result) -> Iterable[tuple[Path, Iterable[str]]]:
        if self.json:
            yield self.json, json_pieces(result)


@Parameter(name="*", group=REPORTS)
@dataclass(frozen=True, kw_only=True)
class ReportFlags(JsonFlag):
    """For the commands whose result is a RunResult or a Comparison."""


NO_JSON, NO_REPORTS = JsonFlag(), ReportFlags()
