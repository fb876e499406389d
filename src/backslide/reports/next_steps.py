"""What to do about a result that is no pass. Every report ends with these steps."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from backslide.core.grades import Severity, Verdict
from backslide.results.adapt import Adapted
from backslide.results.base import Result
from backslide.results.blame import Blamed
from backslide.results.comparison import Comparison
from backslide.results.run import RunResult

_MEANINGS = {
    Verdict.REVIEW: "REVIEW means that the build stays red until this is fixed or accepted.",
    Verdict.BLOCK: "BLOCK means a critical failure, which cannot be accepted, only fixed.",
}


@dataclass(frozen=True, slots=True)
class Step:
    """A sentence or two of plain text, and perhaps the command that they lead up to."""

    words: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.words} {self.command}".rstrip()


def next_steps(result: Result, *, elsewhere: bool = False) -> list[Step]:
    """With `elsewhere`, the reader may not be at the machine that has the store."""
    if result.verdict is Verdict.INCOMPLETE:
        return [Step("Mend what is marked incomplete, and run again. Stored replies are reused.")]
    if not isinstance(result, Comparison):
        return (
            [*_after_a_run(result)] if isinstance(result, RunResult) and not result.passed else []
        )
    if result.passed:
        return list(_to_repair(result)) if isinstance(result, Adapted) else []
    return [Step(_MEANINGS[result.verdict]), *_to_repair(result), *_to_accept(result, elsewhere)]


def _to_repair(result: Comparison) -> Iterator[Step]:
    repair = result.repair if isinstance(result, Blamed) else None
    dearer = result.measures and result.measures.over_limit
    if isinstance(result, Adapted):
        if result.adapt.patch:
            yield Step("To add the lines:", result.adapt.command)
    elif result.retired or any(blame.of_the_model for blame in result.blame):
        words = "To keep the new model, and find the lines that the prompt then needs:"
        yield Step(words, _patching(result, "adapt", "adapt.patch"))
    elif repair and repair.recommended:
        yield Step("To undo the guilty edits:", repair.command)
    elif repair or result.against_run is not None or not result.tested:
        return  # A stored run and recorded outputs have no edits to search.
    elif any(blame.verified for blame in result.blame):
        yield Step("For a patch that undoes it:", _patching(result))
    elif (result.regressions or dearer) and not result.blame:
        yield Step("To find the edit and undo it:", _patching(result))


def _patching(result: Result, command: str = "compare", patch: str = "fix.patch") -> str:
    return shlex.join(["backslide", command, *result.arguments, "--patch", patch])


def accept_command(**flags: str) -> str:
    """An `accept` command, without the flags whose value is empty. It asks for the reason."""
    words = ["backslide", "accept"]
    for flag, value in flags.items():
        if value:
            words += [f"--{flag}={value}"] if value.startswith("-") else [f"--{flag}", value]
    return shlex.join(words)


def _to_accept(result: Comparison, elsewhere: bool) -> Iterator[Step]:
    for measure in result.measures.over_limit if result.measures else ():
        yield Step(f"If the higher {measure} is intended, raise gate.{measure} in the suite file.")
    if all(entry.severity is Severity.CRITICAL for entry in result.to_accept):
        return
    what = "the rest" if result.verdict is Verdict.BLOCK else "the change"
    words = f"If {what} is intended, accept it (you are asked why), and commit the exceptions file:"
    flags = {"suite": result.suite, "run": result.id}
    yield Step(words, accept_command(**flags))
    if elsewhere:
        words = "If this ran in CI, download its JSON result, and accept from that:"
        yield Step(words, accept_command(**flags | {"from": "result.json"}))


def _after_a_run(result: RunResult) -> Iterator[Step]:
    kind = "a critical check" if result.verdict is Verdict.BLOCK else "a check"
    yield Step(
        f"{result.verdict.upper()} means that {kind} failed. Fix the cause, or change the check."
    )
    for rate in result.rates:
        if rate.minimum is None and rate.passed < rate.checked:
            yield Step(
                f"To hold {rate.check} to a rate and not to every row, put this in the suite file:",
                f"gate: {{min_rate: {{{rate.check}: {int(100 * rate.low)}%}}}}",
            )
    if result.command == "run":
        words = "To fail only on what a change made worse, and to patch or accept that:"
        yield Step(words, _patching(result))
