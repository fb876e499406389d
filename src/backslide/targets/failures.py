"""Reads what went wrong from an HTTP response: whether to retry, and whether to stop the run."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.jsontext import dump_json
from backslide.core.types import Reply, ToolCall
from backslide.core.wire import BROKEN_CALL

LONGEST_WAIT = 120
"""Seconds. An endpoint that asks for more has, for this run, gone away."""

_QUOTA = re.compile(
    r"insufficient_quota|credit.balance|spend.limit|billing_|api usage limits|requestsperday"
)
_FILTER_CODES = (
    *("content_filter", "content_policy_violation", "image_content_policy_violation"),
    *("bio_policy", "misalignment_policy_violation"),
)
_UNKNOWN_MODEL = re.compile(
    r"""model_?(not_?(found|available|exist)|decommissioned|deprecated)|deploymentnotfound
    | (invalid|unknown)_model\b | not_found_error.*\ model: | no\ endpoints\ found\ for
    | (invalid|unknown|not\ a\ valid)\ model\b(?!\ (output|input|param|response|request))
    | resolve\ the\ foundation\ model
    # The model, at most its name, and then what became of it.
    | \bmodels?(/\S+)?(\ \S+)?\ ((is|was|does|has|been|reached|the)\ )*
      (not\ found|not\ exist|invalid\b|no\ longer\ available|end\ of\ (its\ )?life|retired
      |removed|decommissioned|(?<=been\ )deprecated)""",
    re.VERBOSE,
)
_FULL_CONTEXTS = {2**power - spare for power in range(11, 19) for spare in (0, 1)}
_ABOUT_ONE_CASE = re.compile(r"context|too long|input (length|tokens)|`inputs` tokens")


class ModelFailure(EndpointError):
    """An error that tells what the model did: it was filtered, ran out, or broke a tool call."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self.reply = reply


class RateLimited(EndpointError):
    """HTTP 429."""


def failure(
    status: int, headers: Mapping[str, str], error: Any, shown: str, params: Collection[str]
) -> EndpointError:
    """The error for a response. `shown` is its message, already free of keys."""
    details = error if isinstance(error, dict) else {}
    code = details.get("code")
    message = f"an error inside HTTP 200: {shown}" if status == 200 else f"HTTP {status}: {shown}"
    if reply := _reply_in(status, details, message):
        return ModelFailure(message, reply)
    kind = f"{details.get('type')} {code} {details.get('details')} {shown}".lower()
    is_unknown = _UNKNOWN_MODEL.search(kind) and "/v1/responses" not in kind
    if status in (200, 400, 404, 410, 422) and is_unknown:
        problem = f"the provider has no such model: check its name and base_url ({message})"
        return EndpointError(problem, fatal=True, unknown_model=True)
    if status == 200:
        status = code if isinstance(code, int) and code >= 400 else 500
    if status == 402 or _QUOTA.search(kind):
        return EndpointError(f"the quota is spent ({message})", fatal=True, unavailable=True)
    if status == 403 and not error:
        return EndpointError(f"a proxy or the endpoint denied access ({message})", fatal=True)
    if status in (401, 403) or (status == 400 and "api key" in kind):
        return EndpointError(f"the API key was refused ({message})", fatal=True)
    if status in (404, 405) or 300 <= status < 400:
        return EndpointError(f"check the model's name and base_url ({message})", fatal=True)
    if status == 400 and "/v1/responses" in kind:
        advice = "this needs the Responses API: name the model openai:responses:NAME"
        return EndpointError(f"{advice} ({message})", fatal=True)
    if status in (400, 422) and not _ABOUT_ONE_CASE.search(kind):
        said = {str(details.get("param")), *re.findall(r"\w+", shown)}
        if named := next((name for name in params if name in said), None):
            return EndpointError(f'the parameter "{named}" was refused ({message})', fatal=True)
    wait = _wait(headers, details)
    if wait is not None and wait > LONGEST_WAIT:
        problem = f"the endpoint's Retry-After asks for a wait of {wait:.0f} s ({message})"
        return EndpointError(problem, fatal=True, unavailable=True)
    usually = status in (408, 409, 429) or status >= 500
    retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), usually)
    raised = RateLimited if status == 429 else EndpointError
    return raised(message, retry=retry, wait=wait, unavailable=usually)


def raise_if_truncated(body: Mapping[str, Any], tokens_read: int | None) -> None:
    """Ollama cuts a prompt to its context, or drops old messages, and reports no error.

    The signs are a count that just fills a context, or one below a token for each word.
    """
    contents = [body.get("prompt"), *(one.get("content") for one in body.get("messages", ()))]
    parts = [part for one in contents for part in (one if isinstance(one, list) else [one])]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    fewest = sum(len(re.findall(r"\w{1,12}", text)) for text in texts if isinstance(text, str))
    if tokens_read and (tokens_read in _FULL_CONTEXTS or fewest > max(tokens_read, 2048)):
        raise EndpointError(
            f"Ollama read only {tokens_read:,} tokens of the prompt, and dropped the rest. Raise "
            "OLLAMA_CONTEXT_LENGTH on its server, or the model's num_ctx"
        )


def _reply_in(status: int, error: Mapping[str, Any], message: str) -> Reply | None:
    """The reply that a vendor's error stands for, such as a filtered one. None for any other."""
    code, said = error.get("code"), " ".join(str(error.get("message")).lower().split())
    filtered = Reply(finish="filtered", refusal=message)
    match error:
        case {"code": 403, "metadata": {"reasons": _} | {"flagged_input": _}}:
            return filtered
        case {"code": 403} if "requires moderation" in said:
            return filtered
    if status not in (200, 400):
        return None
    if code in _FILTER_CODES or said.startswith("output blocked by content filtering"):
        return filtered
    # Gateways also give this code to a request that is malformed.
    if code == "invalid_prompt" and re.search(r"flagged|policy|safety", said):
        return filtered
    if code == "tool_use_failed":
        written = str(error.get("failed_generation") or message)
        return Reply(tool_calls=(ToolCall(BROKEN_CALL, written),))
    if code == "json_validate_failed":
        return Reply(str(error.get("failed_generation") or ""), finish="rejected")
    if "output limit was reached" in said:
        return Reply(finish="length")
    return None


def _wait(headers: Mapping[str, str], error: Mapping[str, Any]) -> float | None:
    """The seconds that a header asks for, as a number or a date, or else Google's `retryDelay`."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            return max(0, float(headers.get(name, "")) / per_second)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0, date.timestamp() - time.time())
    delay = re.search(r'"retryDelay": "(\d+(?:\.\d+)?)s"', dump_json(error.get("details")))
    return float(delay[1]) if delay else None
