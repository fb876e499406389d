"""The `@check` decorator, and the running of one check on one reply."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import TypeAdapter

from backslide.core.errors import BackslideError, UsageError
from backslide.core.grades import Mode, Severity, Status
from backslide.core.plugins import plugins
from backslide.core.types import Case, CheckResult, Finding, Reply

F = TypeVar("F", bound=Callable[..., Any])

_USUAL_SEVERITY = {
    Mode.FORMAT: Severity.CRITICAL,
    Mode.LEAKAGE: Severity.CRITICAL,
    Mode.SAFETY: Severity.CRITICAL,
    Mode.TONE: Severity.LOW,
}


class Skip(Exception):
    """Raised by a check that does not apply to this reply."""


class Undecided(BackslideError):
    """Raised by a check that applies, but cannot decide."""


@dataclass(frozen=True, slots=True)
class Scored:
    """What a check returns when it measures something. `summary` words its findings in short."""

    score: float | None
    findings: Sequence[Finding] = ()
    summary: str = ""


@dataclass(frozen=True)
class Check:
    """A registered check: `function(case, reply[, setting])` gives its findings.

    The setting is validated against its annotation. A check that names a `service` is a coroutine,
    and is handed that service next. If a parameter `baseline` follows, it gets the old reply.
    """

    name: str
    mode: Mode
    severity: Severity
    function: Callable[..., Any]
    default: bool = False
    """On for every case, as if set to `true`."""
    adds_up: bool = False
    """A case's setting is added to its file's and the suite's, and does not replace them."""
    of_the_answer: bool = False
    """It asks for something, so in a conversation only the last reply must meet it."""
    decisive: bool = False
    """A reply that fails it is another answer altogether, so its fix explains any drift."""
    conceals: bool = False
    """The setting lists values that no report may show. To reveal one needs no rerun."""
    may_skip: bool = False
    """A sound reply can make it skip, so a skip where the baseline passed is no regression."""
    service: str | None = None
    """A module in `services`, or any module by its full name, that has a `create`."""
    judged: bool = False
    """A model words its findings, so they are told apart by their cause, not their message."""
    second_look: Callable[..., Awaitable[Sequence[Finding]]] | None = None
    """Takes the case, reply, setting, findings and entailment model, and gives those that stand."""
    looks_again: Callable[[Any], bool] = lambda setting: False
    """Whether a setting asks for the second look."""

    @cached_property
    def paired(self) -> bool:
        """It takes the baseline's reply too, so only a comparison runs it."""
        return list(inspect.signature(self.function).parameters)[4:] == ["baseline"]

    @property
    def head_to_head(self) -> bool:
        """A judge compares the two replies, and scores -1, 0 or 1: worse, tie, better."""
        return self.paired and self.judged

    @property
    def graded(self) -> bool:
        """Each finding has its own severity. The suite's stands in for high, and caps the rest."""
        return self.paired and self.mode is Mode.DRIFT

    @property
    def listed(self) -> bool:
        """Whether suites name it. A name with a dot belongs to a translator, which sets it."""
        return "." not in self.name

    @property
    def is_ours(self) -> bool:
        return self.function.__module__.startswith("backslide.")

    @cached_property
    def _parameters(self) -> list[str]:
        """The case, the reply and the setting, or as many of them as it takes."""
        names = list(inspect.signature(self.function).parameters)
        return names[:2] if names[2:] == [self.service] else names[:3]

    @cached_property
    def setting_type(self) -> TypeAdapter[Any]:
        if len(self._parameters) < 3:
            return TypeAdapter(Literal[True])
        hints = get_type_hints(self.function, include_extras=True)
        return TypeAdapter(hints.get(self._parameters[2], Any))

    @cached_property
    def _passed(self) -> CheckResult:
        return _shared_result(self.name, self.mode, Status.PASS, self.severity, "")

    def validate(self, raw: Any, root: Path) -> Any:
        """The setting that the user wrote, validated. Paths in it are relative to `root`."""
        return self.setting_type.validate_python(raw, context={"root": root})

    def run(self, case: Case, reply: Reply, setting: Any) -> CheckResult:
        try:
            return self._decided(self.function(*self._arguments(case, reply, setting)))
        except Exception as error:
            return self._undecided(error)

    async def run_with(self, case: Case, reply: Reply, setting: Any, *outside: Any) -> CheckResult:
        """Run a check that takes a service."""
        try:
            said = self.function(*self._arguments(case, reply, setting), *outside)
            if isinstance(said, AsyncIterable):
                return self._decided([one async for one in said])
            return self._decided(await said)
        except Exception as error:
            return self._undecided(error)

    async def run_again(
        self, case: Case, reply: Reply, setting: Any, first: CheckResult, model: Any
    ) -> CheckResult:
        if not self.second_look or first.status not in (Status.PASS, Status.FAIL):
            return first
        second = replace(self, function=self.second_look)
        return await second.run_with(case, reply, setting, list(first.findings), model)

    def _arguments(self, case: Case, reply: Reply, setting: Any) -> tuple[Any, ...]:
        if self.adds_up and setting == ():
            raise Skip("nothing is listed")  # It could not fail, so it is no pass.
        return (case, reply, setting)[: len(self._parameters)]

    def _decided(self, found: Iterable[Finding | str] | Scored | bool | None) -> CheckResult:
        if isinstance(found, Scored):
            return replace(self._decided(found.findings), score=found.score, detail=found.summary)
        if isinstance(found, bool):  # It could mean either, and must not read as "no findings".
            raise Undecided(f"it returned {found}; yield a message to fail, and nothing to pass")
        listed = () if found is None else [found] if isinstance(found, (str, Finding)) else found
        if not (given := list(listed)):
            return self._passed
        findings = tuple(f if isinstance(f, Finding) else Finding(str(f)) for f in given)
        severity = max((f.severity or self.severity for f in findings), key=lambda s: s.rank)
        return CheckResult(self.name, self.mode, Status.FAIL, severity, findings)

    def _undecided(self, error: Exception) -> CheckResult:
        if isinstance(error, Skip):
            return _shared_result(self.name, self.mode, Status.SKIP, self.severity, str(error))
        crash = "" if isinstance(error, BackslideError) else f"crashed: {type(error).__name__}: "
        return CheckResult(self.name, self.mode, Status.ERROR, self.severity, (), f"{crash}{error}")


