"""What live and recorded replies share: why they ended, and reasoning mixed into their text."""

from __future__ import annotations

import re

from backslide.core.types import Finish

_REASONS: dict[Finish, str] = {
    "stop": """
        stop end_turn stop_sequence eos eos_token end complete completed done finished
        tool_calls tool_call tool_use function_call""",
    "length": """
        length max_tokens max_output_tokens model_length model_context_window_exceeded""",
    "filtered": """
        content_filter content_filtered refusal guardrail_intervened sensitive
        safety recitation blocklist prohibited_content spii image_safety""",
}
_FINISHES = {reason: finish for finish, text in _REASONS.items() for reason in text.split()}

_THINK = {"<think>": "</think>", "<thinking>": "</thinking>"}
_OTHER_MARKS = {
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_MARKS = _THINK | _OTHER_MARKS
_OPENING = re.compile(rf"\s*({'|'.join(map(re.escape, _MARKS))})")
_LONE_CLOSING = re.compile(r"</think>(?=[ \t]*\r?\n)|(?<![`'\" ])</think>(?![`'\"])")


class UnknownFinish(ValueError):
    """A reply ended for a reason that does not show it to be whole, cut off or filtered."""


def finish_of(reason: str | None) -> Finish:
    """Any vendor's finish or stop reason, as ours. Many logs and servers give none at all."""
    if reason is None or reason == "":
        return "stop"
    # Gemini adds a detail after a colon, and some libraries write the name of their enum first.
    word = str(reason).partition(":")[0].strip().lower().removeprefix("finishreason.")
    if finish := _FINISHES.get(word.replace("-", "_")):
        return finish
    raise UnknownFinish(f'the reply ended with "{str(reason)[:60]}", which is not a clean stop')


def without_reasoning(text: str, *, keep_offsets: bool = False, prompt: str = "") -> str:
    """Text without its leading reasoning, or with spaces in its place to keep offsets."""
    if not (end := _end_of_reasoning(text, prompt)):
        return text
    answer = text[end:].lstrip()
    return answer.rjust(len(text)) if keep_offsets else answer


def _end_of_reasoning(text: str, prompt: str) -> int:
    if opening := _OPENING.match(text):
        mark = opening[1]
        if mark in _OTHER_MARKS and mark in prompt:
            return 0  # The prompt asks for this section, so it is part of the answer.
        closing = text.find(_MARKS[mark])
        return len(text) if closing < 0 else closing + len(_MARKS[mark])
    # Some chat templates write the opening tag themselves, and the model only closes it.
    if "</think>" in text and (lone := _LONE_CLOSING.search(text)):
        before = text[: lone.start()]
        quoted = "<think>" in before or before.lstrip().startswith("{") or before.count("```") % 2
        return 0 if quoted else lone.end()
    return 0
