"""Applies waivers (to users, exceptions): each clears only the regression that was reviewed."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from backslide.checks.registry import all_checks
from backslide.core.grades import Severity
from backslide.core.types import Case, CheckResult, Finding, Reply, ToolCall
from backslide.drift.kinds import Change
from backslide.drift.settings import DRIFT
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line
from backslide.engine.outcome import Outcome
from backslide.engine.probe import Probe
from backslide.results.comparison import WaiverUse
from backslide.suite.waivers import Waiver, WaiverFile

_CALL = re.compile(r"^-> ([\w.:/-]+)\(", re.MULTILINE)
_COUNT = re.compile(r"\d[\d,.]*")
_MEASURED = re.compile(rf"{Change.LENGTH}:|exclamation marks:")


def reviewable(check: str, findings: Sequence[Finding], level: Severity) -> list[str]:
    """The messages that tell one regression from another. Of drift, those that set its fate."""
    if check in all_checks() and all_checks()[check].judged:  # Its wording changes every time.
        return list(dict.fromkeys(finding.cause or check for finding in findings))
    if check == DRIFT and findings:
        least = min(findings[0].rank, level.rank)
        findings = [f for f in findings if f.rank >= least and f.cause != Change.SIMILARITY]
    return list(dict.fromkeys(finding.message for finding in findings))


def signatures(check: str, messages: Iterable[str]) -> set[str]:
    """A reply that is too long is the same regression at 180 words and at 182."""
    counts = is_count(check)
    return {_COUNT.sub("#", m) if counts or _MEASURED.match(m) else m for m in messages}


def is_count(check: str) -> bool:
    """Whether a check is a limit on a reply's size, and says nothing of what it holds."""
    return check.startswith(("min_", "max_"))


def from_transcript(transcript: str) -> Reply:
    """A reply as the waivers' file writes it down: its text, then a line for each call."""
    transcript = transcript.strip()
    text, *rest = _CALL.split(transcript) if transcript.endswith(")") else [transcript]
    calls = zip(rest[::2], rest[1::2], strict=True)
    return Reply(text, tuple(ToolCall(name, given.rstrip()[:-1]) for name, given in calls))


class Waivers:
    """The suite's waivers, and the use that one comparison makes of them."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._file = engine, WaiverFile(engine.suite)
        self._used: set[int] = set()
        self._naming: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
        for index, item in enumerate(self._file.items):
            for name in item.cases or [item.category or ""]:
                self._naming[item.check, name, bool(item.cases)].append(index)

    async def clearing(self, line: Line) -> str:
        """The waiver that clears a failure, in words, if one does."""
        for index, item in self._candidates(line.case, line.result):
            if self._reviewed(item, line.result) and await self._is_near(item, line):
                return self._use(index)
        if line.probe.check.judged and not line.probe.check.paired:
            by = self.accepted_findings(line)
            if by and len(by) == len(set(line.result.findings)):
                return " ".join(dict.fromkeys(by.values()))
        return ""

    def accepted_findings(self, line: Line) -> dict[Finding, str]:
        """A judge's findings are accepted one by one. Gives the waiver of each, in words."""
        return {
            finding: self._use(index)
            for index, item in self._candidates(line.case, line.result)
            for finding in line.result.findings
            if self._reviewed(item, replace(line.result, findings=(finding,)))
        }

    def covers(self, line: Line) -> bool:
        """Whether a waiver names this failure of one reply."""
        for index, item in self._candidates(line.case, line.result):
            if self._reviewed(item, line.result):
                return bool(self._use(index))
        return False

    async def _is_near(self, item: Waiver, line: Line) -> bool:
        """Whether the reply is as near to the old or the reviewed one as was agreed."""
        if not line.probe.check.paired:
            return True
        if max(line.result.score or 0, 0) < (item.min_similarity or 0):
            return False
        if item.reply is None:
            return True
        reviewed, today = (
            Outcome(line.case, from_transcript(text))
            for text in (item.reply, line.pair[1].transcript)
        )
        return await Probe(self._engine, line.probe.check, reviewed).fails(today) is False

    def why_not(self, case: Case, result: CheckResult) -> str:
        """Why the exceptions for a case and check leave this regression standing."""
        if not (named := [self._file.items[index] for index in self._named(case, result.name)]):
            return ""
        if result.severity is Severity.CRITICAL:
            return "No exception clears a critical finding."
        if all(item.expired for item in named):
            return f"Its exception expired on {max(item.expires for item in named)}."
        return "Its exception is for a different change."

    def uses(self, cases: Collection[Case], *, whole: bool) -> tuple[WaiverUse, ...]:
        """`cases` were compared to the end; with `whole`, they are all that the suite has."""
        ids, modes = {case.id for case in cases}, self._engine.suite.modes

        def status(index: int, item: Waiver) -> str:
            if item.expired or index in self._used:
                return "expired" if item.expired else "used"
            tried = whole or (item.cases and ids.issuperset(item.cases))
            return "unused" if tried and all_checks()[item.check].mode in modes else "not tried"

        return tuple(
            WaiverUse(
                status=status(index, item),
                cases=item.cases,
                category=item.category,
                check=item.check,
                reason=item.reason,
                owner=item.owner,
                expires=item.expires.isoformat(),
                file=self._file.name,
                line=self._file.line(index),
                hash=item.hash,
            )
            for index, item in enumerate(self._file.items)
        )

    def _named(self, case: Case, check: str) -> list[int]:
        keys = ((check, case.id, True), (check, case.category, False))
        return [index for key in keys for index in self._naming.get(key, ())]

    def _candidates(self, case: Case, result: CheckResult) -> Iterator[tuple[int, Waiver]]:
        for index in self._named(case, result.name):
            if result.severity is not Severity.CRITICAL and not self._file.items[index].expired:
                yield index, self._file.items[index]

    def _reviewed(self, item: Waiver, result: CheckResult) -> bool:
        if item.findings is None:
            return True
        found = reviewable(item.check, result.findings, self._engine.suite.settings.gate.level)
        masked = map(self._engine.redactor().text, found)
        return signatures(item.check, masked) <= signatures(item.check, item.findings)

    def _use(self, index: int) -> str:
        self._used.add(index)
        item = self._file.items[index]
        return f"Accepted by {item.owner} until {item.expires}: {item.reason}"


def stale_notes(uses: Sequence[WaiverUse]) -> Iterator[str]:
    for status, words in (("expired", "expired"), ("unused", "unused, since it cleared nothing")):
        if stale := [use for use in uses if use.status == status]:
            first = stale[0]
            scope = first.category or ", ".join(first.cases[:3])
            more = f" (and {len(stale) - 1} more)" if len(stale) > 1 else ""
            yield (
                f"{first.file}:{first.line}: the exception for {first.check} on {scope} "
                f"({first.owner}, until {first.expires}) is {words}{more}. "
                "Remove with `backslide accept --prune`."
            )
