"""Habits: traits whose rate moved across pairs of replies, by a sign test. No model is asked."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from statistics import fmean, median

from backslide.checks.registry import all_checks
from backslide.core.grades import Mode, Severity, Status
from backslide.core.types import CheckResult, Finding, Reply
from backslide.drift.kinds import Drift
from backslide.drift.settings import DRIFT, HABIT, ignored_in
from backslide.drift.traits import FENCE, LONGER, PHRASE, RIVALS, START, TYPE, Profile, Trait
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome
from backslide.engine.probe import Probe
from backslide.results.comparison import Habit
from backslide.stats.signs import shared_level, sign_test
from backslide.text.lexicon import FILLERS
from backslide.text.words import excerpt, some_of

GRAVE = ("refusal", "language", "tools", "shape")
_KINDS = (*GRAVE, "length", "layout", "wording")
_LEVELS = {GRAVE: 0.008, ("length", "layout"): 0.007, ("wording",): 0.003}
"""The chance of a false habit in each family. Thousands of phrases must not dilute the others."""
BET_LEVEL = 0.002
"""The part of `HABIT_LEVEL` for trends that have too few cases for the sign test."""
_LARGE, _LONGER, _NOTICEABLE_CHARACTERS, _FEW, _FEWEST_PHRASES = 0.2, 1.25, 12, 3, 8


@dataclass(eq=False)
class ReplyPair:
    """One case's old and new reply. From 1 on, `step` names a step of an application."""

    old: Reply
    new: Reply
    case: str = ""
    category: str = ""
    step: int = 0
    ignored: Collection[str] = ()

    @cached_property
    def profiles(self) -> tuple[Profile, Profile]:
        both = Profile(self.old, self.ignored), Profile(self.new, self.ignored)
        shorter, longer = sorted(both, key=lambda profile: profile.length)
        if longer.length >= max(_LONGER * shorter.length, shorter.length + _NOTICEABLE_CHARACTERS):
            longer.traits.update([LONGER] if shorter.length else [])
        return both

    def have(self, trait: Trait) -> list[bool]:
        """Whether the old reply has it, and the new. Empty where the two cannot be compared."""
        comparable = not trait.within or all(own.has(trait.within) for own in self.profiles)
        return [own.has(trait) for own in self.profiles if comparable]


@dataclass(frozen=True)
class Trend:
    """Traits that were `gained`, or else lost, in the `moved` pairs of a suite or a category."""

    traits: tuple[Trait, ...]
    gained: bool
    moved: tuple[ReplyPair, ...]
    against: tuple[ReplyPair, ...]
    among: Sequence[ReplyPair]
    category: str = ""

    @property
    def kind(self) -> str:
        return self.traits[0].kind

    @property
    def step(self) -> int:
        return self.among[0].step

    @property
    def is_unopposed(self) -> bool:
        """Whether enough cases moved, and none the other way, to be worth drawing more pairs."""
        count, everywhere = len(self.moved), len(self.moved) == len(self.among)
        if self.against or self.kind == "wording":
            return False
        if self.severity is Severity.HIGH:
            return count >= _FEW or (everywhere and count > 1 and not self.category)
        return everywhere and count >= _FEW

    @property
    def share(self) -> float:
        return (len(self.moved) - len(self.against)) / len(self.among)

    @property
    def severity(self) -> Severity:
        return Severity.HIGH if self.kind in GRAVE and self.share >= _LARGE else Severity.MEDIUM

    @property
    def cases(self) -> tuple[str, ...]:
        return tuple(pair.case for pair in self.moved)

    @property
    def names(self) -> list[str]:
        """A name for each trait's trend, by which an exception accepts it."""
        step = f" in step {self.step}" if self.step else ""
        said = [self._words()] if self.kind == "wording" else self.traits
        return [f"{'now' if self.gained else 'no longer'} {trait}{step}" for trait in said]

    def habit(self) -> Habit:
        lead, step = self.traits[0], self.step
        compared = [both for pair in self.among if (both := pair.have(lead))]
        old, new = map(fmean, zip(*compared, strict=True))
        words, count = self._words(), f"({len(self.moved)} of {len(compared)})"
        if lead == LONGER:
            ratio = median(pair.profiles[1].length / pair.profiles[0].length for pair in self.moved)
            said = f"are {abs(ratio - 1):.0%} {'longer' if self.gained else 'shorter'} {count}"
        elif old and new:
            way = "up" if self.gained else "down"
            said = f"{words} in {new:.0%} of cases, {way} from {old:.0%}"
        else:
            said = f"{'now' if self.gained else 'no longer'} {words} {count}"
        whose = f"Replies of step {step}" if step else "Replies"
        summary = f"{whose} in {self.category} {said}" if self.category else f"{whose} {said}"
        return Habit(self.kind, words, old, new, self.severity, self.cases, summary)

    def _words(self) -> str:
        if self.kind != "wording":
            return self.traits[0].verb.format(some_of([trait.name for trait in self.traits], 12))
        # The longest phrase that the moved words make up, in a reply that has the first of them.
        words = self.moved[0].profiles[self.gained].words
        moved = {trait.name for trait in self.traits}
        joints = (" " if f"{a} {b}" in moved else "\n" for a, b in pairwise([*words, ""]))
        runs = "".join(word + joint for word, joint in zip(words, joints, strict=True)).split("\n")
        longest = max((run for run in runs if self.traits[0].name in run), key=len)
        verb = 'open with "{}"' if longest.startswith(START) else PHRASE
        return verb.format(excerpt(longest.removeprefix(START), 60))


