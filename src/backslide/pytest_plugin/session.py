"""The hooks of a pytest run that has a suite file in it."""

from __future__ import annotations

import re
from collections.abc import Generator
from typing import Any

import pytest

from backslide.core.errors import nearest, unknown
from backslide.core.grades import Mode

OURS = pytest.StashKey[bool]()
"""Marks the tests that come from a suite file."""
_ARGUMENTS = re.compile(r"""\(\s*\w+\s*=(?:'[^']*'|"[^"]*"|[^()'"])*\)""")
_TOKEN = re.compile(r"[()]|[^\s()]+")
_MODES = tuple(map(str, Mode))


class Session:
    def __init__(self) -> None:
        self.summaries: dict[str, str] = {}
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
        """Refuse a name in `-m` that is neither a mode nor a marker of the project's.

        A project need not register its markers, and the tests that bear one may not be in this run.
        So a name that resembles no mode is refused only if it is selected beside modes or suites.
        """
        names, ours = names_in(config.getoption("markexpr")), [OURS in i.stash for i in items]
        if not (names and any(ours)):
            return
        markers = {line.split(":")[0].split("(")[0].strip() for line in config.getini("markers")}
        markers |= {marker.name for item in items for marker in item.iter_markers()}
        about_modes = all(ours) or any(names.get(mode) for mode in _MODES)
        for name in (name for name in names if name not in markers):
            if nearest(name, _MODES, 0.8) or (names[name] and about_modes):
                problem = unknown("mode", name, _MODES)
                raise pytest.UsageError(f"-m: {problem} If it is a marker of yours, register it.")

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
        self.summaries |= output["summaries"]
        self._seen.update(output["seen"])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            output["backslide"] = {"summaries": self.summaries, "seen": sorted(self._seen)}
        elif self._all_skipped and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for name, summary in sorted(self.summaries.items()):
            terminalreporter.section(name)
            for line in summary.split("\n"):
                terminalreporter.line(line)
        if self._all_skipped:
            terminalreporter.line("backslide: nothing was checked, so this is no pass.", red=True)

    @property
    def _all_skipped(self) -> bool:
        # The project's own tests do not make up for a suite that ran and checked nothing.
        return self._seen - ({"other"} if self.summaries else set()) == {"skipped"}


def names_in(expression: str) -> dict[str, bool]:
    """Each name in a `-m` or `-k` expression, and whether it occurs without a `not`."""
    names: dict[str, bool] = {}
    groups, wanted = [True], True
    for token in _TOKEN.findall(_ARGUMENTS.sub("", expression)):
        if token == "not":
            wanted = not wanted
            continue
        if token == "(":
            groups.append(wanted)
        elif token == ")":
            groups = groups[:-1] or groups
        elif token not in ("and", "or"):
            names[token] = names.get(token, False) or wanted
        wanted = groups[-1]
    return names
