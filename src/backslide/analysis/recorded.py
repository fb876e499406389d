"""Checks recorded exchanges."""

from __future__ import annotations

from dataclasses import replace

from backslide.analysis.run import CaseResult, RunResult, Summary
from backslide.core.errors import UsageError
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.suite.load import Suite
from backslide.suite.requests import context_text


def as_recorded(case: Case, suite: Suite) -> Case:
    """The exchange as checks see it. Where it names no prompt or tools, the suite's stand in."""
    feature = suite.features.get(case.file, suite.shared)
    return replace(
        case,
        system=case.system or "\n\n".join(prompt.text for prompt in feature.system),
        user="\n\n".join(filter(None, [context_text(case), case.query])),
        tools=feature.tools if case.tools is None else case.tools,
    )


async def check_recorded(engine: Engine) -> RunResult:
    suite, summary = engine.suite, Summary(engine.suite)
    if bare := next((case for case in suite.cases if case.recorded is None), None):
        raise UsageError(
            f'{bare.where}: case "{bare.id}" has no "output" to check. To draw one from a model, '
            "use `backslide run`."
        )
    engine.prepare([], suite.cases)

    async def check(case: Case) -> CaseResult:
        assert case.recorded
        return summary.add(await engine.check(as_recorded(case, suite), case.recorded))

    result = summary.result("check", await engine.each("checking", suite.cases, check), live=False)
    return engine.redactor().everything(replace(result, calls=engine.caller.calls))
