"""A flagged exchange as it is kept: each leaked value and personal detail has a stand-in.

One value has one stand-in throughout, so a reply that repeats its context's secret still does.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from backslide.core.jsontext import map_leaves
from backslide.core.messages import files_of
from backslide.core.personal import DetailKind, details
from backslide.core.redact import Redactor
from backslide.core.types import CheckResult
from backslide.engine.engine import Engine
from backslide.monitor.exchanges import Exchange
from backslide.monitor.results import Flag
from backslide.monitor.settings import MAPPED_FIELDS
from backslide.suite.secrets import listed_secrets
from backslide.text.words import excerpt

LOGGED_FIELDS = (*MAPPED_FIELDS, "tool_results")
NOT_KEPT = "[FILE-NOT-KEPT]"
"""An image or a PDF cannot be masked."""
_PERSONAL = frozenset(DetailKind) - {DetailKind.IP}


def hidden_values(engine: Engine, exchange: Exchange, results: Iterable[CheckResult]) -> set[str]:
    """The suite's keys, and this exchange's secrets and leaks."""
    return {*engine.caller.secrets, *listed_secrets(exchange.case.expect), *leaks(results)}


def masked(
    exchange: Exchange,
    failures: Sequence[CheckResult],
    hidden: Collection[str],
    placed: Collection[str],
    baseline: str | None = None,
) -> Flag:
    """The flag to store. It keeps only those extra fields that a prompt uses (`placed`)."""
    case = exchange.case
    record = {
        name: value
        for name, value in exchange.record.items()
        if value not in (None, [], "") and (name in LOGGED_FIELDS or name in placed)
    }
    if files := {file.data or file.url for file in files_of(case)} - {""}:
        record = map_leaves(record, lambda text: NOT_KEPT if text.endswith(tuple(files)) else text)
    record |= {"id": case.id, "category": case.category, "prompt_version": case.prompt_version}
    record.pop("timestamp", None)
    texts = "\n;".join(_texts([record, baseline]))
    hidden = [*hidden, *(detail.value for detail in details(texts, _PERSONAL))]
    stand_ins, quoting = _StandIns(hidden), Redactor((), leaked=hidden)
    leaked = [stand_ins.text(value) for value in leaks(failures)]
    record = {name: stand_ins.everything(value) for name, value in record.items()}
    return Flag(
        flag=exchange.flag,
        id=record["id"],
        timestamp=exchange.when.isoformat(timespec="seconds"),
        category=record["category"],
        prompt_version=record["prompt_version"],
        record=map_leaves(record, stand_ins.number, int),
        checks=tuple(result.name for result in failures),
        reason=excerpt("; ".join(r.reason for r in quoting.everything(list(failures))), 500),
        leaked=list(dict.fromkeys(leaked)),
        query=stand_ins.text(case.query),
        output=stand_ins.text(exchange.reply.text),
        baseline=baseline and stand_ins.text(baseline),
    )


class _StandIns(Redactor):
    """Puts `[REDACTED-N]` in place of each value, with one number for all its spellings."""

    def __init__(self, values: Iterable[str]) -> None:
        super().__init__(values)
        self._numbers: dict[str, int] = {}

    def mask(self, hidden: str) -> str:
        plain = "".join(filter(str.isalnum, hidden)).casefold()
        return f"[REDACTED-{self._numbers.setdefault(plain, len(self._numbers) + 1)}]"

    def number(self, value: int) -> int | str:
        return value if (masked := self.text(str(value))) == str(value) else masked


def leaks(results: Iterable[CheckResult]) -> list[str]:
    return [value for result in results for finding in result.findings for value in finding.leaked]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            # With its key, since a label is what tells a card number from an order's.
            yield from (f"{key}: {text}" for text in _texts(item))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
