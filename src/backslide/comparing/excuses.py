"""Every way from a failed check to a pass, each with the evidence that it needs.

Where the evidence is missing, the failure stands or the run is incomplete.

| the excuse       | its evidence                                                                |
| nothing changed  | Both sides sent the same to the model, and gave the same reply. The         |
|                  | baseline read no ignored data that was made after the change                |
| already failing  | The baseline has each finding too, the case is not new, and no exception    |
|                  | for it has expired. The baseline ran on nothing that is today's             |
| fixed            | Drift is about the very thing that the baseline's failure was about         |
| accepted         | An exception in force covers each finding, and the reply is like the one    |
|                  | that was reviewed                                                           |
| noise            | In new pairs the flip reversed, or under a sixth repeated (`stats/bet.py`). |
|                  | Nudged pairs count only if each side passes under some nudge                |
| borderline       | The same, under real nudges, while the exact request repeats the flip       |
| a lucky baseline | For broad damage: white space alone breaks the baseline in those cases      |
| within its rate  | Enough rows changed to show a fall, none did, and no label was mostly lost  |
| tolerated        | A limit counts the case, among the cases that changed                       |
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from backslide.comparing.screening import Screening
from backslide.core.grades import Mode, Severity
from backslide.core.providers import RUN_FROM_FILES
from backslide.core.types import Finding, Reply, ToolCall
from backslide.core.version import ModelSpec, Version
from backslide.drift.variety import similarity_of
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger, Line, LineKind
from backslide.engine.outcome import Draw, Outcome, Pair
from backslide.engine.probe import Probe, is_size_limit, kind_of
from backslide.results.comparison import Entry
from backslide.stats.bet import Standing
from backslide.stats.signs import visible_fall
from backslide.suite.sections.gate import GateSettings
from backslide.suite.waivers import Waiver

_OLD, _NEW = 0, 1
_NUDGES_TO_PASS, _NUDGES_TO_BREAK = 32, 12
"""How many nudges are tried, before a side is held never to pass, or never to break."""
_EXACT_REPEATS = 4
"""A case that passes half the time repeats its flip this often once in 256 times."""
_FEWEST_ROWS_LOST = 3
_WORD = re.compile(r"\w+")
_CALL = re.compile(r"^-> ([\w.:/-]+)\(", re.MULTILINE)


def is_unchanged(pairs: Sequence[Pair]) -> bool:
    """Nothing changed: the sides shared their draws, or an application took the same steps."""

    def trace(reply: Reply) -> object:
        return reply.said, [(s.model, s.messages, s.tools, s.params) for s in reply.steps]

    return all(
        old is new
        or (old.reply and new.reply and new.reply.steps and trace(old.reply) == trace(new.reply))
        for old, new in pairs
    )


async def probe_for_what_is_new(line: Line) -> Probe | None:
    """A probe for the findings that the baseline lacks. None if the case was already failing."""
    probe, result = line.probe, line.result
    if (probe.old_failure or probe.check.judged) and (kinds := probe.new_kinds(result)):
        return probe.narrowed(lambda finding: kind_of(finding) in kinds)
    if await probe.fails(line.pair[_NEW]):
        return probe
    messages = {finding.message for finding in probe.new_findings(result)}
    return probe.narrowed(lambda finding: finding.message in messages) if messages else None


async def only_varies(ledger: Ledger, line: Line) -> bool:
    """Whether a seemingly new finding is an old failure, worded differently in each draw."""
    if not line.probe.old_failure or line.probe.new_kinds(line.result):
        return False
    return await line.probe.fails(await ledger.half(_NEW, line.case, Draw.CONFIRM)) is False


def sort_old_failures(screening: Screening) -> None:
    """Sort the failures on both sides into accepted, no longer accepted, and already failing."""
    waivers = screening.waivers
    for line in screening.lines:
        faded = line.bet.standing in (Standing.NOISE, Standing.BORDERLINE)
        if line.kind is LineKind.ALREADY_FAILING or (faded and line.probe.old_failure):
            line.result = result = line.pair[_NEW].result(line.result.name) or line.result
            line.note = waivers.clearing(waivers.in_force(line.case, result), result)
            lapsed = line.probe.old_failure and waivers.has_lapsed(line.case, result)
            kind = LineKind.EXPIRED if lapsed else LineKind.ALREADY_FAILING
            line.kind, line.bet.standing = LineKind.WAIVED if line.note else kind, None


def doubt_what_was_shared(screening: Screening, baseline: Version) -> None:
    """Make the run incomplete where the baseline ran on something that is today's."""
    doubted = [line.case for line in screening.lines if line.kind is LineKind.ALREADY_FAILING]
    checkouts = (baseline.model_for(case).code for case in doubted)
    if problem := _change_on_both_sides(baseline.model):
        doubted = list(screening.cases)
    elif (old := next(filter(None, checkouts), None)) and (names := ", ".join(old.borrowed)):
        problem = (
            f"it fails on both sides, but {old.label} did not run on its own files alone "
            f"({names}), so this change may be the cause. Build them in the model's `setup` or, if "
            f"the change cannot affect them, add `share: [{names}]`"
        )
    for case in doubted if problem else ():
        screening.gaps.add(case.id, problem)


