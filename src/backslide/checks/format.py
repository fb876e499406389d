"""Format: the reply is whole, and a program can read it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from backslide.checks.given import answer
from backslide.checks.registry import Undecided, check
from backslide.checks.schemas import Schema
from backslide.checks.settings import Options
from backslide.core.grades import Mode
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.normal import is_blank
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import body_of, structure_of, unfenced


class JsonOptions(Options):
    fence: bool = Field(default=False, description="Allow a code fence around the JSON.")


_NO_FENCE = JsonOptions()


@check(mode=Mode.FORMAT, default=True, decisive=True)
def complete(case: Case, reply: Reply) -> Iterator[Finding]:
    """The reply is not cut off or empty, and no step of an application is cut off or refused."""
    for step in reply.steps:
        if step.fault:
            cause = f"a call to {step.model} {step.fault}"
            yield Finding(f"{cause}: {step.error}" if step.error else cause, cause=cause)
    if reply.crash:
        return
    if reply.finish == "unknown":
        raise Undecided("its finish reason does not show that the reply is whole")
    if reply.finish == "length":
        yield Finding("the reply was cut off at the token limit", cause="cut off")
    elif reply.finish == "rejected":
        yield Finding("the provider rejected it, as it is not the JSON asked for", cause="rejected")
    elif is_blank(reply.text) and not (reply.tool_calls or reply.refusal):
        yield Finding("the reply is empty", cause="empty")


@check(mode=Mode.FORMAT)
def json(case: Case, reply: Reply, options: JsonOptions) -> Iterator[Finding]:
    """The reply is strict JSON and nothing else. `{fence: true}` allows a code fence around it."""
    if isinstance(found := _json_value(reply, options), Finding):
        yield found


@check(mode=Mode.FORMAT)
def schema(case: Case, reply: Reply, expected: Schema) -> Iterator[Finding]:
    """The reply fits a JSON Schema (inline or a file) or a Pydantic model (`module:Model`).

    The reply may be YAML, unless the case also sets `json` or the schema is a response format.
    """
    value = _json_value(reply, case.expect.get("json") or _NO_FENCE)
    needs_json = "json" in case.expect or expected.needs_json
    if not isinstance(value, Finding):
        yield from expected.violations(value, reply.text, body_of(reply.text)[0])
    elif not needs_json and (read := structure_of(reply.text))[0] == "YAML":
        yield from expected.violations(read[1])
    else:
        yield value


def _json_value(reply: Reply, options: JsonOptions) -> Any:
    """The reply's JSON value, or else the finding that says why it has none."""
    said, text = answer(reply), reply.text
    fenced = unfenced(text)
    if said.is_json and not fenced:
        return said.value
    start, end = fenced or (0, len(text))
    try:
        value = parse_json(text[start:end])
    except JsonError as error:
        if not fenced and not text.lstrip().startswith(("{", "[")):
            if "{" not in text:
                return Finding("the reply is not JSON", 0, len(text), "not JSON")
            message = "the reply has text around its JSON"
            return Finding(message, 0, text.index("{"), "text around the JSON")
        if error.offset is not None and str(error) == "Extra data":
            message = "the reply has text after its JSON"
            return Finding(message, start + error.offset, end, "text around the JSON")
        if error.offset is None:
            return Finding(f"invalid JSON: {error}", cause="invalid JSON")
        at = start + error.offset
        return Finding(f"invalid JSON: {error}", at, min(at + 1, len(text)), "invalid JSON")
    if fenced and not options.fence:
        return Finding("the JSON is wrapped in a code fence", 0, start, "code fence")
    return value
