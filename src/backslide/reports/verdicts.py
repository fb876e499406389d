"""Why a result ended as it did, in a line."""

from collections.abc import Iterator

from backslide.core.grades import Status, Verdict
from backslide.core.names import SAMPLE_CATEGORY
from backslide.reports.wording import count
from backslide.results.adapt import Adapted
from backslide.results.comparison import Comparison
from backslide.results.run import RunResult
from backslide.text.words import set_percent


def verdict_words(result: RunResult | Comparison) -> str:
    if result.verdict is Verdict.INCOMPLETE:
        return "not everything could be checked, so this is no pass"
    words = _of_run(result) if isinstance(result, RunResult) else _of_comparison(result)
    if result.passed and {cell.category for cell in result.grid} == {SAMPLE_CATEGORY}:
        words += ", all samples that test little"
    return (
        f"with the patch, {words}" if isinstance(result, Adapted) and result.adapt.patch else words
    )


def _of_run(result: RunResult) -> str:
    level, total = result.gate_level.rank, count(len(result.cases), "case")
    if failing := {c for k in result.clusters if k.severity.rank >= level for c in k.cases}:
        low = [
            f"{r.check} is under {set_percent(r.minimum or 0)}" for r in result.rates if r.too_low
        ]
        return "; ".join([*low, f"{len(failing):,} of {total} failed"])
    passed = sum(check.status is Status.PASS for case in result.cases for check in case.checks)
    flagged = len({case for cluster in result.clusters for case in cluster.cases})
    words = f"{count(passed, 'check')} passed on {total}"
    return f"{words}, {flagged} flagged" if flagged else words


def _of_comparison(result: Comparison) -> str:
    total = count(result.total_tests, "case")
    if result.verdict is not Verdict.PASS:
        reasons = list(_falls(result))
        if result.regressions:
            reasons.append(f"{result.regressions_found:,} of {total} regressed")
        if result.new_failing:
            reasons.append(f"{count(len(result.new_failing), 'new case')} failing")
        return "; ".join([*reasons, *result.breaches])
    if not result.changed:
        return "nothing changed, so no change was tested"
    if result.regressions:
        return f"{result.regressions_found:,} of {total} regressed, within the suite's limits"
    left = {
        "not compared": result.not_compared,
        "unchecked for meaning": result.unchecked_for_meaning,
    }
    but = " and ".join(f"{len(ids):,} {words}" for words, ids in left.items() if ids)
    return f"no regression in {total}" + (but and f", but {but}")


def _falls(result: Comparison) -> Iterator[str]:
    for rate in result.rates:
        if rate.fell:
            yield f"{rate.check} fell from {rate.baseline:.1%} to {rate.variant:.1%}"
        elif rate.fell_in:
            yield f"{rate.check} fell for {', '.join(rate.fell_in)}"
