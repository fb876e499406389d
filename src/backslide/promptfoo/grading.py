"""Grades a reply by a test's assertions. It is the service of the `promptfoo.*` checks."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from backslide.checks.registry import Scored, Undecided
from backslide.checks.settings import as_list
from backslide.core.jinja import TemplateError
from backslide.core.types import Finding, Reply
from backslide.meaning import EMBEDDER
from backslide.programs.workers import Code, NotRun, Thrown
from backslide.promptfoo import nunjucks
from backslide.promptfoo.assertions import Assertion, Assertions
from backslide.promptfoo.checks import KINDS
from backslide.promptfoo.column import Rendered
from backslide.promptfoo.config import Config
from backslide.promptfoo.judging import Grade, judged
from backslide.promptfoo.plain import PLAIN, Invalid, are_valid_calls, distance
from backslide.promptfoo.scripts import inline
from backslide.promptfoo.values import as_text, parse
from backslide.services.judge import JudgedDraw, ModelJudge
from backslide.services.services import Services
from backslide.targets.bodies import chat_call
from backslide.text.words import excerpt

_FINISHES = {"filtered": "content_filter"}
_SIMILAR, _MOST_EDITS = 0.75, 5


@dataclass(frozen=True, slots=True)
class Grader:
    services: Services
    config: Config
    """Today's, whose assertions and their code serve both sides."""
    draw: JudgedDraw

    def at(self, draw: JudgedDraw) -> Grader:
        return replace(self, draw=draw)

    async def grade(self, reply: Reply, graded: Assertions, rendered: Rendered) -> Scored:
        grading = _Grading(self, rendered, reply, graded)
        output = await grading.output()
        verdict, findings = await grading.all_of(graded.assertions, graded.threshold, output)
        return Scored(verdict.score, findings)

    async def close(self) -> None:
        self.config.scripts.close()


