"""The errors that Backslide reports without a traceback."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class BackslideError(Exception):
    """A problem whose message says where, what and what to do."""


class UsageError(BackslideError):
    """Wrong usage or a bad file."""


class StoreError(BackslideError):
    """The store cannot be read or written."""


class EndpointError(BackslideError):
    """A model gave no usable reply. This is never a failed check, and never a pass.

    `retry`: the same call may work later, after `wait` seconds if the endpoint said so.
    `fatal`: no other call will work either. `unavailable`: down or out of quota, so a fallback
    endpoint may stand in. `unknown_model`: the provider has no such model, or has retired it.
    """

    def __init__(
        self,
        message: str,
        *,
        retry: bool = False,
        wait: float | None = None,
        fatal: bool = False,
        unavailable: bool = False,
        unknown_model: bool = False,
    ) -> None:
        super().__init__(message)
        self.retry = retry
        self.wait = wait
        self.fatal = fatal
        self.unavailable = unavailable or retry
        self.unknown_model = unknown_model


def missing_extra(feature: str, extra: str) -> UsageError:
    """The error for a feature whose optional packages are not installed."""
    return UsageError(
        f'{feature} needs the "{extra}" extra. In a clone of Backslide, run: '
        f'pip install ".[{extra}]"'
    )


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    return next(iter(difflib.get_close_matches(word.lower(), list(known), 1, cutoff)), None)


def unknown(kind: str, word: str, known: Iterable[str]) -> str:
    """A message for an unknown word, with the likely one or else the choices."""
    choices = sorted(known)
    if likely := nearest(word, choices):
        return f'unknown {kind} "{word}". Did you mean "{likely}"?'
    listed = ", ".join(choices[:40]) + (", ..." if len(choices) > 40 else "")
    return f'unknown {kind} "{word}". Known: {listed or "none"}.'
