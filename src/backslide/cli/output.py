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

    def check(self) -> None:
        """Refuse a path that cannot be written, before any call is paid for."""
        flags: dict[Path, str] = {}
        for flag, path in vars(self).items():
            if not isinstance(path, Path):
                continue
            if (other := flags.setdefault(path.resolve(), flag)) != flag:
                raise UsageError(
                    f"--{other} and --{flag} both name {path}. Give each its own file."
                )
            check_writable(path)

    def write(self, result: Result) -> None:
        if self.json:
            write_text(self.json, json_pieces(result))


@Parameter(name="*", group=REPORTS)
@dataclass(frozen=True, kw_only=True)
class ReportFlags(JsonFlag):
    """For the commands whose result is a RunResult or a Comparison."""

    junit: Path | None = None
    """Write JUnit XML, with a suite per mode."""
    markdown: Path | None = None
    """Write Markdown, for a pull-request comment or a step summary."""
    html: Path | None = None
    """Write one HTML file that works offline."""

    @property
    def rendered(self) -> bool:
        """Whether a report other than the JSON result is asked for."""
        return bool(self.junit or self.markdown or self.html)

    def write(self, result: Result) -> None:
        super().write(result)
        if not self.rendered:
            return
        from backslide.reports.html.report import html_pieces
        from backslide.reports.junit import junit_pieces
        from backslide.reports.markdown.report import markdown
        from backslide.reports.view import Reportable, View

        assert isinstance(result, Reportable)
        view = View(result)
        if self.junit:
            write_text(self.junit, junit_pieces(view))
        if self.markdown:
            write_text(self.markdown, markdown(view))
        if self.html:
            write_text(self.html, html_pieces(view))


NO_JSON, NO_REPORTS = JsonFlag(), ReportFlags()
