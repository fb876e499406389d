"""One command's session: the store, the budget, the checks and their services."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from backslide.checks.registry import Check
from backslide.core.errors import BackslideError
from backslide.core.redact import Redactor
from backslide.core.types import Case, CheckResult, Reply
from backslide.engine.checker import Checker, without_guess
from backslide.engine.nudge import nudged_prompt
from backslide.engine.outcome import Outcome, is_nudged
from backslide.services.caller import Caller
from backslide.services.judge import JudgedDraw
from backslide.services.services import Services
from backslide.store.database import Store
from backslide.store.replies import Replies
from backslide.suite.load import Suite
from backslide.suite.secrets import keys_of

if TYPE_CHECKING:
    from backslide.services.applications import Applications

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[str, int, int], None]
"""Told the stage, how much of it is done, and its total."""
_LULL = 0.02
"""Seconds."""


class Engine:
    """Use as `async with Engine(suite) as engine`. With `keep=False`, no reply is stored."""

    def __init__(
        self,
        suite: Suite,
        *,
        fresh: bool = False,
        max_calls: int | None = None,
        max_cost: float | None = None,
        progress: Progress | None = None,
        keep: bool = True,
    ) -> None:
        self.suite = suite
        self.checker = Checker(suite)
        replies = (lambda: self.replies) if keep else None
        self.caller = Caller(suite.root, replies, suite.settings.concurrency, max_calls, max_cost)
        self.caller.keys |= keys_of(suite)
        self.caller.redactor = lambda: Redactor([*self._secrets(), *self.checker.leaked])
        self.services = Services(suite, self.caller)
        self.progress = progress
        self.started = time.time()
        self.masked_cases: set[str] = set()
        """Those whose old reply is known only from a stored result, which masked a part of it."""
        self._fresh, self._keep = fresh, keep
        self._ids = {case.id for case in suite.cases}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, BackslideError):
            error.args = (self.redactor().text(str(error)),)
        elif error:
            error.__dict__["masked"] = self.redactor().text(str(error))
        await self.services.close()
        await self.caller.close()
        if "applications" in self.__dict__:
            await self.applications.close()
        if "store" in self.__dict__:
            with self.store:
                if "replies" in self.__dict__:
                    self.replies.seal_earlier(self.checker.listed, self.checker.leaked)

    @cached_property
    def applications(self) -> Applications:
        from backslide.services.applications import Applications  # Its server is slow to import.

        return Applications(self.caller, keep=self._keep)

    @property
    def notes(self) -> list[str]:
        """What the user should know of the applications that ran."""
        return list(self.applications.notes) if "applications" in self.__dict__ else []

    @cached_property
    def store(self) -> Store:
        return Store(self.suite.root)

    @cached_property
    def replies(self) -> Replies:
        return Replies(self.store, self.suite.settings.cache_days, self._secrets, fresh=self._fresh)

    def _secrets(self) -> list[str]:
        """Those that are known before any reply is read."""
        return [*self.caller.secrets, *self.checker.listed]

    def redactor(self) -> Redactor:
        """For results: masks the keys, the suite's listed secrets and all that has leaked."""
        return Redactor(self._secrets(), self.checker.leaked, self._ids)

    def nudges(self, case: Case) -> bool:
        """Whether the draws that test a flip of this case are nudged."""
        return self.suite.settings.nudge if case.nudge is None else case.nudge

    def prepare(self, cases: Sequence[Case]) -> None:
        """Raise a UsageError for a check that could not run, before a call is paid for."""
        expects = [case.expect for case in cases] + [t.expect for c in cases for t in c.turns]
        for expect in {id(expect): expect for expect in expects}.values():  # Most cases share one.
            self.checker.note_secrets(expect)
            for check in filter(None, map(self.checker.checks.get, expect)):
                self.caller.pricing |= check.name == "max_cost"  # Prices load slowly.
                if check.service:
                    self.services.get(check.service)

    def prepare_pairs(self, cases: Sequence[Case]) -> None:
        """The same, for a comparison, which also gives each side's cost."""
        self.caller.pricing = True
        for case in cases:
            for check in self.checker.paired_of(case):
                if check.judged and check.service:
                    self.services.get(check.service)

    async def check(
        self, case: Case, reply: Reply, n: int = 0, stored_at: float | None = None
    ) -> Outcome:
        """The outcome of a reply that is in hand, as draw `n` of its case."""
        checks = await self.checker.check(case, reply, partial(self._service, case, n))
        if reply.opaque:
            checks = tuple(without_guess(result, case, reply) for result in checks)
        return Outcome(case, reply, checks, stored_at=stored_at, draw=n)

    def _service(self, case: Case, n: int, name: str) -> Any:
        """A check's service. A judge is bound to this draw, so that reruns expose its noise too."""
        service = self.services.get(name)
        if not hasattr(service, "at"):
            return service
        nudges = self.nudges(case) and is_nudged(n)
        nudged = partial(nudged_prompt, case=case, n=n) if nudges else None
        return service.at(JudgedDraw(case.id, n, nudged))

    async def check_pair(
        self, check: Check, case: Case, old: Reply, new: Reply, n: int = 0
    ) -> CheckResult:
        """A check that reads two replies. Where the old one is masked, both must be."""
        if case.id in self.masked_cases:
            old, new = self.redactor().everything((old, new))
        service = self._service(case, n, check.service) if check.service else None
        return await self.checker.check_pair(check, case, old, new, service)

    async def each(
        self,
        stage: str,
        items: Sequence[T],
        work: Callable[[T], Awaitable[R]],
        in_a_lull: Callable[[], Awaitable[bool]] | None = None,
    ) -> list[R]:
        """`work` on every item, a bounded number at a time. Results keep the items' order.

        While all of the work is waiting, `in_a_lull` is called until it finds nothing to do.
        """
        results: list[Any] = [None] * len(items)
        queue, done = iter(enumerate(items)), 0

        async def worker() -> None:
            nonlocal done
            for index, item in queue:
                results[index] = await work(item)
                done += 1
                if self.progress:
                    self.progress(stage, done, len(items))
                if done % 64 == 0:
                    await asyncio.sleep(0)  # Cached work never waits, and Ctrl-C must get through.

        if self.progress and items:
            self.progress(stage, 0, len(items))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(self.suite.settings.concurrency, len(items))):
                    group.create_task(worker())
                while in_a_lull and (before := done) < len(items):
                    await asyncio.sleep(_LULL)
                    while done == before and await in_a_lull():
                        await asyncio.sleep(0)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return results
