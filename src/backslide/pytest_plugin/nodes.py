"""What pytest collects: a suite file, its modes, and their cases. Collecting calls no model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from backslide.cases.files import relative_name
from backslide.checks.registry import all_checks
from backslide.core.errors import BackslideError
from backslide.core.grades import Mode
from backslide.core.redact import Redactor
from backslide.core.types import Case
from backslide.pytest_plugin.expressions import names_in
from backslide.pytest_plugin.results import CaseOutcome, SuiteResult
from backslide.pytest_plugin.running import compares, run_once
from backslide.pytest_plugin.session import OURS, Session
from backslide.reports.plain import inert
from backslide.suite.load import Suite, load_suite
from backslide.suite.secrets import keys_of, listed_secrets


class SuiteFile(pytest.File):
    @cached_property
    def suite(self) -> Suite:
        try:
            return load_suite(self.path)
        except BackslideError as error:
            raise self.CollectError(inert(str(error))) from None

    def collect(self) -> Iterator[ModeGroup]:
        suite, checks = self.suite, all_checks()
        self._tests = 0
        for mode in Mode:
            own = {name for name, check in checks.items() if check.mode is mode}
            cases = [case for case in suite.cases if not own.isdisjoint(case.expect)]
            if mode is Mode.DRIFT and not (compares(self.config) and suite.settings.drift.enabled):
                cases = []
            expected = mode in suite.expected_modes
            if expected or self._asked_for(mode) or (cases and mode.gates):
                self._tests += len(cases)
                yield ModeGroup.from_parent(self, name=str(mode), file=self, cases=cases)

    @cached_property
    def redactor(self) -> Redactor:
        listed = (value for case in self.suite.cases for value in listed_secrets(case.expect))
        return Redactor([*keys_of(self.suite), *listed])

    def _asked_for(self, mode: Mode) -> bool:
        expressions = (self.config.getoption(option) for option in ("markexpr", "keyword"))
        return any(names_in(expression).get(mode) for expression in expressions) or any(
            argument.split("::")[1:2] == [mode] for argument in self.config.args
        )

    def results(self) -> SuiteResult:
        """The first test that asks runs all of this suite's selected tests."""
        session = Session.of(self.config)
        if (name := relative_name(self.path, self.config.rootpath)) not in session.results:
            chosen = [i for i in self.session.items if OURS in i.stash and i.path == self.path]
            tests = {
                (item.mode, item.case.id): None
                for item in chosen
                if isinstance(item, CaseTest) and not item.get_closest_marker("skip")
            }
            ids, modes = {case for _, case in tests}, {mode for mode, _ in tests}
            modes |= {item.mode for item in chosen if isinstance(item, NeverTested)}
            cases = tuple(case for case in self.suite.cases if case.id in ids)
            whole = len(tests) == self._tests
            suite = replace(self.suite, cases=cases, modes=frozenset(modes), whole=whole)
            session.results[name] = run_once(self.config, suite, list(tests))
        return session.results[name]


class ModeGroup(pytest.Collector):
    def __init__(self, *, file: SuiteFile, cases: Sequence[Case], **options: Any) -> None:
        super().__init__(**options)
        self.file, self.cases, self.mode = file, cases, Mode(self.name)
        self.add_marker(self.name)

    def collect(self) -> Iterator[pytest.Item]:
        if not self.cases:
            yield NeverTested.from_parent(self, name="never-tested", mode=self.mode)
        twins: Counter[str] = Counter()
        for case in self.cases:
            name = _node_name(self.file.redactor.text(case.id))
            twins[name] += 1
            if twins[name] > 1:
                name += f"~{twins[name]}"
            yield CaseTest.from_parent(self, name=name, group=self, case=case)


class NeverTested(pytest.Item):
    """Stands for a mode that has no checks, so that the gap shows."""

    def __init__(self, *, mode: Mode, **options: Any) -> None:
        super().__init__(**options)
        self.mode = mode
        why = f"no case has any {mode} check"
        if mode is Mode.DRIFT:
            why = "it is turned off" if compares(self.config) else "it needs --backslide-compare"
        self.stash[OURS] = True
        self.add_marker(pytest.mark.skip(reason=f"{mode}: never tested: {why}"))

    def runtest(self) -> None:
        pytest.skip("never tested")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, "never tested"


class CaseTest(pytest.Item):
    """One mode's checks on one case."""

    def __init__(self, *, group: ModeGroup, case: Case, **options: Any) -> None:
        super().__init__(**options)
        self.file, self.mode, self.case = group.file, group.mode, case
        self.stash[OURS] = True
        self._result = CaseOutcome("passed")

    def setup(self) -> None:
        if self.config.getoption("setuponly", False):
            return
        self._result = self.file.results().result_of(self.mode, self.case.id)
        # To pytest, what goes wrong during setup is an error, and during the test a failure.
        if self._result.outcome == "error":
            pytest.fail(self._result.message, pytrace=False)

    def runtest(self) -> None:
        match self._result:
            case CaseOutcome("failed", message):
                pytest.fail(message, pytrace=False)
            case CaseOutcome("xfailed", message):
                pytest.xfail(message)
            case CaseOutcome("skipped", message):
                pytest.skip(message)

    def reportinfo(self) -> tuple[Path, int, str]:
        place = self.file.suite.root / self.case.file
        return place, max(self.case.line - 1, 0), f"{self.mode}: {self.name}"


def _node_name(case_id: str) -> str:
    """An id on one line, without `::` and `[]`, which are a node id's own punctuation."""
    name = re.sub(":{2,}", ":", " ".join(case_id.split()))
    return inert(name.replace("[", "(").replace("]", ")"))
