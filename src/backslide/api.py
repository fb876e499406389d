"""The Python API, whose names users import from `backslide`.

Each function is a thin front end over what the command of its name calls."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from backslide.cases.expect import Scope, default_expect
from backslide.cases.records import case_from
from backslide.checks import registry
from backslide.comparing import compare as comparing
from backslide.core.errors import UsageError, unknown
from backslide.core.files import Data
from backslide.core.grades import Mode, Severity
from backslide.core.tree import Tree
from backslide.core.version import Feature
from backslide.engine.engine import Engine
from backslide.reports.plain import inert
from backslide.reports.terminal.report import show_report
from backslide.reports.terminal.screen import printed
from backslide.reports.view import view_of
from backslide.results import comparison as compared
from backslide.results import run as checked
from backslide.results.publish import completed, driven
from backslide.running import run as running
from backslide.running.recorded import check_recorded
from backslide.suite.baseline import sides_of
from backslide.suite.load import Suite, load_settings, load_suite
from backslide.suite.selection import select
from backslide.suite.settings import Overrides, SuiteSettings
from backslide.text.words import excerpt

F = TypeVar("F", bound=Callable[..., Any])
StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]
Names = str | Sequence[str]


def load(
    path: StrPath | None = None,
    *,
    prompt: Paths = (),
    model: str | None = None,
    base_url: str | None = None,
    cases: Paths = (),
) -> Suite:
    """Load and validate a suite. No model is called.

    `path` is a suite file or its folder; the default is `backslide.yaml` in the current folder or
    above. The other arguments override the suite file, or stand in for it.
    """
    overrides = Overrides(
        prompt=_paths(prompt), model=model, base_url=base_url, cases=_paths(cases)
    )
    return load_suite(None if path is None else Path(path), overrides)


def run(
    suite: Suite | StrPath | None = None,
    *,
    ids: Names = (),
    categories: Names = (),
    modes: Names = (),
    fresh: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> RunResult:
    """Check the working tree's version against its expectations, as `backslide run` does.

    A failed check or a dead endpoint is in the result's verdict, and raises nothing.
    """
    engine = Engine(
        _chosen(suite, ids, categories, modes), fresh=fresh, max_calls=max_calls, max_cost=max_cost
    )
    return RunResult(**vars(completed(driven(engine, running.run))))


def compare(
    suite: Suite | StrPath | None = None,
    *,
    base: str | None = None,
    baseline: Paths = (),
    baseline_model: str | None = None,
    ids: Names = (),
    categories: Names = (),
    modes: Names = (),
    fresh: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> Comparison:
    """Tell whether a change made things worse, as `backslide compare` does.

    The old side is the git ref `base`, the prompt file `baseline` or the model `baseline_model`.
    The default is the merge base with the default branch.
    """
    chosen = _chosen(suite, ids, categories, modes)
    sides = sides_of(chosen, base, _paths(baseline), baseline_model)
    engine = Engine(chosen, fresh=fresh, max_calls=max_calls, max_cost=max_cost)
    result = completed(driven(engine, lambda engine: comparing.compare(engine, sides)))
    return Comparison(**vars(result))


def check_output(
    output: str | None,
    *,
    expect: Mapping[str, Any] | None = None,
    query: str = "",
    context: str | Sequence[str | Mapping[str, Any]] = (),
    system: str = "",
    messages: Sequence[Mapping[str, Any]] = (),
    tools: Sequence[Mapping[str, Any]] | None = None,
    tool_calls: Sequence[Mapping[str, Any]] = (),
    finish_reason: str | None = None,
    suite: Suite | StrPath | None = None,
) -> RunResult:
    """Check one output that is already in hand: `assert check_output(text, expect={...})`.

    The arguments are the fields of a recorded case. The default checks apply, or with `suite`
    that suite's own. The result is not stored.
    """
    record = {
        "id": "output",
        "output": output,
        "expect": expect,
        "query": query,
        "context": context,
        "system": system,
        "messages": messages,
        "tools": tools,
        "tool_calls": tool_calls,
        "finish_reason": finish_reason,
    }
    if suite is None:
        root = Path.cwd()
        scope = Scope(root, default_expect(root))
        suite = Suite(Tree(root), None, SuiteSettings(), Overrides(), scope, None, Feature())
    elif not isinstance(suite, Suite):
        suite = load_settings(Path(suite))
    case = case_from(Data("check_output", record, line=0), suite.scope)
    engine = Engine(replace(suite, cases=(case,), notes=()))
    return RunResult(**vars(completed(driven(engine, check_recorded, save=False))))


def check(
    *,
    mode: Mode | str,
    severity: Severity | str | None = None,
    name: str | None = None,
    default: bool = False,
) -> Callable[[F], F]:
    """Register `function(case, reply[, setting])` as a check, under its own name.

    It yields or returns a `Finding` or a message for each thing wrong, and nothing for a pass.
    The setting that a suite gives it is validated against its annotation. With `default`, it is
    on for every case. An `async` check whose last parameter is `judge` is handed the suite's.
    """
    if mode not in set(Mode):
        raise UsageError(unknown("mode", mode, map(str, Mode)))
    if severity is not None and severity not in set(Severity):
        raise UsageError(unknown("severity", severity, map(str, Severity)))
    registry.all_checks()  # Ours register first, so that a clash of names is reported here.

    def register(function: F) -> F:
        parameters = list(inspect.signature(function).parameters)
        judged = "judge" in parameters[2:]
        # Any other fourth parameter names the service that the check is handed.
        service = "judge" if judged else next(iter(parameters[3:]), None)
        waits = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        if judged and not waits:
            raise UsageError(f"{function.__name__} awaits the judge, so define it with `async def`")
        return registry.check(
            mode=mode, severity=severity, name=name, default=default, service=service, judged=judged
        )(function)

    return register


def _chosen(suite: Suite | StrPath | None, *filters: Names) -> Suite:
    loaded = suite if isinstance(suite, Suite) else load(suite)
    return select(loaded, *([names] if isinstance(names, str) else names for names in filters))


def _paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


_REASONS_SHOWN = 3


class _Assertable:
    """A result for `assert` and `print`."""

    def __bool__(self: Any) -> bool:
        return bool(self.passed)

    def __str__(self: Any) -> str:
        return printed(lambda screen: show_report(screen, self))

    def __repr__(self: Any) -> str:
        """One line, which is what a failed `assert result` shows."""
        failures = (cluster.summary for cluster in self.clusters)
        reasons = [*failures, *self.problems][:_REASONS_SHOWN] or [view_of(self).why]
        why = inert("; ".join(excerpt(reason, 200) for reason in reasons))
        return f"<{type(self).__name__} {self.verdict}: {why}>"


class RunResult(_Assertable, checked.RunResult):
    """What `run` or `check_output` found. Its fields are those of the JSON result."""


class Comparison(_Assertable, compared.Comparison):
    """What `compare` found. Its fields are those of the JSON result."""