def trends_in(pairs: Sequence[ReplyPair]) -> list[Trend]:
    """Each trait that moved more one way than the other: in each step, and each category of it."""
    scopes: dict[tuple[int, str], list[ReplyPair]] = defaultdict(list)
    several = len({pair.category for pair in pairs}) > 1
    for pair in pairs:
        for category in {"", pair.category if several else ""}:
            scopes[pair.step, category].append(pair)
    return [trend for (_, name), among in scopes.items() for trend in _trends(among, name)]


def _trends(among: Sequence[ReplyPair], category: str) -> Iterator[Trend]:
    trends: dict[Trait, tuple[list[ReplyPair], list[ReplyPair]]] = defaultdict(lambda: ([], []))
    differing = {pair: pair.profiles for pair in among if pair.old.said != pair.new.said}
    flipped = {pair: old.phrases ^ new.phrases for pair, (old, new) in differing.items()}
    fewest = max(_FEWEST_PHRASES, _LARGE * len(among))
    flips = Counter(chain.from_iterable(flipped.values())).items()
    common = {p: Trait("wording", PHRASE, p) for p, n in flips if n >= fewest and "\n" not in p}
    for pair, (old, new) in differing.items():
        for trait in old.traits ^ new.traits:
            if trait.kind and (both := pair.have(trait)):
                trends[trait][both[1]].append(pair)
        for phrase in flipped[pair].intersection(common):
            trends[common[phrase]][phrase in new.phrases].append(pair)
    for trait, (lost, gained) in trends.items():
        against, moved = sorted((tuple(lost), tuple(gained)), key=len)
        yield Trend((trait,), len(gained) > len(lost), moved, against, among, category)


def proven(trends: Sequence[Trend]) -> Iterator[Trend]:
    """The trends that chance cannot explain. Those of the very same pairs count as one test."""
    for kinds, level in _LEVELS.items():
        family = [trend for trend in trends if trend.kind in kinds]
        tests = {frozenset(map(frozenset, (trend.moved, trend.against))) for trend in family}
        each = shared_level([sum(map(len, test)) for test in tests], level / 2)
        for trend in family:
            notable = trend.kind in GRAVE or trend.share >= _LARGE
            if notable and sign_test(len(trend.moved), len(trend.against)) <= each:
                yield trend


def merged(trends: Sequence[Trend], apart: Collection[str] = ()) -> list[Trend]:
    """The trends as a reader wants them: each once, the gravest first, and like ones together.

    Those whose names are in `apart` are not joined to the others.
    """
    seen: dict[tuple[Trait, bool], set[str]] = defaultdict(set)
    groups: dict[object, Trend] = {}
    singles = (replace(trend, traits=(trait,)) for trend in trends for trait in trend.traits)
    for trend in sorted(singles, key=_precedence):
        trait, covered = trend.traits[0], seen[trend.traits[0], trend.gained]
        if _mostly_in(trend, covered):
            continue
        covered.update(trend.cases)
        alike = trend.step if trend.kind == "wording" else trend.moved
        key = trait.verb, trend.gained, alike, trait.verb != PHRASE and trend.names[0] in apart
        first = groups.get(key)
        groups[key] = replace(first, traits=(*first.traits, trait)) if first else trend
    listed = list(groups.values())
    return [trend for trend in listed if not any(_implies(o, trend) for o in listed)]


