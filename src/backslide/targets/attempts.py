"""Pacing and retries, for an endpoint or a program."""

from __future__ import annotations

import random
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from backslide.core.errors import EndpointError
from backslide.core.version import ModelSpec
from backslide.targets.failures import RateLimited

if TYPE_CHECKING:
    import tenacity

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
            raise EndpointError(str(error), fatal=True, unavailable=error.unavailable)

    async def run(self, once: Callable[[], Awaitable[T]]) -> T:
        attempt = partial(self._paced, once)
        try:
            try:
                answer = await attempt()
            except EndpointError as first:
                if not first.retry:
                    raise
                answer = await _retried(attempt, first, partial(self._retries, self._answers))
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

    def _retries(self, answers_before: int, error: BaseException | None) -> int:
        """A limit is worth waiting out if it names no wait, or other calls are getting through."""
        if isinstance(error, RateLimited) and (
            error.wait is None or self._answers > answers_before
        ):
            return self._most_retries * _PATIENCE
        return self._most_retries


async def _retried(
    attempt: Callable[[], Awaitable[T]],
    first: EndpointError,
    retries: Callable[[BaseException | None], int],
) -> T:
    """Tenacity costs as much CPU as the request itself, so it takes over only after a failure."""
    import tenacity

    failures = [first]

    async def again() -> T:
        if failures:
            raise failures.pop()
        return await attempt()

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda e: isinstance(e, EndpointError) and e.retry),
        stop=lambda state: state.attempt_number > retries(_error_of(state)),
        wait=_pause,
        reraise=True,
    )
    return await retrying(again)


def _error_of(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _pause(state: tenacity.RetryCallState) -> float:
    error = _error_of(state)
    if isinstance(error, EndpointError) and error.wait is not None:
        return error.wait
    return min(10, 0.25 * 2.0 ** min(state.attempt_number, 6)) * random.uniform(0.75, 1)
