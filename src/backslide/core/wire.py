"""What live and recorded replies share: errors, endings, and reasoning mixed into their text."""

from __future__ import annotations

import re
import sys
from dataclasses import replace
from functools import lru_cache
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.jsontext import first_of
from backslide.core.names import snake_case
from backslide.core.types import CallUsage, Finish, Reply, ToolCall

BROKEN_CALL = "(a broken call)"
"""The name of a call that the provider could not read. No tool has it, so the call fails."""
REASON_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")

_BROKEN_CALLS = ("malformed_function_call", "malformed_tool_use")
_SERVER_FAULTS = ("error", "failed", "abort", "insufficient_system_resource", "server_timeout")
_CALLED = ("tool_calls", "tool_use", "function_call")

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

_INPUT = ("prompt_tokens", "input_tokens", "prompt_token_count", "prompt_eval_count")
_OUTPUT = ("completion_tokens", "output_tokens", "candidates_token_count", "eval_count")
_THOUGHT = ("reasoning_tokens", "thinking_tokens", "thoughts_token_count")
_CACHED = ("cached_tokens", "prompt_cache_hit_tokens", "cached_content_token_count")
_CACHE_USE = ("cache_read_input_tokens", "cache_write_input_tokens", "cache_creation_input_tokens")
"""Anthropic and Bedrock count these beside the input tokens, where others count them within."""
_snake = lru_cache(maxsize=256)(snake_case)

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


def finish_of(reason: str | None) -> Finish:
    """Any vendor's finish or stop reason, as ours. Many logs and servers give none at all."""
    if reason is None or reason == "":
        return "stop"
    # Gemini adds a detail after a colon, and some libraries write the name of their enum first.
    word = str(reason).partition(":")[0].strip().lower().removeprefix("finishreason.")
    return _FINISHES.get(word.replace("-", "_"), "unknown")


def ended(reply: Reply, reason: Any) -> Reply:
    """The reply with its finish. Raises an EndpointError unless the reason is a known one."""
    word = str(reason).lower().replace("-", "_")
    if word.endswith(_BROKEN_CALLS):
        return replace(reply, tool_calls=(*reply.tool_calls, ToolCall(BROKEN_CALL, str(reason))))
    if word in _CALLED and not reply.tool_calls:
        raise ValueError("it ended for a tool call, and holds none")
    if (finish := finish_of(reason)) == "unknown":
        problem = f'the reply ended with "{str(reason)[:60]}", which is not a clean stop'
        # Asking again for any other reason would hide how often the model fails.
        raise EndpointError(problem, retry=word in _SERVER_FAULTS)
    if finish == "stop":
        return reply
    refusal = reply.refusal or (str(reason) if finish == "filtered" else None)
    return replace(reply, finish=finish, refusal=refusal)


def count(usage: Any, *path: str) -> int:
    """A count of tokens. One that is missing or makes no sense is 0."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return max(0, int(usage)) if isinstance(usage, int | float) else 0


def read_usage(
    body: Any, form: str = "", searches: int = 0, *, reasoned: bool = False
) -> tuple[CallUsage, int | None]:
    """What a call used, and the tokens of its answer alone if they can be told from reasoning."""
    usage = first_of(body, "usage", "usageMetadata", "usage_metadata")
    usage = usage if isinstance(usage, dict) else {}
    details = (usage[key] for key in usage if key.endswith("_details") and usage[key])
    holders = (body,) if form == "ollama" else (*details, usage)
    counts = {_snake(key): one[key] for one in holders if isinstance(one, dict) for key in one}

    def tokens(*names: str) -> int:
        for name in names:
            if name in counts and (found := count(counts, name)):
                return found
        return 0

    sent, cached = tokens(*_INPUT), tokens(*_CACHED)
    if form in ("messages", "converse"):
        sent, cached = sent + sum(map(tokens, _CACHE_USE)), tokens(_CACHE_USE[0])
    written, thought = tokens(*_OUTPUT), tokens(*_THOUGHT)
    billed, answer = written, 0 if reasoned and not thought else written - thought
    # xAI and Gemini leave reasoning out of the output tokens.
    if form == "chat" and sent and (rest := tokens("total_tokens") - sent) > written:
        billed, answer = rest, written
    elif form == "gemini" or thought > written:
        billed, answer = written + thought, written
    tier = first_of(body, "service_tier", "serviceTier") or counts.get("service_tier") or ""
    used = CallUsage(
        model=sys.intern(str(first_of(body, "model", "modelVersion") or "")),
        input_tokens=sent or None,
        output_tokens=billed or None,
        cached_tokens=cached,
        web_searches=searches,
        tier=str(tier.get("type") if isinstance(tier, dict) else tier).lower(),
        cost=_stated_cost(usage),
        format=form,
        raw=usage,
    )
    return used, answer or None


def _stated_cost(usage: Any) -> float | None:
    """Dollars, as OpenRouter states them. With the user's own key, it bills only its fee."""
    match usage:
        case {"cost": int(cost) | float(cost)} if cost >= 0 and not usage.get("is_byok"):
            return float(cost)
    return None


def error_in(body: Any) -> Any:
    """The error that a body holds, whatever its status: some servers report them in a 200."""
    match body[0] if isinstance(body, list) and body else body:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]}:
            return error
    return None


def message_of(error: Any) -> str:
    match error:
        case {"message": message, "metadata": {"raw": raw}} if raw:
            return f"{message}: {raw}"  # OpenRouter passes on its provider's words.
        case {"message": message} if message:
            return str(message)
    return error if isinstance(error, str) else ""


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
