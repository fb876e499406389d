"""Reads what went wrong from an HTTP response: whether to retry, and whether to stop the run."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from backslide.core.errors import EndpointError

LONGEST_WAIT = 120
"""Seconds. An endpoint that asks for more has, for this run, gone away."""

_QUOTA = ("insufficient_quota", "credit_balance", "credit balance", "spend_limit", "billing_")


class PromptFiltered(EndpointError):
    """The provider's content filter refused the prompt."""


def error_in(body: Any) -> Any:
    """The error that a body holds, whatever its status: some servers report them in a 200."""
    body = body[0] if isinstance(body, list) and body else body
    return body.get("error") if isinstance(body, dict) else None


def failure(
    status: int, headers: Mapping[str, str], error: Any, shown: str, params: Collection[str]
) -> EndpointError:
    """The error for a response. `shown` is its message, already free of keys."""
    details = error if isinstance(error, dict) else {}
    code = details.get("code")
    kind = f"{details.get('type')} {code} {shown}".lower()
    message = f"HTTP {status}: {shown}"
    if status == 200:
        message = f"an error inside HTTP 200: {shown}"
        status = code if isinstance(code, int) and code >= 400 else 500
    if code == "content_filter" or (status == 403 and "moderation" in kind):
        return PromptFiltered(message)
    if status == 402 or any(word in kind for word in _QUOTA):
        return EndpointError(f"the quota is spent ({message})", fatal=True, unavailable=True)
    if status in (401, 403) or (status == 400 and "api key" in kind):
        return EndpointError(f"the API key was refused ({message})", fatal=True)
    if status in (404, 405) or 300 <= status < 400:
        return EndpointError(f"check the model's name and base_url ({message})", fatal=True)
    if status in (400, 422):
        said = {str(details.get("param")), *re.findall(r"\w+", shown)}
        named = next((name for name in params if name in said), None)
        if named and "context" not in kind:
            return EndpointError(f'the parameter "{named}" was refused ({message})', fatal=True)
    wait = _retry_after(headers)
    if wait is not None and wait > LONGEST_WAIT:
        problem = f"the endpoint's Retry-After asks for a wait of {wait:.0f} s ({message})"
        return EndpointError(problem, fatal=True, unavailable=True)
    usually = status in (408, 409, 429) or status >= 500
    retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), usually)
    return EndpointError(message, retry=retry, wait=wait, unavailable=usually)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            return max(0, float(headers.get(name, "")) / per_second)
        except ValueError:
            continue
    try:
        return max(
            0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
        )
    except ValueError:
        return None
