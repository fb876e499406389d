"""What pytest collects: a suite file, its modes, and their cases. Collecting calls no model."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock
from pydantic import TypeAdapter

from backslide.cases.files import relative_name
from backslide.checks.registry import all_checks
from backslide.core.errors import BackslideError
from backslide.core.files import read_text, write_text
from backslide.core.grades import Mode
from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json
from backslide.core.redact import Redactor
from backslide.core.types import Case
from backslide.pytest_plugin.results import CaseOutcome, SuiteResult, compares, run_tests
from backslide.pytest_plugin.session import OURS, Session, names_in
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
            if mode is Mode.DRIFT and not (
                compares(self.config.option) and suite.settings.drift.enabled
            ):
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

    def run_selected(self) -> None:
        """Give each selected test of this suite its outcome. pytest may collect a file twice."""
        chosen = [i for i in self.session.items if isinstance(i, CaseTest) and i.path == self.path]
        items = [item for item in chosen if not item.get_closest_marker("skip")]
        tests = [(item.mode, item.case.id) for item in items if item.case]
        ids, modes = {case for _, case in tests}, {mode for mode, _ in tests}
        modes |= {item.mode for item in chosen if not item.case}
        cases = tuple(case for case in self.suite.cases if case.id in ids)
        whole = len(set(tests)) == self._tests
        suite = replace(self.suite, cases=cases, modes=frozenset(modes), whole=whole)
        folder, option = self.config.invocation_params.dir, self.config.option
        summary, outcomes = self._once(partial(run_tests, suite, tests, option, folder))
        Session.of(self.config).summaries[relative_name(self.path, self.config.rootpath)] = summary
        for item, outcome in zip(items, outcomes, strict=True):
            item.outcome = outcome

    def _once(self, run: Callable[[], SuiteResult]) -> SuiteResult:
        """Under xdist, the first worker to ask runs all tests, and the others read what it found.

        Sharing replies through the store would not do: errors, and the replies of a `python:`
        target with no version, are not reused from it, and the gate needs all cases in one place.
        """
        if not (worker := getattr(self.config, "workerinput", None)):
            return run()
        own_folder = self.config.getoption("basetemp", None)
        folder = Path(own_folder).parent if own_folder else Path(tempfile.gettempdir())
        shared = folder / f"backslide-{digest(worker['testrunuid'], str(self.path))[:32]}.json"
        with FileLock(shared.with_suffix(".lock")):
            if not shared.exists():
                write_text(shared, dump_json(run()))
            return TypeAdapter(SuiteResult).validate_json(read_text(shared))


class ModeGroup(pytest.Collector):
    def __init__(self, *, file: SuiteFile, cases: Sequence[Case], **options: Any) -> None:
        super().__init__(**options)
        self.file, self.cases, self.mode = file, cases, Mode(self.name)
        self.add_marker(self.name)

    def collect(self) -> Iterator[pytest.Item]:
        if not self.cases:
            why = f"no case has any {self.mode} check"
            if self.mode is Mode.DRIFT:
                why = (
                    "it is turned off"
                    if compares(self.config.option)
                    else "it needs --backslide-compare"
                )
            self.add_marker(pytest.mark.skip(reason=f"{self.mode}: never tested: {why}"))
            yield CaseTest.from_parent(self, name="never-tested", group=self, case=None)
        twins: Counter[str] = Counter()
        for case in self.cases:
            name = _node_name(self.file.redactor.text(case.id))
            twins[name] += 1
            if twins[name] > 1:
                name += f"~{twins[name]}"
            yield CaseTest.from_parent(self, name=name, group=self, case=case)


class CaseTest(pytest.Item):
    """One mode's checks on one case. With no case, it is skipped, to show that a mode has none."""

    def __init__(self, *, group: ModeGroup, case: Case | None, **options: Any) -> None:
        super().__init__(**options)
        self.file, self.mode, self.case = group.file, group.mode, case
        self.stash[OURS] = True
        self.outcome: CaseOutcome | None = None

    def setup(self) -> None:
        """To pytest, what goes wrong during setup is an error, and during the test a failure."""
        if not (self.outcome or self.config.getoption("setuponly", False)):
            self.file.run_selected()
        if self.outcome and self.outcome.outcome == "error":
            pytest.fail(self.outcome.message, pytrace=False)

    def runtest(self) -> None:
        match self.outcome:
            case None:
                pytest.fail("this case was not drawn", pytrace=False)
            case "failed", message:
                pytest.fail(message, pytrace=False)
            case "xfailed", message:
                pytest.xfail(message)
            case "skipped", message:
                pytest.skip(message)

    def reportinfo(self) -> tuple[Path, int, str]:
        if not self.case:
            return self.path, 0, "never tested"
        place = self.file.suite.root / self.case.file
        return place, max(self.case.line - 1, 0), f"{self.mode}: {self.name}"


def _node_name(case_id: str) -> str:
    """An id on one line, without `::` and `[]`, which are a node id's own punctuation."""
    name = re.sub(":{2,}", ":", " ".join(case_id.split()))
    return inert(name.replace("[", "(").replace("]", ")"))
