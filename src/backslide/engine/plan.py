"""The draws that a command starts with, and what they would cost: for `--dry-run`."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from backslide.core.providers import RUN_FROM_FILES
from backslide.core.steps import LastRun
from backslide.core.types import Case, Reply
from backslide.core.version import ModelSpec, Request
from backslide.engine.engine import Engine
from backslide.engine.side import LiveSide
from backslide.services.prices import USUAL_OUTPUT, estimate

_A_VERDICT, _JUDGES_BRIEF = 60, "x" * 1500
"""The tokens of a judge's answer, and the length of its instructions with a reply."""
_Call = tuple[ModelSpec, Request]


@dataclass(frozen=True, slots=True)
class Plan:
    to_make: int
    cached: int
    to_judge: int = 0
    cost: float | None = None
    output: int = USUAL_OUTPUT
    """The tokens that a reply is taken to have: the mean of the stored ones, if there are any."""
    runs: int = 0
    """Runs of an application whose steps are estimated from its last run."""
    real_tools: Counter[str] = field(default_factory=Counter)
    unseen: bool = False
    """Some of the calls are runs of an application whose steps are unknown."""


def plan_of(draws: Iterable[tuple[LiveSide, Case, int]], *, paired: bool = False) -> Plan:
    """With `paired`, the draws are of a comparison's two sides."""
    seen: set[str] = set()
    stored: list[Reply] = []
    calls: list[_Call] = []
    verdicts: list[_Call] = []
    cached, lasts = 0, list[LastRun]()
    for side, case, n in draws:
        model, request = side.model(case), side.request(case, n)
        key = side.engine.caller.key(model, request, n)
        reply = side.engine.caller.stored(key)
        # A later turn waits for a reply, and is taken to be like the first.
        keys = {key, *(f"{side.key(case)} {n} {turn}" for turn in range(1, len(case.turns)))} - seen
        seen |= keys
        is_program = model.provider in RUN_FROM_FILES
        if is_program and (last := side.engine.applications.last_run(model, case.id)):
            lasts += [last] * len(keys)
        elif reply:
            stored.append(reply[0])
            cached += len(keys)
        else:
            calls += [(model, request)] * len(keys)
        if judge := side.engine.suite.settings.judge.model:
            asked = judge.spec, replace(request, system=_JUDGES_BRIEF, tools=())
            verdicts += [asked] * _questions(side.engine, case, paired)
    output = round(
        statistics.fmean([r.tokens_out for r in stored if r.tokens_out] or [USUAL_OUTPUT])
    )
    costs = [estimate(*call, output) for call in calls]
    costs += [estimate(*call, _A_VERDICT) for call in verdicts]
    costs += [last.cost for last in lasts]
    cost = None if None in costs else sum(filter(None, costs))
    to_make = len(calls) + sum(last.steps for last in lasts)
    tools = Counter(name for last in lasts for name in last.tools)
    unseen = any(model.provider in RUN_FROM_FILES for model, _ in calls)
    return Plan(to_make, cached, len(verdicts), cost, output, len(lasts), tools, unseen)


def _questions(engine: Engine, case: Case, paired: bool) -> int:
    """The judge's calls for one reply. Comparing a pair takes two, so one counts to each side."""
    total = sum(check.judged for check in engine.checker.paired_of(case)) if paired else 0
    for one in [replace(case, expect=turn.expect) for turn in case.turns] or [case]:
        for check, setting in engine.checker.checks_of(one):
            if check.judged:
                total += len(setting) if check.adds_up and isinstance(setting, Sequence) else 1
    return total
