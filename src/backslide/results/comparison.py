"""The result of a comparison."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Self

from backslide.core.grades import Mode, Severity
from backslide.core.hashes import digest
from backslide.core.redact import OwnText, Redactor
from backslide.core.types import Finding
from backslide.results.base import Input, Result
from backslide.results.measures import Measures
from backslide.results.rates import Labels, RateChange
from backslide.results.run import Cluster
from backslide.results.steps import StepsCompared
from backslide.stats.bet import Bet, Standing
from backslide.stats.signs import Damage


@dataclass(frozen=True, slots=True)
class Evidence:
    """What new pairs of draws showed of a flip."""

    standing: Standing
    pairs: int = 0
    repeats: int = 0
    reversals: int = 0

    @classmethod
    def of(cls, bet: Bet) -> Evidence | None:
        if bet.standing is None:
            return None
        return cls(bet.standing, len(bet.moves), bet.repeats, bet.reversals)


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One check on one case, with both replies. A reply's tool calls follow its text."""

    case: str
    category: str
    query: str
    check: OwnText
    mode: Mode
    severity: Severity
    reason: str
    baseline: str
    variant: str
    similarity: float | None = None
    drift: tuple[str, ...] = ()
    """The kinds of drift between the replies."""
    changes: tuple[Finding, ...] = ()
    """That drift in words, where `check` is not drift itself."""
    diff: str = ""
    findings: tuple[Finding, ...] = ()
    """They point into `variant`; for a fix, into `baseline`."""
    evidence: Evidence | None = None
    note: str = ""
    """Why the entry is in its list, where that needs saying: the exception that cleared it, say."""
    file: str = ""
    line: int = 0
    given: tuple[Input, ...] = ()
    baseline_calls: tuple[str, ...] = ()
    variant_calls: tuple[str, ...] = ()
    """The names of the tools that each side called, in order."""


@dataclass(frozen=True, slots=True)
class Shift:
    """One mode in one category: cases passed and checked on each side, and cases that changed."""

    category: str
    mode: Mode
    baseline_passed: int = 0
    baseline_checked: int = 0
    variant_passed: int = 0
    variant_checked: int = 0
    worse: int = 0
    fixed: int = 0
    failing: tuple[str, ...] = ()
    """The cases that the variant fails."""


@dataclass(frozen=True, slots=True)
class ComparedCase:
    """A case, and the modes that it passed on each side."""

    id: str
    category: str
    query: str
    baseline_passed: tuple[Mode, ...] = ()
    variant_passed: tuple[Mode, ...] = ()


@dataclass(frozen=True, slots=True)
class CategoryRate:
    """The share of a category's cases that regressed, with its 95% interval."""

    category: str
    total: int
    regressions: int
    rate: float
    low: float
    high: float
    limit: float | None = None
    flagged: int = 0
    """Its other cases that have a flag of medium severity or above."""


@dataclass(frozen=True, slots=True, kw_only=True)
class WaiverUse:
    """An exception. `status` is used, unused, expired, or not tried in this comparison."""

    status: str
    cases: tuple[str, ...]
    category: str | None
    check: str
    reason: str
    owner: str
    expires: str
    file: str
    line: int
    hash: str


@dataclass(frozen=True, slots=True)
class PromptChange:
    """A prompt file that differs. `file` is the variant's, unless the variant has none."""

    file: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class BlamedEdit:
    """One edit. `line` is in the variant's file, or None where it has no line."""

    file: str
    line: int | None
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Blame:
    """The edits that cause some cases' regressions; with no edits, what `note` says was learnt."""

    cases: tuple[str, ...]
    verified: bool
    edits: tuple[BlamedEdit, ...]
    checks: tuple[str, ...] = ()
    ruled_out: tuple[BlamedEdit, ...] = ()
    note: str = ""
    of_the_model: bool = False
    """One of the edits names another model."""

    @property
    def where(self) -> str:
        return places(self.edits)

    @property
    def where_not(self) -> str:
        return places(self.ruled_out)


@dataclass(frozen=True, slots=True)
class Habit:
    """A trait of replies whose rate moved. `baseline` and `variant` are its two rates."""

    kind: str
    trait: str
    baseline: float
    variant: float
    severity: Severity
    cases: tuple[str, ...]
    summary: str = ""
    """The change in words, with its count."""