@dataclass(frozen=True, slots=True)
class _Grading:
    grader: Grader
    rendered: Rendered
    reply: Reply
    graded: Assertions

    async def output(self) -> Any:
        """What the assertions see: the reply after the provider's transform, then the test's."""
        rendered, key = self.rendered, (self.reply.said, self.graded.transform)
        if key not in rendered.outputs:
            providers = rendered.config.scripts.transform(rendered.provider.transform)
            output = await self._transformed(providers, self._untransformed(), rendered.config)
            rendered.outputs[key] = await self._transformed(self.graded.transform, output)
        return rendered.outputs[key]

    async def all_of(
        self, assertions: Sequence[Assertion], threshold: float | None, output: Any
    ) -> tuple[Grade, list[Finding]]:
        """Grade a set of assertions. With a threshold, only their weighted mean score counts."""
        verdicts = [await self._verdict(one, output) for one in assertions]
        pairs = list(zip(assertions, verdicts, strict=True))
        weights = sum(one.weight for one in assertions)
        score = sum(one.weight * verdict.score for one, verdict in pairs) / (weights or 1)
        failed = [self._finding(one, v.reason) for one, v in pairs if one.weight and not v.passed]
        reasons = "; ".join(finding.message for finding in failed)
        if threshold is not None:
            reasons = f"its score is {score:.2f}, under {threshold:g}: {reasons}"
            too_low = Finding(reasons, cause=f"its score is under {threshold:g}")
            failed = [] if round(score, 9) >= threshold else [too_low]
        return Grade(not failed, score, reasons), failed

    async def _verdict(self, one: Assertion, output: Any) -> Grade:
        output = await self._transformed(one.transform, output)
        try:
            verdict = await self._unnegated(one, output)
        except (Invalid, Thrown) as error:
            return Grade(False, 0, str(error))
        except (Undecided, NotRun, TemplateError) as error:
            raise Undecided(f"{one.kind}: {error}") from None
        if not one.negated:
            return verdict
        return Grade(not verdict.passed, max(0, 1 - verdict.score), verdict.reason)

    async def _unnegated(self, one: Assertion, output: Any) -> Grade:
        kind, text, value = one.kind, as_text(output), self._value(one, self.grader.config.env)
        if kind == "assert-set":
            return (await self.all_of(one.inner, one.threshold, output))[0]
        if kind in ("javascript", "python"):
            code = one.code or inline("python" if kind == "python" else "javascript", str(value))
            return _of_code(await self._run(code, output, one), one.threshold, code)
        if one.code:
            value = await self._run(one.code, output, one)
        if one.unicode_form and kind in ("equals", "contains") and isinstance(value, str):
            text, value = (unicodedata.normalize(one.unicode_form, part) for part in (text, value))
        if kind == "is-refusal" and self._reports_refusal(one):
            return _whether(True, "the provider reports a refusal")
        if kind in PLAIN:
            return _whether(PLAIN[kind](text, value))
        if KINDS[kind] == "promptfoo.tools":
            return _whether(are_valid_calls(output, self.rendered.provider.config))
        if one.judge:
            variables = dict(self.rendered.variables)
            if one.context_transform:
                variables["context"] = await self._transformed(one.context_transform, output)
            judge = ModelJudge(self.grader.services.caller, one.judge.spec, self.grader.draw)
            return await judged(judge, one, value, output, self.rendered.prompt, variables)
        return await self._measured(one, text, value)

    async def _measured(self, one: Assertion, text: str, value: Any) -> Grade:
        reply, limit = self.reply, one.threshold
        if one.kind == "finish-reason":
            finish = str(self._response().get("finishReason") or "not given")
            return _whether(finish.lower() == str(value).lower(), f"it is {finish}")
        if one.kind == "levenshtein":
            edits, most = distance(text, as_text(value)), _MOST_EDITS if limit is None else limit
            return _whether(edits <= most, f"{edits} edits apart")
        if one.kind == "similar":
            similarity = self.grader.services.get(EMBEDDER).similarity
            best = max([await similarity(as_text(other), text) for other in as_list(value)])
            least = _SIMILAR if limit is None else limit
            return Grade(best >= least, best, f"it is {best:.2f}")
        if limit is None:
            raise Undecided("it needs a threshold")
        amount = reply.cost if one.kind == "cost" else (reply.seconds or 0) * 1000
        if amount is None:
            raise Undecided("this model's price is not known")
        return _whether(amount <= limit, f"it is {amount:.4g}, over {limit:g}")

    def _value(self, one: Assertion, env: Mapping[str, str]) -> Any:
        fill = partial(nunjucks.render, variables={"env": env, **self.rendered.variables})
        if isinstance(one.value, list):
            return [fill(item) if isinstance(item, str) else item for item in one.value]
        return fill(one.value) if isinstance(one.value, str) else one.value

    def _untransformed(self) -> Any:
        reply, config = self.reply, self.rendered.provider.config
        asked = config.get("response_format") or config.get("output_format")
        if reply.tool_calls and self.rendered.provider.spec.provider == "anthropic":
            blocks = (
                {"type": "tool_use", "id": c.id, "name": c.name, "input": parse(c.arguments)}
                for c in reply.tool_calls
            )
            return "\n\n".join(filter(None, [reply.text, *map(as_text, blocks)]))
        if reply.tool_calls:
            calls = [chat_call(call) for call in reply.tool_calls]
            return {"content": reply.text, "tool_calls": calls} if reply.text else calls
        by_schema = isinstance(asked, dict) and asked.get("type") == "json_schema"
        if reply.extra.get("structured") or by_schema:
            with suppress(ValueError):
                return parse(reply.text)
        return reply.text or reply.refusal or ""

    def _response(self) -> dict[str, Any]:
        """promptfoo's `providerResponse` without the output. An application returns its own."""
        reply = self.reply
        usage = {"prompt": reply.input_tokens, "completion": reply.billed_output_tokens}
        usage["total"] = sum(filter(None, usage.values()))
        known: dict[str, Any] = {"tokenUsage": usage, "cost": reply.cost, "metadata": {}}
        if self.rendered.provider.spec.is_application:
            return known | dict(parse(reply.extra.get("response", "{}")))
        finish = "tool_calls" if reply.tool_calls else _FINISHES.get(reply.finish, reply.finish)
        refused = bool(reply.refusal) or reply.finish == "filtered"
        return known | {"finishReason": finish, "isRefusal": refused}

    def _reports_refusal(self, one: Assertion) -> bool:
        """Whether the provider set `isRefusal`. That is ignored once the output is transformed."""
        transformed = one.transform or self.graded.transform or self.rendered.provider.transform
        return not transformed and self._response().get("isRefusal") is True

    def _context(self, one: Assertion | None = None) -> dict[str, Any]:
        rendered, response = self.rendered, self._response()
        return {
            "vars": rendered.variables,
            "prompt": rendered.prompt,
            "test": {**self.graded.test, "vars": rendered.variables},
            "config": one.config if one else {},
            "provider": rendered.provider.about,
            "providerResponse": {**response, "output": self._untransformed()},
            "metadata": response["metadata"],
        }

    async def _run(self, code: Code, output: Any, one: Assertion) -> Any:
        arguments = {"output": output, "context": self._context(one)}
        return await self.grader.config.scripts.run(code, arguments)

    async def _transformed(self, code: Code | None, output: Any, side: Config | None = None) -> Any:
        if code is None:
            return output
        try:
            arguments = {"output": output, "context": self._context()}
            made = await (side or self.grader.config).scripts.run(code, arguments)
        except (Thrown, NotRun) as error:
            raise Undecided(f"the transform {excerpt(str(code))} failed: {error}") from None
        if made is None:
            raise Undecided(f"the transform {excerpt(str(code))} returned nothing")
        return made

    def _finding(self, one: Assertion, reason: str) -> Finding:
        """Its cause is the assertion as written, by which it is clustered and accepted."""
        cause = message = f"fails not-{one.kind}" if one.negated else f"fails {one.kind}"
        if one.value is not None:
            written = as_text(one.value)
            # What comes from the environment may be a secret.
            filled = written if one.code or "env." in written else as_text(self._value(one, {}))
            cause, message = (f"{cause}: {excerpt(text, 120)}" for text in (written, filled))
        return Finding(f"{message} ({reason})" if reason else message, cause=cause)