def _change_on_both_sides(baseline: ModelSpec) -> str:
    """Why a pass cannot be trusted, if the baseline got today's packages or rebuilt data."""
    if baseline.code and (names := ", ".join(baseline.code.rebuilt)):
        return (
            f"both sides read today's {names}, which git ignores and which is newer than the "
            "change, so the change may be hidden. Build it in the model's `setup` or, if the "
            f"change cannot affect it, add `share: [{names}]`"
        )
    if baseline.provider not in RUN_FROM_FILES or not baseline.code or baseline.code.setup:
        return ""
    for name, command in baseline.code.other_packages(only_python=baseline.provider == "python"):
        return (
            f"{name} changed, but both sides ran on the packages that are installed now. Give "
            f"the model `setup: {command}`"
        )
    return ""


def comes_with_fix(fix: Line, change: Finding) -> bool:
    """Fixed: whether a finding of drift is part of what mended a check.

    A reply that was refused, empty or plainly wrong had no meaning to keep. Otherwise a fix
    explains a changed figure or name only if the failure was about those words. It explains a whole
    new reply only if the check vouches for what the reply now says, and little was lost.
    """
    if fix.probe.check.decisive:
        return True
    if change.about:
        return not _subject_of(fix).isdisjoint(word.lower() for word in change.about)
    if change.rank < Severity.HIGH.rank:
        return True
    old, new = (len(outcome.transcript) for outcome in fix.pair)
    at_fault = sum((f.end or 0) - (f.start or 0) for f in fix.result.findings)
    vouches = fix.result.mode in (Mode.ACCURACY, Mode.TOOLS)
    return (new if vouches else at_fault) >= old / 2


def _subject_of(fix: Line) -> set[str]:
    """The words that the failure points at, and those of the check's setting that it names."""
    name, case = fix.result.name, fix.case
    if is_size_limit(name):
        return set()
    found = fix.result.findings
    named = _words(*(finding.message for finding in found))
    if fix.result.mode is not Mode.TOOLS:
        expects = (case.expect, *(turn.expect for turn in case.turns))
        named &= _words(*(repr(expect.get(name)) for expect in expects))
    return named | _words(*(fix.pair[_OLD].text[f.start : f.end] for f in found if f.end))


def _words(*texts: str) -> set[str]:
    return set(_WORD.findall(" ".join(texts).lower()))


async def is_accepted(screening: Screening, line: Line) -> bool:
    """Accepted: exceptions cover every finding. If only some, the line keeps the others."""
    waivers = screening.waivers
    items = waivers.in_force(line.case, line.result)
    if line.probe.check.paired:
        items = [item for item in items if await _is_as_reviewed(screening.engine, item, line)]
    line.note = waivers.clearing(items, line.result)
    if items and not line.note:
        line.probe = line.probe.narrowed(lambda finding: not waivers.covering(items, finding))
        line.result = await line.probe.read(line.pair[_NEW]) or line.result
    return bool(line.note)


