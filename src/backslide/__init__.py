"""Regression tests for prompts. The names in `__all__` are the public API."""

# pytest imports this package in every project where it is installed, so each name loads on use.

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backslide.api import Comparison, RunResult, check, check_output, compare, load, run
    from backslide.checks.registry import Skip, Undecided
    from backslide.core.errors import BackslideError, EndpointError, StoreError, UsageError
    from backslide.core.grades import Mode, Severity, Status, Verdict
    from backslide.core.types import Case, Finding, Reply
    from backslide.recorder import Recorder
    from backslide.suite.load import Suite

__all__ = [
    "BackslideError",
    "Case",
    "Comparison",
    "EndpointError",
    "Finding",
    "Mode",
    "Recorder",
    "Reply",
    "RunResult",
    "Severity",
    "Skip",
    "Status",
    "StoreError",
    "Suite",
    "Undecided",
    "UsageError",
    "Verdict",
    "check",
    "check_output",
    "compare",
    "load",
    "run",
]

_HOMES = {
    "api": ("Comparison", "RunResult", "check", "check_output", "compare", "load", "run"),
    "checks.registry": ("Skip", "Undecided"),
    "core.errors": ("BackslideError", "EndpointError", "StoreError", "UsageError"),
    "core.grades": ("Mode", "Severity", "Status", "Verdict"),
    "core.types": ("Case", "Finding", "Reply"),
    "recorder": ("Recorder",),
    "suite.load": ("Suite",),
}

if not TYPE_CHECKING:  # Hidden from type checkers, so that they report a mistyped name.

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
