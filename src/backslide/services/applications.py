"""Runs the user's application behind the tap. It always runs; its steps come from the store."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from aiolimiter import AsyncLimiter

from backslide.core.errors import EndpointError
from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json, parse_json
from backslide.core.steps import LastRun, calls_in, tally
from backslide.core.types import Reply, Step
from backslide.core.version import ModelSpec, Request
from backslide.services.caller import Caller, params_of
from backslide.services.rules import Rules
from backslide.services.trace import Trace
from backslide.targets.application import Tappable, refuse_real_tools
from backslide.targets.attempts import Attempts
from backslide.targets.client import with_totals
from backslide.targets.tap.server import Lane, Tap


class Applications:
    """Counts each step as a call. Until an application has shown a step, each run counts as one."""

    def __init__(self, caller: Caller, *, keep: bool = True) -> None:
        self._caller, self._keep, self._tap = caller, keep, Tap()
        self.models: set[str] = set()
        """Those that any step asked for, before any swap."""
        self._ran: dict[str, tuple[Reply, float]] = {}
        self._attempts: dict[Tappable, Attempts] = {}
        self._paces: dict[float, AsyncLimiter] = {}
        self._with_steps: set[str] = set()
        self._presumed: Counter[str] = Counter()
        self._real_tools: Counter[str] = Counter()
        self._unread: set[str] = set()

    async def start(self, spec: ModelSpec) -> Tappable:
        client = self._caller.client(spec)
        assert isinstance(client, Tappable)
        await client.start(partial(self._lane_for_import, spec) if spec.is_tapped else None)
        return client

    def trace(self, spec: ModelSpec, rules: Rules) -> Trace:
        return Trace(self._caller, spec, rules, self._spend_on_step)

    async def ask(
        self, spec: ModelSpec, request: Request, rules: Rules, about: str = ""
    ) -> tuple[Reply, float | None]:
        """The reply, and when it was drawn if all of it was stored. Raises EndpointError."""
        caller, client = self._caller, await self.start(spec)
        key = digest(caller.key(spec, request, rules.draw), rules.case, bool(rules.nudge), about)
        asked = caller.key(replace(spec, swaps={}, rewrites=()), request, rules.draw)
        # Only a reply with no step is stored, and it cannot prove that no forbidden call was made.
        is_stored = spec.version and not (about or rules.forbids)
        known = self._ran.get(key) or (caller.stored(asked) if is_stored else None)
        if known and not (rules.anew or rules.again):
            caller.calls.cached += len(known[0].steps) or 1
            return caller.priced(spec, known[0]), known[1]
        unpaced = Attempts(replace(spec, requests_per_minute=None))  # Its steps are paced.
        attempts = self._attempts.setdefault(client, unpaced)
        run = partial(attempts.run, partial(self._run, client, spec, request, rules))
        async with caller.slots:
            if self._has_steps(spec, rules.case):
                reply = await run()
            else:
                attempts.raise_if_halted()
                await self._spend(spec, presumed=True)
                reply = await caller.budget.metered(spec, None, run)
        caller.budget.raise_if_overspent()
        times = [step.stored_at for step in reply.steps if step.stored_at]
        stored_at = max(times) if times and len(times) == len(reply.steps) else None
        if self._keep and not rules.again:
            self._ran[key] = reply, stored_at or time.time()
        if not reply.steps:
            caller.calls.count_tokens(reply)
            if is_stored:
                await caller.save(asked, reply)
        if reply.steps and rules.draw == rules.turn == 0 and not (spec.code or spec.rewrites):
            last = LastRun(len(reply.steps), reply.cost, _delivered(reply.steps))
            await caller.save(_last_run_key(spec, rules.case), Reply(dump_json(last)))
        return caller.priced(spec, reply), stored_at

    def last_run(self, spec: ModelSpec, case: str) -> LastRun | None:
        saved = self._caller.recall(_last_run_key(spec, case))
        return LastRun(**parse_json(saved)) if saved else None

    @property
    def notes(self) -> Iterator[str]:
        if self._real_tools:
            yield (
                f"Real tools ran: {tally(self._real_tools)}. "
                "A tool that has a result under `tool_results` does not run."
            )
        for why in sorted(self._unread)[:3]:
            yield f"A step was passed on unread, so no check saw it: {why}."

    async def close(self) -> None:
        await self._tap.close()

    async def _lane_for_import(self, spec: ModelSpec) -> Lane:
        """The steps of an import, as when it builds an index, belong to no case."""
        return await self._tap.open(self.trace(spec, Rules()).handle)

    def _has_steps(self, spec: ModelSpec, case: str) -> bool:
        if spec.is_tapped and spec.name not in self._with_steps and self.last_run(spec, case):
            self._saw_a_step(spec)
        return spec.name in self._with_steps

    def _saw_a_step(self, spec: ModelSpec) -> None:
        self._with_steps.add(spec.name)
        self._caller.calls.made -= self._presumed.pop(spec.name, 0)

    async def _spend_on_step(self, spec: ModelSpec) -> float:
        self._saw_a_step(spec)
        return await self._spend(spec)

    async def _spend(self, spec: ModelSpec, *, presumed: bool = False) -> float:
        self._caller.spend()
        self._presumed[spec.name] += presumed
        started = time.monotonic()
        if rate := spec.requests_per_minute:
            await self._paces.setdefault(rate, AsyncLimiter(1, 60 / rate)).acquire()
        return time.monotonic() - started

    async def _run(
        self, client: Tappable, spec: ModelSpec, request: Request, rules: Rules
    ) -> Reply:
        """One attempt. The stubbed calls of one that fails are forgotten."""
        trace, crash = self.trace(spec, replace(rules, hidden=list(rules.hidden))), None
        lane = await self._tap.open(trace.handle) if spec.is_tapped else None
        try:
            reply = await client.run(request, params_of(spec, rules.draw), lane)
        except EndpointError as error:
            reply, crash = Reply(crash=str(error)), error
        if lane:
            self._tap.shut(lane)
        await trace.settled()
        reply = replace(reply, steps=tuple(trace.steps))
        if reply.steps:
            self._saw_a_step(spec)
        self.models |= trace.models
        # The application never got the answer of the step at which the tap stopped it.
        self._real_tools.update(_delivered(reply.steps[:-1] if trace.stopped else reply.steps))
        self._unread |= {step.error for step in reply.steps if step.is_unread}
        _raise_unless_its_own_doing(reply, crash, trace)
        has_steps = spec.name in self._with_steps
        if rules.tool_results and not (has_steps or client.takes("tool_results")):
            refuse_real_tools(spec.name, "the tap saw it call no model")
        if rules.timed and not crash and reply.seconds is None:  # That run warmed its process.
            return await self._run(client, spec, request, rules)
        rules.hidden[:] = trace.rules.hidden
        return _with_usage(reply, trace) if reply.steps else reply


def _raise_unless_its_own_doing(reply: Reply, crash: EndpointError | None, trace: Trace) -> None:
    """Raise for an outage or a crash, unless the steps show a failure of the application's own."""
    if outage := next(iter(trace.outages.values()), None):
        problem = f"a step got no answer: {outage}"
        raise EndpointError(problem, unavailable=outage.unavailable, fatal=outage.fatal)
    forbids = trace.rules.forbids
    forbidden = forbids and any(forbids(call) for call, _ in calls_in(reply.steps))
    if trace.stopped and not (forbidden or trace.ran_out_of_turns):
        raise trace.stopped
    if crash and not (trace.stopped or any(step.fault for step in reply.steps)):
        raise crash


def _with_usage(reply: Reply, trace: Trace) -> Reply:
    """Add the tokens and cost of its steps. Its time is unknown if a step came from the store."""
    answers = [step.reply for step in reply.steps if step.reply]
    used = with_totals(Reply(), [*answers, Reply(cost=0)])
    is_unread = any(step.is_unread for step in reply.steps)
    is_timed = trace.rules.timed or not any(step.cached for step in reply.steps)
    seconds = reply.seconds if is_timed else None
    return replace(
        reply,
        finish="turn_limit" if trace.ran_out_of_turns else reply.finish,
        input_tokens=used.input_tokens or reply.input_tokens,
        cached_input_tokens=used.cached_input_tokens,
        billed_output_tokens=used.billed_output_tokens or reply.billed_output_tokens,
        cost=reply.cost if is_unread or used.cost is None else used.cost,
        seconds=seconds and max(0, round(seconds - trace.waited, 4)),
        opaque=(reply.opaque or bool(reply.crash)) and is_unread,
    )


def _delivered(steps: Sequence[Step]) -> list[str]:
    return [call.name for call, is_real in calls_in(steps) if is_real]


def _last_run_key(spec: ModelSpec, case: str) -> str:
    return digest("last run", spec.name, case)
