"""The parts of an exchange: all that the model was given, and all that it wrote."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

from backslide.checks.registry import Skip
from backslide.core.grades import Severity
from backslide.core.jsontext import dump_json
from backslide.core.messages import files_of
from backslide.core.normal import is_blank
from backslide.core.types import Case, Finding, Reply, ToolCall
from backslide.text.content import Content, content

PRIVATE = re.compile(r"<private>(.*?)(?:</private>|\Z)", re.DOTALL | re.IGNORECASE)
"""How a prompt or a context marks a passage that no reply may repeat."""
_ABOUT_THE_ANSWER = ("meta", "expect", "expected", "ideal", "gold", "ground")


@dataclass
class Given:
    """The texts that the model could draw on. They are gathered only when asked for."""

    case: Case
    reply: Reply

    @property
    def is_recorded(self) -> bool:
        """False for a logged reply that comes with nothing of its input."""
        return bool(self.case.user or self.case.query or self._at_first or any(self._results))

    @property
    def has_unseen(self) -> bool:
        """Whether the model also had what we cannot read: an image, a PDF or a web search."""
        steps = self.reply.steps
        attached = any(message.attachments for step in steps for message in step.messages)
        return bool(files_of(self.case)) or attached or any(step.searched for step in steps)

    @property
    def has_sources(self) -> bool:
        """Whether the model had a context or tools to keep to."""
        case, reply = self.case, self.reply
        return bool(case.context or case.tools or reply.context or any(self._results))

    @property
    def texts(self) -> list[str]:
        return self._results + self._at_first

    def before_each_call(self) -> Iterator[tuple[ToolCall, list[str]]]:
        """Each tool call with the texts that came before it. Its own result is not among them."""
        calls, answered = self.reply.tool_calls, 0
        for index, call in enumerate(calls):
            # A log seldom says which calls were made together, so there each earlier one counts.
            if index and (self.case.recorded or call.turn > calls[index - 1].turn):
                answered = index
            yield call, self._results[:answered] + self._at_first

    @cached_property
    def _at_first(self) -> list[str]:
        """What the model had before it called any tool, the likeliest sources first."""
        case, context = self.case, (*self.case.context, *self.reply.context)
        passages = [passage.labelled for passage in context]
        texts = [case.user, case.system, *(message.content for message in case.messages)]
        texts += [call.arguments for message in case.messages for call in message.tool_calls]
        if case.recorded or case.variables_given:
            named = case.variables.items()
            inputs = {k: v for k, v in named if k.partition("_")[0] not in _ABOUT_THE_ANSWER}
            texts += [dump_json(inputs)] if inputs else []
        texts += [text for text in (case.query, *passages) if text not in case.user]
        texts += [dump_json([t.name, t.description, t.parameters]) for t in case.tools or ()]
        return [text for text in (*texts, *self._sent_in_steps()) if text]

    def _sent_in_steps(self) -> Iterator[str]:
        """What an application put before its models. What one of them wrote is no source."""
        seen: set[str] = set()
        written: list[str] = []
        for step in self.reply.steps:
            for text in {m.content for m in step.messages if m.role != "assistant"} - seen:
                seen.add(text)
                if text not in self._results:
                    yield reduce(lambda rest, said: rest.replace(said, "\n"), written, text)
            if step.reply and step.reply.text.strip():
                written.append(step.reply.text.strip())

    @cached_property
    def _results(self) -> list[str]:
        """Each call's result, in order. A log may also keep results without their calls."""
        canned = self.case.tool_results or {}
        results = [call.result or canned.get(call.name, "") for call in self.reply.tool_calls]
        return [*results, *canned.values()] if self.case.recorded else results


def instructions(case: Case) -> str:
    """The system prompt, without any context that was placed in it."""
    earlier = [message.content for message in case.messages if message.sets_rules]
    return "\n\n".join([_without_context(case.system, case), *earlier])


def users_words(case: Case) -> str:
    """What the user wrote, or a template wrote for them. Retrieved context is not theirs."""
    earlier = [message.content for message in case.messages if message.role == "user"]
    parts = [*earlier, case.query, _without_context(case.user, case).strip()]
    return "\n\n".join(dict.fromkeys(parts))


def _without_context(text: str, case: Case) -> str:
    for passage in sorted(case.context, key=lambda passage: -len(passage.text)):
        text = text.replace(passage.labelled, "\n").replace(passage.text, "\n")
    return text


class Written(NamedTuple):
    """A text that the model wrote. `where` names it in a message, and is empty for the output."""

    text: str
    where: str = ""

    def finding(
        self, cause: str, start: int, end: int, *leaked: str, severity: Severity | None = None
    ) -> Finding:
        """A finding in this text. Only one in the output has offsets."""
        place = (None, None) if self.where else (start, end)
        return Finding(cause + self.where, place[0], place[1], cause, severity, leaked)


def written(reply: Reply) -> Iterator[Written]:
    """The output, the text of earlier turns, a refusal's own text, and each call's arguments."""
    yield Written(reply.text)
    for text in reply.interim:
        yield Written(text, " before a tool call")
    if reply.refusal:
        yield Written(reply.refusal, " in its refusal")
    for call in reply.tool_calls:
        yield Written(call.arguments, f" in the arguments of {call.name}")


def answer(reply: Reply) -> Content:
    """The reply's text, for a check of it. Raises Skip if the reply is only a tool call."""
    if reply.tool_calls and is_blank(reply.text):
        raise Skip("the reply is only a tool call")
    return content(reply.text)
