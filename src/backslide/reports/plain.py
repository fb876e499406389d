"""Text from models and users, made safe to show, and wording that all reports share."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from backslide.core.grades import Severity, Verdict
from backslide.core.types import Calls
from backslide.results.base import Result, Tested
from backslide.results.comparison import Comparison, Entry, Evidence
from backslide.stats.bet import Standing
from backslide.text.words import excerpt

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def visible(text: str) -> str:
    """Control and direction characters as escapes, which no terminal or XML parser acts on."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def dollars(amount: float | None) -> str:
    """To the cent, or to two figures where that would show too little."""
    if amount is None:
        return "unknown"
    places = 2 if amount >= 0.1 or amount <= 0 else 1 - math.floor(math.log10(amount))
    return f"${amount:,.{places}f}"


def consequence(severity: Severity, gating: bool = True) -> str:
    """What a failure of this severity does to the build, in a word."""
    if not gating:
        return "log" if severity is Severity.LOW else "flag"
    return "BLOCK" if severity is Severity.CRITICAL else "REVIEW"


def evidence_words(evidence: Evidence | None) -> str:
    if evidence is None:
        return ""
    reruns = f"{evidence.repeats} of {evidence.pairs} reruns" if evidence.pairs else ""
    if evidence.standing is Standing.CONFIRMED:
        return reruns
    if evidence.standing is Standing.SEEN_ONCE and reruns:
        return f"part of a wider break, {reruns}"
    return ", ".join(filter(None, [evidence.standing, reruns]))


def trajectory(calls: Sequence[str]) -> str:
    """The tools that were called, in order. A run of one tool is counted."""
    runs = ((name, len(list(same))) for name, same in groupby(calls))
    steps = [name if times == 1 else f"{name} x{times}" for name, times in runs]
    return excerpt(", ".join(steps), 200) or "none"


def trajectories(entry: Entry) -> str:
    """Both sides' calls, where they differ."""
    if entry.baseline_calls == entry.variant_calls:
        return ""
    return f"calls: {trajectory(entry.baseline_calls)} -> {trajectory(entry.variant_calls)}"


def model_words(tested: Tested) -> str:
    """The model asked for, and those that answered where their names differ."""
    asked = tested.model.partition(":")[2]
    answered = list(dict.fromkeys(answer.model for answer in tested.answered))
    return asked if answered in ([], [asked]) else f"{asked} (answered by {', '.join(answered)})"


def headline(result: Result, cases: int) -> str:
    """What was tested, and what it cost."""
    parts = []
    if result.tested:
        parts.append(" -> ".join(tested.label for tested in result.tested))
        parts.append(" -> ".join(dict.fromkeys(map(model_words, result.tested))))
    parts.append(count(cases, "case"))
    if result.tested or result.calls.made:
        parts += calls_words(result.calls)
    return " · ".join(parts)


def calls_words(calls: Calls) -> Iterator[str]:
    yield f"{count(calls.made, 'call')}, {calls.cached:,} cached"
    if calls.input_tokens or calls.output_tokens:
        yield f"{calls.input_tokens:,} tokens in, {calls.output_tokens:,} out"


def comparison_verdict(result: Comparison) -> str:
    """Why a comparison ended as it did, in a line."""
    if result.verdict is Verdict.INCOMPLETE:
        return "not everything could be checked, so this is no pass"
    total = count(result.total_tests, "case")
    if result.verdict is not Verdict.PASS:
        regressed = [f"{result.regressions_found:,} of {total} regressed"] * bool(
            result.regressions
        )
        failing = [f"{count(len(result.new_failing), 'new case')} failing"] * bool(
            result.new_failing
        )
        return "; ".join([*_falls(result), *regressed, *failing, *result.breaches])
    if not result.changed:
        return "nothing changed, so no change was tested"
    if result.regressions:
        return f"{result.regressions_found:,} of {total} regressed, within the suite's limits"
    return f"no regression in {total}"


def _falls(result: Comparison) -> Iterator[str]:
    for rate in result.rates:
        if rate.fell:
            yield f"{rate.check} fell from {rate.baseline:.1%} to {rate.variant:.1%}"
        elif rate.fell_in:
            yield f"{rate.check} fell for {', '.join(rate.fell_in)}"