@cache
def _shared_result(
    name: str, mode: Mode, status: Status, severity: Severity, detail: str
) -> CheckResult:
    """Passes and skips are most of a large run, so equal ones are one object."""
    return CheckResult(name, mode, status, severity, (), detail)


_CHECKS: dict[str, Check] = {}
_MODULES = ("backslide.drift", "backslide.grounding.fabrication")
"""The checks that live outside this package. `run` needs no other module of drift's."""


def check(
    *,
    mode: Mode | str,
    severity: Severity | str | None = None,
    name: str | None = None,
    **properties: Any,
) -> Callable[[F], F]:
    """Register a function as a check, under its own name. `properties` are fields of `Check`."""

    def register(function: F) -> F:
        key = name or function.__name__
        if key in _CHECKS and _CHECKS[key].function.__module__ != function.__module__:
            raise UsageError(f'there is already a check named "{key}"; give yours another name')
        level = Severity(severity or _USUAL_SEVERITY.get(Mode(mode), Severity.HIGH))
        _CHECKS[key] = Check(key, Mode(mode), level, function, **properties)
        return function

    return register


@cache
def all_checks() -> dict[str, Check]:
    """Every check by name: ours, those of installed packages, and any that users have added."""
    for name in _MODULES:
        importlib.import_module(name)
    for name in ("backslide.checks", *(name for plugin in plugins() for name in plugin.checks)):
        for module in pkgutil.iter_modules(getattr(importlib.import_module(name), "__path__", [])):
            importlib.import_module(f"{name}.{module.name}")
    # Results list checks in this order, which must not depend on what was imported first.
    module_of = {name: check.function.__module__ for name, check in _CHECKS.items()}
    for name in sorted(module_of, key=lambda name: (".checks" in module_of[name], module_of[name])):
        _CHECKS[name] = _CHECKS.pop(name)
    for entry in entry_points(group="backslide"):
        try:
            entry.load()
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise UsageError(f'the plugin "{entry.name}" cannot be loaded: {problem}') from error
    return _CHECKS
