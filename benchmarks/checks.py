"""How quick the checks and the redactor are: `python benchmarks/checks.py`. Times are CPU time."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from backslide.checks.registry import all_checks
from backslide.core.redact import Redactor
from backslide.core.types import Case, Passage, Reply
from backslide.results.run import CaseResult

SENTENCES = [
    "Thanks for getting in touch about order ORD-{n}.",
    "It left our warehouse on 4 March and should reach you within three working days.",
    "I'm sorry that it did not arrive when you expected it.",
    "I can't see a new scan from the carrier since then.",
    "You can follow the parcel from the orders page of your account.",
    "If nothing has come by Friday, reply here and we will refund the $49.90 in full.",
]
PROMPT = " ".join(f"Rule {n} is to keep every answer short, kind and true." for n in range(40))
CASE = Case("c", "Where is it?", context=(Passage("Text.", "doc-1"),), system=PROMPT)
DEFAULTS = ("complete", "refusal", "valid_arguments", "no_loop", "no_leaks", "prompt_echo")


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def run(name: str, setting: Any, replies: list[Reply]) -> float:
    check = all_checks()[name]
    valid = check.validate(setting, Path.cwd())
    check.run(CASE, Reply("I can't say whether it is loaded yet. Is it?"), valid)
    return seconds(lambda: [check.run(CASE, reply, valid) for reply in replies])


def main() -> None:
    draw = random.Random(0)
    texts = [" ".join(draw.sample(SENTENCES, 5)).format(n=n) for n in range(50_000)]
    replies = [Reply(text) for text in texts[:5000]]
    costs = {name: run(name, True, replies) / len(replies) * 1e6 for name in DEFAULTS}
    for name, cost in [*costs.items(), ("together", sum(costs.values()))]:
        print(f"{name:<18}{cost:7.1f} µs a reply of 60 words")

    passed = tuple(all_checks()["complete"].run(CASE, replies[0], True) for _ in range(7))
    case = CaseResult("", "support", CASE.query, "", None, passed)
    cases = [replace(case, id=f"case-{n}", output=text) for n, text in enumerate(texts)]
    for count in (0, 5000):
        values = [f"person{draw.getrandbits(30)}@example.com" for _ in range(count)]
        taken = seconds(lambda values=values: Redactor(values).everything(cases))
        print(f"{'masking':<18}{taken:7.2f} s for {count:,} values in {len(cases):,} cases")


if __name__ == "__main__":
    main()