def _whether(passed: bool, reason: str = "") -> Grade:
    return Grade(passed, float(passed), reason)


def _of_code(value: Any, threshold: float | None, code: Code) -> Grade:
    """The verdict in what an assertion's code returned. Raises Invalid if there is none."""
    is_python = code.language == "python"
    if is_python and isinstance(value, str):
        with suppress(ValueError):
            value = parse(value if value.startswith("{") else value.lower())
    if isinstance(value, bool):
        return _whether(value)
    if isinstance(value, int | float):
        is_enough = value > 0 if threshold is None else value >= threshold
        return Grade(is_enough, value, f"it gave {value:g}")
    said = value if isinstance(value, dict) else {}
    passed = said.get("pass", said.get("pass_") if is_python else None)
    if not (isinstance(passed, bool) and isinstance(said.get("score"), int | float)):
        gave = excerpt(as_text(value))
        raise Invalid(f"it gave {gave}, not a boolean, a number or {{pass, score}}")
    too_low = is_python and threshold is not None and value["score"] < threshold
    return Grade(passed and not too_low, value["score"], str(value.get("reason") or ""))


def create(services: Services) -> Grader:
    suite = services.suite
    settings = [
        one for case in suite.cases for one in case.expect.values() if isinstance(one, Assertions)
    ]
    waiting = [assertion for one in settings for assertion in one.assertions]
    for one in waiting:
        waiting += one.inner
        services.caller.pricing |= one.kind == "cost"
        if one.judge:
            services.caller.client(one.judge.spec).prepare()
    return Grader(services, settings[0].config, JudgedDraw())