@dataclass(frozen=True, slots=True)
class Sent:
    """One distinct difference in what the two sides sent to a model."""

    before: str
    after: str
    cases: tuple[str, ...]
    part: str = ""
    """Such as "system prompt", "model" or "tool refund"."""
    step: int | None = None
    """In an application: which step of its first case, from 1."""


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """The result of `compare`. Only `regressions`, `breaches` and `new_failing` gate."""

    changed: bool = True
    """False when no request differs between the sides, so that no change was tested."""
    total_tests: int = 0
    regressions_found: int = 0
    regression_rate: float = 0.0
    damage: Damage | None = None
    grid: tuple[Shift, ...] = ()
    categories: tuple[CategoryRate, ...] = ()
    breaches: tuple[str, ...] = ()
    """The suite's own limits that were exceeded, in words."""
    measures: Measures | None = None
    rates: tuple[RateChange, ...] = ()
    """The checks that gate on their rate. Where one fell, its broken cases are `regressions`."""
    labels: Labels | None = None
    exceptions: tuple[WaiverUse, ...] = ()
    never_tested: tuple[Mode, ...] = ()
    not_compared: tuple[str, ...] = ()
    habits: tuple[Habit, ...] = ()
    sent: tuple[Sent, ...] = ()
    steps: tuple[StepsCompared, ...] = ()
    """Of an application's cases that regressed or were flagged."""
    clusters: tuple[Cluster, ...] = ()
    prompts: tuple[PromptChange, ...] = ()
    tools: tuple[PromptChange, ...] = ()
    blame: tuple[Blame, ...] = ()
    regressions: tuple[Entry, ...] = ()
    flags: tuple[Entry, ...] = ()
    accepted: tuple[Entry, ...] = ()
    fixes: tuple[Entry, ...] = ()
    already_failing: tuple[Entry, ...] = ()
    noise: tuple[Entry, ...] = ()
    borderline: tuple[Entry, ...] = ()
    """Flips that repeat on the exact request, and not once both prompts are nudged."""
    new_failing: tuple[str, ...] = ()
    """Cases that the change adds, and that fail. Their entries are in `already_failing`."""
    removed: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    """Cases that lack a reply or a decision. No rate counts them, unless they regressed."""
    unchecked_for_meaning: tuple[str, ...] = ()
    """Cases in which one version's own replies differ too much for drift to compare them."""
    suite: str = ""
    """The suite file, where a command would not find it by itself."""
    retired: bool = False
    """The old model is unknown to its provider, so the old side is its stored replies."""
    suite_id: OwnText = ""
    """Its path in the repository. Older results do not say."""
    against_run: int | None = None
    """The stored run that was the old side, if one was."""
    compared: tuple[ComparedCase, ...] = ()
    """Every case, so that a report can name those that passed."""
    patch_text: str = field(default="", repr=False)
    """The patch, for the Markdown report. Neither the JSON nor the store holds it."""

    def masked_by(self, redactor: Redactor) -> Self:
        """A masked patch would not apply, so one that touches a secret is left out."""
        masked = redactor.everything(self)
        quoted = attrgetter("patch_text", "prompts", "texts", "blame")
        return masked if quoted(masked) == quoted(self) else replace(masked, patch_text="")

    @property
    def id(self) -> str:
        """Names what was found, so that `accept --run` takes nothing else, on any machine."""
        found = [(e.case, e.check, e.reason, e.variant) for e in (*self.to_accept, *self.flags)]
        return digest(self.suite_id, found)[:8]

    @property
    def new_failures(self) -> list[Entry]:
        """The failures of the cases that the change adds."""
        added = set(self.new_failing)
        return [entry for entry in self.already_failing if entry.case in added]

    @property
    def old_failures(self) -> list[Entry]:
        added = set(self.new_failing)
        return [entry for entry in self.already_failing if entry.case not in added]

    @property
    def to_accept(self) -> list[Entry]:
        """The entries that keep the build red. Flags do where they exceed a limit."""
        of_measures = len(self.measures.over_limit) if self.measures else 0
        flags = self.flags if len(self.breaches) > of_measures else ()
        return [*self.regressions, *self.new_failures, *flags]


def places(edits: Iterable[BlamedEdit]) -> str:
    """Where edits are, in short: `support.txt:3,7 and backslide.yaml:4`."""
    lines: dict[str, dict[str, None]] = defaultdict(dict)
    for edit in edits:
        lines[edit.file].update({str(edit.line): None} if edit.line else {})
    return " and ".join(f"{file}:{','.join(at)}" if at else file for file, at in lines.items())
