"""A log's JSON values as exchanges: cases with a time and an identity."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC
from typing import Any, NamedTuple

from backslide.cases.records import case_from
from backslide.checks.settings import as_list
from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.messages import UNSEEN
from backslide.core.types import Case, Reply
from backslide.monitor.logs import Unscored
from backslide.monitor.records import Logged, as_cases, call_of, is_redacted
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.spans import spans_in
from backslide.monitor.times import BadTime, at_microseconds, instant, microseconds, week_or_none
from backslide.suite.load import Suite
from backslide.suite.recorded import as_recorded
from backslide.text.words import excerpt

_MISFIT = "a field that does not fit"
_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)
_ROTATION = re.compile(r"((?:^|[-_ ])[0-9][-_T0-9]*)?(\..*)?$")


class Stamp(NamedTuple):
    """What an exchange is known again by: its time in microseconds, with either of two hashes."""

    at: int
    identity: int
    """Of its id and text. Without an id, it is `whole`."""
    whole: int
    """Of the record as logged, so that a change of mapping does not make it a new one."""
    zoneless: bool

    @property
    def rank(self) -> int:
        """Its place in a random order, below 2**64. A sample is the exchanges that come first."""
        return _hash([at_microseconds(self.at).isoformat(), self.identity]) % 2**64

    @property
    def flag(self) -> str:
        """The name under which it is flagged and promoted."""
        return _short(self.rank)


class Exchange(NamedTuple):
    stamp: Stamp
    call: Logged
    record: dict[str, Any]
    """In our own field names."""
    case: Case
    reply: Reply
    alternatives: Sequence[Exchange] = ()
    """The same exchange with each further reply that the one call gave."""


class Exchanges:
    """Makes the exchanges of one log."""

    def __init__(self, suite: Suite, log: str, *, need_times: bool = True) -> None:
        self._suite, self._need_times = suite, need_times
        self._scope = replace(suite.scope, strict=False)
        self._fields = suite.settings.section(MonitorSettings).fields
        # A log keeps its category when it is rotated: chat-2026-10-01.jsonl.gz is `chat`.
        self._category = _ROTATION.sub("", log.rpartition("/")[2], count=1) or "production"

    def within(self, value: Any) -> Iterator[Exchange | Unscored]:
        """The exchanges in one value of the log, and what stands there besides."""
        if isinstance(value, dict) and value.keys() <= {"data", "meta"}:
            value = value.get("data", value)  # A page of Langfuse's API.
        for item in () if value is None else as_list(value):
            if not isinstance(item, dict):
                yield item if isinstance(item, Unscored) else Unscored("not an exchange")
                continue
            for call in spans_in(item, self._fields) or [call_of(item, self._fields)]:
                yield call if isinstance(call, Unscored) else self.of_call(call)

    def of_call(self, call: Logged) -> Exchange | Unscored:
        try:
            read = [self._exchange(one, call) for one in as_cases(call.record, self._scope.placed)]
        except (ValueError, UsageError) as error:
            read = [Unscored(_MISFIT, str(error).removeprefix(f"{self._category}: "))]
        except (AttributeError, LookupError, TypeError):
            read = [Unscored(_MISFIT, "it is not in a known format")]
        exchanges = [one for one in read if isinstance(one, Exchange)]
        answered = [one for one in exchanges if one.reply.transcript]
        if call.failed and not answered:
            read = [Unscored("a call that failed")]
        if bad := next((one for one in read if isinstance(one, Unscored)), None):
            week = week_or_none(call.record.get("timestamp")) or week_or_none(call.logged)
            return replace(bad, week=week)
        first, *others = answered or exchanges
        return first._replace(alternatives=[one._replace(stamp=first.stamp) for one in others])

    def _exchange(self, record: dict[str, Any], call: Logged) -> Exchange | Unscored:
        case = case_from(Data(self._category, record, line=0), self._scope)
        if (reply := case.recorded) is None:
            return Unscored('no "output": if the log has another name for it, map it with --field')
        if is_redacted(reply.text):
            return Unscored("a reply that was redacted: have the logger keep the text of messages")
        try:
            when = instant(case.timestamp)
        except BadTime as error:
            if self._need_times:
                return Unscored(str(error), excerpt(case.timestamp or "", 40))
            when = at_microseconds(0)
        asked = (case.query, case.system, *(one.content for one in case.messages))
        if any(map(is_redacted, (*asked, *(passage.text for passage in case.context)))):
            case = replace(case, attachments=(*case.attachments, UNSEEN))
        # A span is known by its id and text, of which a refusal's words have never been part.
        text = "" if reply.text == reply.refusal else reply.text
        whole = _hash([case.id, text] if call.trace or call.repeats else call.logged)
        calls = [(one.name, one.arguments) for one in reply.tool_calls]
        identity = _hash([case.id, case.query, reply.text, calls]) if case.named else whole
        if not case.named:
            case = replace(case, id=f"{self._category}-{_short(identity)}")
        if not case.prompt_version and isinstance(commit := case.variables.get("commit"), str):
            case = replace(case, prompt_version=commit)
        stamp = Stamp(microseconds(when.replace(tzinfo=UTC)), identity, whole, when.tzinfo is None)
        return Exchange(stamp, call, record, as_recorded(case, self._suite), reply)


def _hash(value: Any) -> int:
    """64 bits are plenty, since only exchanges of the same microsecond are told apart by them.

    Stores hold these, so how they are made must never change.
    """
    hashed = hashlib.blake2b(_CANONICAL.encode(value).encode(), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)


def _short(number: int) -> str:
    return f"{number % 16**12:012x}"
