"""All that a model was given for one reply, and nothing that it was not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

from backslide.core.jsontext import dump_json
from backslide.core.messages import files_of
from backslide.core.types import Case, Reply, ToolCall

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
