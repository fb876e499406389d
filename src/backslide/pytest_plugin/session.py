"""The hooks of a pytest run that has a suite file in it."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from backslide.core.grades import Mode
from backslide.pytest_plugin.expressions import mistyped_mode

if TYPE_CHECKING:
    from backslide.pytest_plugin.results import SuiteResult

OURS = pytest.StashKey[bool]()
"""Marks the tests that come from a suite file."""


class Session:
    def __init__(self) -> None:
        self.results: dict[str, SuiteResult] = {}
        self._summaries: dict[str, str] = {}
        self._seen: set[str] = set()
        """Any of: a suite's test was `skipped`, one was `checked`, an `other` test ran."""

    @classmethod
    def of(cls, config: pytest.Config) -> Session:
        """This run's Session. The first call adds its hooks, and the modes as markers."""
        if not isinstance(session := config.pluginmanager.get_plugin(__name__), cls):
            config.pluginmanager.register(session := cls(), __name__)
            for mode in Mode:
                config.addinivalue_line("markers", f"{mode}: Backslide's {mode} checks")
        return session

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        expression = config.getoption("markexpr")
        if not (expression and any(OURS in item.stash for item in items)):
            return
        markers = {line.split(":")[0].split("(")[0].strip() for line in config.getini("markers")}
        markers |= {marker.name for item in items for marker in item.iter_markers()}
        only_suites = all(OURS in item.stash for item in items)
        if problem := mistyped_mode(expression, markers, only_suites=only_suites):
            raise pytest.UsageError(f"-m: {problem}")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if OURS in item.stash and report.skipped and isinstance(report.longrepr, tuple):
            # pytest would name the line of this plugin that skipped, which helps nobody.
            report.longrepr = (str(item.path), 1, report.longrepr[2])
            if not item.config.getoption("setuponly", False):
                self._seen.add("skipped")
        elif report.when == "call" and not isinstance(report.longrepr, tuple):
            self._seen.add("checked" if OURS in item.stash else "other")

    def add_worker_output(self, output: dict[str, Any]) -> None:
        self._summaries |= output["summaries"]
        self._seen.update(output["seen"])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._summaries |= {name: result.summary for name, result in self.results.items()}
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            output["backslide"] = {"summaries": self._summaries, "seen": sorted(self._seen)}
        elif self._all_skipped and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for name, summary in sorted(self._summaries.items()):
            terminalreporter.section(name)
            for line in summary.split("\n"):
                terminalreporter.line(line)
        if self._all_skipped:
            terminalreporter.line("backslide: nothing was checked, so this is no pass.", red=True)

    @property
    def _all_skipped(self) -> bool:
        # The project's own tests do not make up for a suite that ran and checked nothing.
        return self._seen - ({"other"} if self._summaries else set()) == {"skipped"}
