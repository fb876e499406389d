"""Compares two versions: screens every case, then confirms what looks worse."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from backslide.comparing.conclusion import conclude
from backslide.comparing.confirm import confirm, weigh_damage
from backslide.comparing.drifting import sift
from backslide.comparing.measures import weigh_limits
from backslide.comparing.rates import weigh_rates
from backslide.comparing.screen import screen
from backslide.comparing.screening import Screening
from backslide.comparing.sent import prompt_changes, sent_differences, steps_compared, tool_changes
from backslide.comparing.stored import RetiredSide, weigh_against_stored
from backslide.core.providers import RUN_FROM_FILES
from backslide.core.version import is_service
from backslide.engine.engine import Engine
from backslide.engine.plan import Plan, plan_of
from backslide.engine.side import LiveSide
from backslide.results.comparison import Comparison
from backslide.suite.baseline import Sides

ESTABLISH_ANEW = (
    "Once the new model is the one you want, the baseline must be established anew: store a run "
    "with `backslide run --fresh`, and check the drift bands with `backslide variance`."
)
_PROMPT_PARAMETERS = ("system", "system_prompt", "prompt", "messages")


def plan_compare(engine: Engine, sides: Sides) -> Plan:
    both = LiveSide(engine, sides.baseline), LiveSide(engine, sides.variant)
    draws = ((side, c, n) for c in sides.cases for n in range(c.draws) for side in both)
    return plan_of(draws, paired=True)


async def differing_cases(engine: Engine, sides: Sides) -> list[str]:
    """The ids of the cases that are new, or whose requests differ. Closes the engine."""
    async with engine:
        old, new = LiveSide(engine, sides.baseline), LiveSide(engine, sides.variant)
        differing = (c for c in sides.cases if c.id in sides.added or old.key(c) != new.key(c))
        return [engine.redactor().text(case.id) for case in (*differing, *sides.not_compared)]


async def compare(engine: Engine, sides: Sides) -> Comparison:
    return comparison_of(await weigh(engine, sides), sides)


async def weigh(engine: Engine, sides: Sides) -> Screening:
    """Screen every case, and give each suspect its standing."""
    old, new = LiveSide(engine, sides.baseline), LiveSide(engine, sides.variant)
    new.prepare(sides.cases)
    old.prepare(sides.cases)
    engine.prepare_pairs(sides.cases)
    timed = engine.suite.settings.gate.latency is not None
    for together in (True,) if timed else (False, True):
        screening = Screening(old, new, sides.cases)
        await screen(screening, together=together)
        await weigh_rates(screening)
        await confirm(screening)
        await weigh_damage(screening)
        # Damage that did not repeat may be a change at the provider, since one side was stored.
        if not (screening.unrepeated and screening.drawn_apart):
            break
    if old.unknown_models - new.unknown_models:
        retired = RetiredSide(old, new)
        stored = await retired.recall(sides.cases)
        return await weigh_against_stored(retired, new, sides.cases, stored)
    await sift(screening)
    await weigh_limits(screening)
    screening.sent = await sent_differences(screening)
    return screening


def comparison_of(screening: Screening, sides: Sides) -> Comparison:
    changed, old = bool(screening.changed), screening.sides[0]
    if isinstance(old, RetiredSide):
        changed, sides = True, old.applied_to(sides)
    notes = list(_notes(screening.engine, sides, changed=changed))
    return replace(
        conclude(screening, sides, notes),
        changed=changed,
        retired=isinstance(old, RetiredSide),
        arguments=sides.arguments,
        sent=screening.sent,
        steps=steps_compared(screening),
        not_compared=tuple(case.id for case in sides.not_compared),
        removed=sides.removed,
        prompts=prompt_changes(sides),
        tools=tool_changes(sides),
    )


def _notes(engine: Engine, sides: Sides, *, changed: bool) -> Iterator[str]:
    old, new = sides.baseline, sides.variant
    yield from sides.notes
    if not changed:
        yield "Nothing changed: every request is the same on both sides."
    if is_service(new.model) and old.model.name == new.model.name:
        yield "Both sides called one deployment. Name the old one with --baseline-model URL."
    one_program = new.model.provider in RUN_FROM_FILES and old.model.name == new.model.name
    if one_program and not sides.from_git:
        yield "Both sides ran today's code: only what is passed to the application can differ."
    before, after = (version.model_of(version.shared) for version in (old, new))
    if before.name != after.name and not after.is_application:
        yield f"The model changed from {before.name} to {after.name}. {ESTABLISH_ANEW}"
    is_edited = new.model.provider == "python" and old.prompts != new.prompts
    if is_edited and not engine.caller.client(new.model).takes(*_PROMPT_PARAMETERS):
        yield (
            f"{new.model.name} takes no `system` or `messages`, so the prompt's edit was tested "
            "only if the application reads that file itself."
        )
