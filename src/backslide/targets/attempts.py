"""Pacing and retries, for an endpoint or a program."""

from __future__ import annotations

import asyncio
import copy
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from backslide.core.errors import EndpointError
from backslide.core.version import ModelSpec
from backslide.targets.failures import RateLimited

T = TypeVar("T")

_FAILURES_UNTIL_DOWN = 12
_PATIENCE = 4
"""A rate limit gets this many times the retries, so that the usual three outlast a minute."""


class Attempts:
    """After a failure that no call can get past, no more are made."""

    def __init__(self, spec: ModelSpec) -> None:
        self._most_retries = spec.retries
        self._pace = None
        if spec.requests_per_minute:
            from aiolimiter import AsyncLimiter

            self._pace = AsyncLimiter(1, 60 / spec.requests_per_minute)
        self._halted: EndpointError | None = None
        self._failures = self._answers = 0

    def raise_if_halted(self) -> None:
        if error := self._halted:
            raise copy.copy(error)

    async def run(self, once: Callable[[], Awaitable[T]]) -> T:
        attempt, answers_before = 1, self._answers
        while True:
            if self._pace and not self._halted:
                await self._pace.acquire()
            self.raise_if_halted()
            try:
                answer = await once()
            except EndpointError as error:
                if attempt > self._retries(error, others_pass=self._answers > answers_before):
                    self._failures += error.unavailable
                    if error.fatal or self._failures >= _FAILURES_UNTIL_DOWN:
                        self._halted, error.fatal = self._halted or error, True
                    raise
                await asyncio.sleep(_pause(error, attempt))
                attempt += 1
            else:
                self._failures, self._answers = 0, self._answers + 1
                return answer

    def _retries(self, error: EndpointError, *, others_pass: bool) -> int:
        """A rate limit gets more if it names no wait, or while other calls get through."""
        patient = isinstance(error, RateLimited) and (error.wait is None or others_pass)
        return self._most_retries * (_PATIENCE if patient else 1) if error.retry else 0


def _pause(error: EndpointError, attempt: int) -> float:
    usual = min(10, 0.25 * 2.0 ** min(attempt, 6)) * random.uniform(0.75, 1)
    return usual if error.wait is None else error.wait
