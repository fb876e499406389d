"""Seeded scenes for the shipped comparison: an erring judge, labelled sets, cost and latency."""

import json
import random
from dataclasses import replace
from pathlib import Path

from backslide.cases.expect import merged
from backslide.core.files import Data
from backslide.core.types import Reply
from support.coins import numbered, simulate

LABELS = ("refund", "delivery", "account", "billing", "returns", "other")
JUDGE = {"judge": "openai:judge"}


def expecting(cases, root, settings):
    """The cases, each with the checks that `settings(number)` gives."""
    checks = (merged({}, Data("scene", settings(int(c.id))), Path(root)) for c in cases)
    return [replace(case, expect=own) for case, own in zip(cases, checks, strict=True)]


def is_new(request):
    return request.system.startswith("new")


def number(request):
    return int(request.messages[-1].content)


def is_to_the_judge(request):
    return request.system.startswith("You ")


def verdict(request, rng, errs=0.1):
    """A reply is bad if it says so, and then fails only the criterion "Helps"."""
    given = json.loads(request.messages[-1].content)
    if "reply" in given:
        right = "bad" not in given["reply"] or "Helps" not in request.system
        return json.dumps({"reason": f"No. {rng.random()}", "pass": right != (rng.random() < errs)})
    bad = ["bad" in given[side] for side in "AB"]
    winner = "tie" if bad[0] == bad[1] else "AB"[bad[0]]
    if rng.random() < errs:
        winner = rng.choice([other for other in ("A", "B", "tie") if other != winner])
    return json.dumps({"reason": "So it seems.", "winner": winner})


def compare_judged(seed, root, *, size=40, broken=(), checks=None):
    """Every reply is worded anew, and the judge errs on a tenth of its answers."""
    rng = random.Random(f"judge {seed}")

    def answer(request):
        if is_to_the_judge(request):
            return verdict(request, rng)
        return (
            f"{'bad' if is_new(request) and number(request) in broken else 'good'} {rng.random()}"
        )

    cases = expecting(numbered(size), root, lambda n: checks or {"criteria": ["Helps"]})
    return simulate(cases, answer, root, **JUDGE)


def label_of(n):
    return LABELS[n % len(LABELS)]


def compare_answers(is_right, root, size=300, **settings):
    """A labelled set, on which `is_right(request)` says whether a reply gives the label."""
    cases = expecting(numbered(size), root, lambda n: {"label": label_of(n)})

    def answer(request):
        return label_of(number(request) + (not is_right(request)))

    return simulate(cases, answer, root, **settings)


def compare_labelled(seed, root, *, broken, fixed):
    """300 rows at 88%, of which the new prompt breaks and fixes so many for good."""
    rows = random.Random(f"rows {seed}").sample(range(300), 300)
    wrong = {False: set(rows[:36]), True: set(rows[fixed : 36 + broken])}
    return compare_answers(lambda request: number(request) not in wrong[is_new(request)], root)


def compare_noisy_labels(seed, root, *, fall=0):
    """300 rows at 88%: 24 are always wrong, and 24 are coins. Each other breaks by chance."""
    rng = random.Random(f"noisy {seed}")
    old = [0] * 24 + [0.5] * 24 + [1] * 252
    rng.shuffle(old)
    new = [0 if p == 1 and rng.random() < fall * 300 / 252 else p for p in old]
    return compare_answers(lambda r: rng.random() < (new if is_new(r) else old)[number(r)], root)


def long_tailed(rng, spread=0.5):
    """Seconds. One call in ten stalls, and takes three to twenty times as long."""
    return rng.lognormvariate(0, spread) * (rng.uniform(3, 20) if rng.random() < 0.1 else 1)


def compare_timed(seed, root, *, factor=1, size=50, spread=0.5):
    rng = random.Random(f"time {seed}")

    def answer(request):
        return Reply("yes", seconds=long_tailed(rng, spread) * (factor if is_new(request) else 1))

    return simulate(numbered(size), answer, root, gate={"latency": "+50%"})


def compare_everything(seed, root):
    """Nothing changes, under every kind of test at once, each as noisy as it can be."""
    rng = random.Random(f"all {seed}")
    kinds = [{"equals": "refund"}, {"contains": "refund"}, {"criteria": "Helps"}]
    kinds += [{"not_worse": "Which helps?"}, {"label": "refund"}, {"label": "delivery"}]

    def answer(request):
        if is_to_the_judge(request):
            return verdict(request, rng, errs=0.3)
        text = rng.choice(["refund", "delivery"])
        return Reply(text, seconds=long_tailed(rng), cost=long_tailed(rng))

    cases = expecting(numbered(120, categories=2), root, lambda n: kinds[n % len(kinds)])
    gate = {"by_rate": ["contains"], "cost": "+0%", "latency": "+0%"}
    return simulate(cases, answer, root, gate=gate, **JUDGE)