def _precedence(trend: Trend) -> tuple[object, ...]:
    trait = trend.traits[0]
    plain = trait.verb == PHRASE and FILLERS.issuperset(trait.name.split())
    size = -len(trend.moved), -trend.share, trend.step
    return -trend.severity.rank, _KINDS.index(trend.kind), plain, *size, str(trait)


def _implies(one: Trend, other: Trend) -> bool:
    """Whether `one` makes `other` redundant, as "now French" does "no longer English"."""
    ours, theirs = one.traits[0], other.traits[0]
    if one is other or not _mostly_in(other, one.cases):
        return False
    if theirs.verb == PHRASE:
        return one.severity is Severity.HIGH or not other.gained
    is_rival = (ours.verb, ours.within) == (theirs.verb, theirs.within)
    return is_rival and one.gained and not other.gained and ours.verb in RIVALS


def _mostly_in(trend: Trend, cases: Collection[str]) -> bool:
    return 2 * len(set(trend.cases).intersection(cases)) > len(trend.moved)


def replies_of(engine: Engine, old: Outcome, new: Outcome) -> Iterator[ReplyPair]:
    """The two replies, and those of each step that both sides took.

    Steps are matched in order or, where one side has more of them, by their system prompts.
    """
    if not (old.reply and new.reply):
        return
    case, ignored = old.case, ignored_in(engine.suite, old.case)
    yield (whole := ReplyPair(old.reply, new.reply, case.id, case.category, ignored=ignored))
    before, after = _steps(old.reply), _steps(new.reply)
    prompts = after if len(before) == len(after) else before
    for step, (reply, prompt) in enumerate(zip(before.values(), prompts, strict=True), 1):
        if prompt in after:
            yield replace(whole, old=reply, new=after[prompt], step=step)


def _steps(reply: Reply) -> dict[str, Reply]:
    """An application's steps, by their first message. The turns of one agent's loop are one."""
    found: dict[str, Reply] = {}
    for step in reply.steps:
        if step.reply and step.messages:
            prompt = step.messages[0].content
            earlier = found[prompt].tool_calls if prompt in found else ()
            found[prompt] = replace(step.reply, tool_calls=(*earlier, *step.reply.tool_calls))
    return found


class HabitProbe(Probe):
    """For bets and for blame: does one reply show a habit, where the reference does not?"""

    def __init__(
        self, engine: Engine, reference: Outcome, trend: Trend, severity: Severity
    ) -> None:
        super().__init__(engine, all_checks()[DRIFT], reference)
        self.trend, self.severity = trend, severity

    async def read(self, outcome: Outcome) -> CheckResult | None:
        if not outcome.reply:
            return None
        trend = self.trend
        findings = tuple(
            Finding(name, cause=HABIT, severity=self.severity, about=trait.about)
            for pair in replies_of(self._engine, self.reference, outcome)
            for trait, name in zip(
                trend.traits, trend.names, strict=False
            )  # A phrase has one name.
            if pair.step == trend.step and pair.have(trait) == [not trend.gained, trend.gained]
        )
        status = Status.FAIL if findings else Status.PASS
        return CheckResult(DRIFT, Mode.DRIFT, status, self.severity, findings)

    async def fails(self, outcome: Outcome) -> bool | None:
        return bool(result.findings) if (result := await self.read(outcome)) else None

    def explains(self, drift: Finding) -> bool:
        """Whether a finding of drift in this case is only the habit, seen once more.

        A habit that is too rare to gate must not hide a finding that would.
        """
        trend, lead = self.trend, self.trend.traits[0]
        is_graver = drift.rank > self.severity.rank
        if trend.step or is_graver or drift.cause in (Drift.UNREAD, Drift.CODE):
            return False
        if drift.about:  # The habit explains a lost field, but not a changed figure.
            same_value = lead.verb == TYPE and lead.name.endswith(("text", "number"))
            named = {word for trait in trend.traits for word in trait.about if not same_value}
            return lead.kind == "refusal" or not named.isdisjoint(map(str.lower, drift.about))
        if trend.severity is Severity.HIGH and lead != FENCE and lead.verb != TYPE:
            return not drift.subject[0]
        opposite = Drift.DROPPED if trend.gained else Drift.ADDED
        return drift.rank < Severity.HIGH.rank and drift.cause != opposite
