"""The flags that write reports, and the writing of them."""

from dataclasses import dataclass
from pathlib import Path

from cyclopts import Group, Parameter

from backslide.core.errors import UsageError
from backslide.core.files import check_writable, write_text
from backslide.results.base import Result, json_pieces

REPORTS = Group.create_ordered("Reports")


@Parameter(name="*", group=REPORTS)
@dataclass(frozen=True, kw_only=True)
class JsonFlag:
    json: Path | None = None
    """Write the result as JSON."""

    @property
    def paths(self) -> dict[str, Path]:
        flags = ("json", "junit", "markdown", "html")
        return {flag: path for flag in flags if (path := getattr(self, flag, None))}

    def check(self) -> None:
        """Refuse a path that cannot be written, before any call is paid for."""
        flags: dict[Path, str] = {}
        for flag, path in self.paths.items():
            if (first := flags.setdefault(path.resolve(), flag)) != flag:
                raise UsageError(f"--{first} and --{flag} both name {path}. Give each a file.")
            check_writable(path)

    def write(self, result: Result) -> None:
        if path := (paths := self.paths).pop("json", None):
            write_text(path, json_pieces(result))
        if paths:
            from backslide.reports.kinds import pages  # Slow to import, and often not needed.

            makers = pages(result)
            for flag, path in paths.items():
                write_text(path, makers[flag]())


@Parameter(name="*", group=REPORTS)
@dataclass(frozen=True, kw_only=True)
class PageFlags(JsonFlag):
    markdown: Path | None = None
    """Write Markdown, for a pull-request comment or a step summary."""
    html: Path | None = None
    """Write one HTML file that works offline."""


@Parameter(name="*", group=REPORTS)
@dataclass(frozen=True, kw_only=True)
class ReportFlags(PageFlags):
    junit: Path | None = None
    """Write JUnit XML, with a suite per mode."""


NO_JSON, NO_PAGES, NO_REPORTS = JsonFlag(), PageFlags(), ReportFlags()
