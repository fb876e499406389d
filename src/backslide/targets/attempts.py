"""Pacing and retries, for an endpoint or a program."""

from __future__ import annotations

import copy
import random
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import tenacity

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
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, EndpointError) and e.retry),
            stop=partial(self._gives_up, self._answers),
            wait=_pause,
            reraise=True,
        )
        try:
            answer: T = await retrying(self._paced, once)
        except EndpointError as error:
            self._failures += error.unavailable
            if error.fatal or self._failures >= _FAILURES_UNTIL_DOWN:
                self._halted = self._halted or error
                error.fatal = True
            raise
        self._failures = 0
        self._answers += 1
        return answer

    async def _paced(self, once: Callable[[], Awaitable[T]]) -> T:
        self.raise_if_halted()
        if self._pace:
            await self._pace.acquire()
            self.raise_if_halted()
        return await once()

    def _gives_up(self, answers_before: int, state: tenacity.RetryCallState) -> bool:
        """Whether to stop. A rate limit gets more tries if it names no wait, or others pass."""
        error, others_pass = _error_of(state), self._answers > answers_before
        patient = isinstance(error, RateLimited) and (error.wait is None or others_pass)
        return state.attempt_number > self._most_retries * (_PATIENCE if patient else 1)


def _error_of(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _pause(state: tenacity.RetryCallState) -> float:
    error = _error_of(state)
    if isinstance(error, EndpointError) and error.wait is not None:
        return error.wait
    return min(10, 0.25 * 2.0 ** min(state.attempt_number, 6)) * random.uniform(0.75, 1)
