"""Rates by category, and a suite's own limits."""

import pytest

from backslide.checks.tone import NEVER_GATES
from support.embedding import change, days

SAME, WORSE, FLAGGED = ((days(30), new) for new in (days(30), days(60), days(30) + "!!!"))


def compared(project, spanish, gate, **settings):
    replies = {f"en{n}": SAME for n in range(4)} | {f"es{n}": SAME for n in range(3)}
    replies["es3"] = spanish
    change(
        project, replies, {name: {"category": name[:2]} for name in replies}, gate=gate, **settings
    )
    return project.json("compare")


def test_each_category_has_its_rate_and_interval(project):
    ran = compared(project, WORSE, {})

    spanish, english = ran.result["categories"]
    assert (spanish["category"], spanish["rate"], english["rate"]) == ("es", 0.25, 0)
    assert (spanish["low"], spanish["high"]) == pytest.approx((0.046, 0.699), abs=0.001)
    assert "5% to 70%" in ran.out


@pytest.mark.parametrize(
    ("spanish", "gate", "code", "breach"),
    [
        (FLAGGED, {}, 0, ""),
        (FLAGGED, {"any_flag": True}, 1, "any flag"),
        (FLAGGED, {"limits": {"es": 0}}, 1, "es: 1 of 4 regressed or flagged (25%)"),
        (FLAGGED, {"limits": {"es": "25%", "*": 0}}, 0, ""),
        (FLAGGED, {"weighted_limit": 0.15}, 0, ""),
        (FLAGGED, {"weighted_limit": 0.15, "weights": {"es": 3}}, 1, "a weighted 18.8%"),
        (WORSE, {"limits": {"es": 0.5}}, 1, ""),
        (WORSE, {"limits": {"es": 0.25}, "tolerate": True}, 0, ""),
        (WORSE, {"limits": {"es": 0.2}, "tolerate": True}, 1, "over its limit of 20%"),
        (WORSE, {"limits": {"en": 0.5}, "tolerate": True}, 1, ""),
        (WORSE, {"weighted_limit": 0.5, "weights": {"es": 0}, "tolerate": True}, 1, ""),
    ],
)
def test_limits(project, spanish, gate, code, breach):
    ran = compared(project, spanish, gate)

    assert (ran.code, bool(ran.result["breaches"])) == (code, bool(breach))
    assert breach in ran.out


def test_no_limit_tolerates_a_critical_regression(project):
    gate = {"limits": {"*": 1}, "tolerate": True}

    assert (
        compared(project, WORSE, gate, severity={"drift": "critical"}).result["verdict"] == "block"
    )


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ({"limits": {"case": 0}}, 'unknown category "case". Did you mean "cases"?'),
        ({"limits": {"cases": 5}}, "Write 5% or 0.05"),
        ({"weights": {"cases": 2}}, "weighted_limit"),
        ({"tolerate": True}, "needs"),
    ],
)
def test_a_limit_that_would_guard_nothing_is_refused(project, server, gate, message):
    change(project, {"a": SAME}, gate=gate)

    ran = project.cli("compare")

    assert (ran.code, server.requests) == (2, []) and message in ran.err


def test_a_gate_on_tone_is_refused_with_the_reason(project):
    project.suite(gate={"tone": 3})
    ran = project.cli("run")
    assert (ran.code, NEVER_GATES in " ".join(ran.err.split())) == (2, True)
