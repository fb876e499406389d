"""A log's JSON values as exchanges: cases with a time and an identity."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from backslide.cases.records import case_from
from backslide.checks.settings import as_list
from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.messages import UNSEEN
from backslide.core.types import Case, Reply
from backslide.monitor.logs import Bad
from backslide.monitor.records import as_cases, has_failed, is_redacted, mapped
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.spans import OTHER_SPAN, Span, spans_in
from backslide.monitor.times import BadTime, at_microseconds, instant, week_or_none
from backslide.suite.load import Suite
from backslide.suite.recorded import as_recorded
from backslide.text.words import excerpt

_OTHER_OBSERVATIONS = (
    *("SPAN", "EVENT", "AGENT", "TOOL", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)
_ROTATION = re.compile(r"((?:^|[-_ ])[0-9][-_T0-9]*)?(\..*)?$")


@dataclass(frozen=True, slots=True)
class Exchange:
    record: dict[str, Any]
    """In our own field names."""
    case: Case
    reply: Reply
    when: datetime
    zoneless: bool
    identity: int
    """Equal for one id at one time with one text; without an id, for equal records."""
    whole: int
    """Of the record as logged, so that a change of mapping does not make it a new exchange."""
    failed: bool = False
    """The log marks the call as failed, though it has a reply."""
    alternatives: tuple[Exchange, ...] = ()
    """The same exchange with each further reply that the one call gave."""
    trace: str = ""
    of_agent: bool = False


class Exchanges:
    """Makes the exchanges of one log."""

    def __init__(self, suite: Suite, log: str, *, need_times: bool = True) -> None:
        self._suite, self._need_times = suite, need_times
        self._scope = replace(suite.scope, strict=False)
        self._fields = suite.settings.section(MonitorSettings).fields
        # A log keeps its category when it is rotated: chat-2026-10-01.jsonl.gz is `chat`.
        self._category = _ROTATION.sub("", log.rpartition("/")[2], count=1) or "production"

    def within(self, value: Any) -> Iterator[Exchange | Bad]:
        if isinstance(value, dict) and value.keys() <= {"data", "meta"}:
            value = value.get("data", value)  # A page of Langfuse's API.
        for item in as_list(value):
            if isinstance(item, Bad):
                yield item
            elif not isinstance(item, dict):
                yield Bad("not an exchange")
            elif (spans := spans_in(item, self._fields)) is not None:
                yield from (one if isinstance(one, Bad) else self._of_span(one) for one in spans)
            elif _is_other_observation(item):
                yield OTHER_SPAN
            else:
                yield self._read(mapped(item, self._fields), item, has_failed(item))

    def _of_span(self, span: Span) -> Exchange | Bad:
        exchange = self._read(span.record, span.record, span.failed)
        if isinstance(exchange, Bad):
            return exchange
        if name := span.record["id"]:
            # Stores hold this hash, and a refusal's words have never been part of it.
            text = "" if exchange.reply.text == exchange.reply.refusal else exchange.reply.text
            exchange = replace(exchange, whole=_hash([name, text]))
        return replace(exchange, trace=span.trace, of_agent=span.of_agent)

    def _read(self, record: dict[str, Any], logged: Any, failed: bool) -> Exchange | Bad:
        try:
            read = [self._exchange(one, logged) for one in as_cases(record, self._scope.placed)]
        except ValueError as error:
            read = [Bad("a field that does not fit", str(error))]
        except (AttributeError, LookupError, TypeError):
            read = [Bad("a field that does not fit", "it is in no form that is known")]
        exchanges = [one for one in read if isinstance(one, Exchange)]
        said = [one for one in exchanges if one.reply.transcript]
        if failed and not said:
            read = [Bad("a call that failed")]
        if bad := next((one for one in read if isinstance(one, Bad)), None):
            return replace(bad, week=week_or_none(record.get("timestamp")) or week_or_none(logged))
        first, *others = said or exchanges
        others = [replace(one, identity=first.identity) for one in others]
        return replace(first, failed=failed, alternatives=tuple(others))

    def again(self, record: dict[str, Any], identity: int) -> Exchange:
        """An exchange that was made before, from its `record`."""
        exchange = self._exchange(record, None, identity)
        assert isinstance(exchange, Exchange)
        return exchange

    def _exchange(self, record: dict[str, Any], logged: Any, identity: int = 0) -> Exchange | Bad:
        try:
            case = case_from(record, Data(self._category, record, line=0), (), self._scope)
        except UsageError as error:
            return Bad("a field that does not fit", str(error).partition(": ")[2])
        if (reply := case.recorded) is None:
            return Bad('no "output": if the log has another name for it, map it with --field')
        if is_redacted(reply.text):
            return Bad("a reply that was redacted: have the logger keep the text of messages")
        try:
            when = instant(case.timestamp)
        except BadTime as error:
            if self._need_times:
                return Bad(str(error), excerpt(case.timestamp or "", 40))
            when = at_microseconds(0)
        asked = (case.query, case.system, *(one.content for one in case.messages))
        if any(map(is_redacted, (*asked, *(passage.text for passage in case.context)))):
            case = replace(case, attachments=(*case.attachments, UNSEEN))
        whole = _hash(logged)
        if not identity:
            calls = [(call.name, call.arguments) for call in reply.tool_calls]
            identity = _hash([case.id, case.query, reply.text, calls]) if case.named else whole
        if not case.named:
            case = replace(case, id=f"{self._category}-{short(identity)}")
        if not case.prompt_version and isinstance(commit := case.variables.get("commit"), str):
            case = replace(case, prompt_version=commit)
        case = as_recorded(case, self._suite)
        if zoneless := when.tzinfo is None:
            when = when.replace(tzinfo=UTC)
        return Exchange(record, case, reply, when, zoneless, identity, whole)


def _is_other_observation(record: dict[str, Any]) -> bool:
    """Langfuse lists a model's calls among the spans and events around them."""
    is_observation = "traceId" in record or "trace_id" in record
    return is_observation and record.get("type") in _OTHER_OBSERVATIONS


def _hash(value: Any) -> int:
    """64 bits are plenty, since only exchanges of the same microsecond are told apart by them.

    Stores hold these, so how they are made must never change.
    """
    hashed = hashlib.blake2b(_CANONICAL.encode(value).encode(), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)


def short(number: int) -> str:
    return f"{number % 16**12:012x}"


def lot(exchange: Exchange) -> int:
    """A number below 2**64 that is as good as random, and the same wherever it is worked out."""
    return _hash([exchange.when.isoformat(), exchange.identity]) % 2**64