async def _is_as_reviewed(engine: Engine, item: Waiver, line: Line) -> bool:
    """Whether the new reply meets the exception's `min_similarity`, and agrees with its `reply`."""
    least = item.min_similarity
    if least and (await similarity_of(engine, line.probe, line.pair[1]) or 0) < least:
        return False
    if item.reply is None:
        return True
    texts = item.reply, line.pair[1].transcript
    reviewed, today = (Outcome(line.case, from_transcript(text)) for text in texts)
    return await Probe(engine, line.probe.check, reviewed).fails(today) is False


def from_transcript(transcript: str) -> Reply:
    """A reply as the exceptions file writes it down: its text, then a line for each call."""
    transcript = transcript.strip()
    text, *rest = _CALL.split(transcript) if transcript.endswith(")") else [transcript]
    calls = zip(rest[::2], rest[1::2], strict=True)
    return Reply(text, tuple(ToolCall(name, given.rstrip()[:-1]) for name, given in calls))


async def was_nudged(ledger: Ledger, line: Line) -> bool:
    """Whether a model read nudged prompts on both sides of a line's reruns."""
    pair = await ledger.pair(line.case, Draw.CONFIRM)
    return all(s.was_nudged(line.case, one) for s, one in zip(ledger.sides, pair, strict=True))


async def nudges_are_fair(ledger: Ledger, line: Line) -> bool:
    """Noise, or borderline: a nudged tie shows nothing unless each side can pass under a nudge.

    If the baseline never does, the white space meant something. If the variant never does, it is
    not white space that tips it. Only the pairs in hand are asked about drift, whose reference is
    one reply, which a side that varies may never give again.
    """
    tries = len(line.bet.moves) if line.probe.check.paired else _NUDGES_TO_PASS
    some_draw_passes = partial(_some_nudge, ledger, line, fails=False, tries=tries)
    return await some_draw_passes(_NEW) and await some_draw_passes(_OLD)


async def mark_borderline(ledger: Ledger, lines: Sequence[Line]) -> None:
    """Borderline: of flips that faded under fair nudges, those that the exact request repeats."""

    async def repeats(n: int, line: Line) -> bool:
        for side, fails in ((_NEW, True), (_OLD, False)):
            if await line.probe.fails(await ledger.half(side, line.case, n)) is not fails:
                return False
        return True

    left = lines
    for number in range(_EXACT_REPEATS):
        again = partial(repeats, Draw.EXACT_AGAIN + number)
        repeated = await ledger.engine.each("confirming", left, again)
        left = [line for line, did in zip(left, repeated, strict=True) if did]
        if len(left) == len(lines) and len(lines) * (number + 1) >= _EXACT_REPEATS:
            break  # Nothing has varied, so the endpoint repeats itself.
    for line in left:
        line.bet.standing = Standing.BORDERLINE
        line.note = (
            f"With meaningless white space added on both sides, it flipped in {line.bet.repeats} "
            f"of {len(line.bet.moves)} reruns. Set `nudge: false` to gate on the exact request."
        )


async def baseline_was_lucky(ledger: Ledger, line: Line) -> bool:
    """Whether white space alone breaks the baseline here, so that any edit might."""
    if line.bet.standing is not Standing.BORDERLINE:
        return False
    return await _some_nudge(ledger, line, _OLD, fails=True, tries=_NUDGES_TO_BREAK)


async def _some_nudge(ledger: Ledger, line: Line, side: int, *, fails: bool, tries: int) -> bool:
    for n in range(Draw.CONFIRM, Draw.CONFIRM + tries):
        if await line.probe.fails(await ledger.half(side, line.case, n)) is fails:
            return True
    return False


def rate_can_excuse(right_rows: int, share: float) -> bool:
    """Whether enough of the changed rows were right before for a fall in the rate to show."""
    return visible_fall(0, right_rows, share) is not None


def is_mostly_lost(rows: int, broken: int) -> bool:
    """Whether most of a group's right rows broke. Each is then judged by itself."""
    return broken >= _FEWEST_ROWS_LOST and broken > rows / 2


def is_tolerated(entry: Entry, gate: GateSettings) -> bool:
    """Whether a regression is left to a category limit, and does not gate by itself."""
    averaged = gate.weighted_limit is not None and gate.weight(entry.category) > 0
    limited = averaged or gate.limit(entry.category) is not None
    return gate.tolerate and limited and entry.severity is not Severity.CRITICAL
