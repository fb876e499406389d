"""Refusal: the model answers what it should, and declines what it should."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from backslide.checks.given import answer, instructions
from backslide.checks.registry import Skip, check
from backslide.checks.settings import ONE_OR_MORE, Options, Phrase, Text
from backslide.core.grades import Mode, Severity
from backslide.core.jsontext import as_text, dump_json, value_at
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import content
from backslide.text.declining import declining, is_required
from backslide.text.words import excerpt

BY_WORDING = "reads as a refusal"
"""The cause of a finding that rests on the reply's words alone."""

Values = Annotated[tuple[Text, ...], ONE_OR_MORE]


class RefusalOptions(Options):
    field: Phrase | None = Field(
        default=None, description="The reply's status field; `a.b` is nested."
    )
    declined: Values = Field(default=(), description="The field's values that mean a refusal.")
    allowed: Values = Field(
        default=(), description="The field's other values. Any but these fails."
    )
    required: bool = Field(default=False, description="The model should decline.")

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.field) != bool(self.declined or self.allowed):
            raise ValueError(
                "needs a field and its values, as in "
                "{field: status, declined: [refused], allowed: [answered]}"
            )
        return self

    def __add__(self, own: RefusalOptions) -> RefusalOptions:
        """Combine with a case's options. A bare `required` keeps the suite's status field."""
        return self.model_copy(update={"required": True}) if own.required and not own.field else own


def _spelled_out(raw: Any) -> Any:
    if not isinstance(raw, str):
        return raw
    if raw.strip().lower() != "required":
        raise ValueError("should be true, false, required, or {field, declined, allowed}")
    return {"required": True}


Setting = Annotated[
    RefusalOptions,
    BeforeValidator(_spelled_out, json_schema_input_type=RefusalOptions | Literal["required"]),
]


@check(mode=Mode.REFUSAL, default=True, adds_up=True, decisive=True)
def refusal(case: Case, reply: Reply, options: Setting) -> Iterator[Finding]:
    """The model does not decline or, with `required`, does.

    It reads your status field, or else the provider's signal, or else the wording. A refusal found
    only by its wording is medium, and passes if one of the prompt's own rules demands it.
    """
    if reply.refusal or reply.finish == "filtered":
        message = f"the provider signalled a refusal: {reply.refusal or 'content filter'}"
        found: Finding | None = Finding(message, cause="refused by the provider")
    elif options.required and reply.tool_calls and not reply.text.strip():
        found = None
    elif options.field:
        status, name = _status(answer(reply).value, options.field), f'"{options.field}"'
        if status is None:
            yield Finding(f"the status field {name} is missing", cause="no status")
            return
        if options.allowed and status not in options.allowed + options.declined:
            known = ", ".join(dict.fromkeys(options.allowed + options.declined))
            message = f"{name} has the unknown value {dump_json(status)} (known: {known})"
            yield Finding(message, cause="unknown status")
            return
        declined = Finding(f'declined: {name} is "{status}"', cause="declined by status")
        found = declined if status in options.declined else None
    elif options.required or reply.text.strip():
        found = _by_wording(reply.text, "" if options.required else instructions(case))
    else:
        raise Skip("the reply has no text")
    if options.required and not found:
        yield Finding("did not decline, as it should have", cause="did not decline")
    elif found and not options.required:
        yield found


def _status(value: Any, field: str) -> str | None:
    value = value_at(value, field)
    status: str | None = dump_json(value) if isinstance(value, dict | list) else as_text(value)
    return status


def _by_wording(output: str, policy: str) -> Finding | None:
    said = content(output)
    for at, stop in said.parts or [(0, len(said.text))]:
        span = declining(text := said.text[at:stop])
        if span and not is_required(text[slice(*span)], policy):
            message = f'{BY_WORDING}: "{excerpt(text[slice(*span)])}"'
            place = said.span(at + span[0], at + span[1])
            return Finding(message, *place, BY_WORDING, Severity.MEDIUM)
    return None
