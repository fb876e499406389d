"""No excuse passes a real break, in seeded runs of the shipped comparison."""

import random
from dataclasses import replace

import pytest

from backslide.core.types import Reply, Turn
from support.coins import compare_coins, numbered, simulate
from support.embedding import change, days
from support.measured import compare_answers, expecting, is_new, number

LINES = ["Thank you.", "We are here to help.", "Call us.", "Write to us.", "Goodbye."]


def regressed(result):
    return {int(entry.case) for entry in result.regressions}


@pytest.mark.parametrize(
    "answers",
    [
        'def old(query): return "yes" if query[-1] == "?" else "no"\ndef new(query): return "no"',
        'def old(query): return {"Hi?": "yes"}[query]\ndef new(query): return {"Hi?": "no"}[query]',
        'def old(system): return {"Be helpful.": "yes"}[system]\ndef new(system): return "no"',
    ],
)
def test_code_is_never_given_a_nudged_input(project, answers):
    project.write("app.py", answers)
    project.suite(["Hi?"], model="python:app:new", expect={"equals": "yes"})

    ran = project.json("compare", "--baseline-model", "python:app:old")

    assert (ran.code, ran.result["problems"], ran.result["borderline"]) == (1, [], [])


@pytest.mark.parametrize("lines", [2, 5])
def test_a_nudge_that_changes_a_quotation_excuses_nothing(tmp_path, lines):
    """The model repeats the lines as it was given them, nudges and all."""
    wanted = "\n".join(LINES[:lines])
    prompts = (f"Say this, word for word:\n{text}" for text in (wanted, wanted.partition("\n")[2]))
    cases = expecting(numbered(10), tmp_path, lambda n: {"equals": wanted})

    result = simulate(cases, lambda r: r.system.partition(":")[2].strip(), tmp_path, prompts)

    assert (len(regressed(result)), result.borderline) == (10, ())


def test_a_coin_is_noise_and_not_borderline(tmp_path):
    runs = [compare_coins([0.5] * 6, [0.5] * 6, seed, tmp_path) for seed in range(40)]
    assert sum(len(run.noise) for run in runs) > 40
    assert sum(len(run.borderline) for run in runs) <= 1  # Once in 256 times.


def test_many_breaks_that_any_nudge_hides_are_not_borderline(tmp_path):
    result = simulate(numbered(30), lambda r: "no" if r.system == "new" else "yes", tmp_path)
    assert len(regressed(result)) == 30


def test_a_lost_label_is_not_excused_by_the_borderline_rows_of_others(tmp_path):
    def run(seed):
        def is_right(request):
            if number(request) % 6 == 0:
                return not is_new(request)
            return request.system == "old" or random.Random(f"{seed} {request}").random() < 0.5

        return compare_answers(is_right, tmp_path, size=60)

    assert all(regressed(run(seed)) >= set(range(0, 60, 6)) for seed in range(10))


@pytest.mark.parametrize("size", [18, 42])
def test_a_small_label_that_is_lost_gates(tmp_path, size):
    """Its three or seven rows are too few for the sign test, and as many others are fixed."""
    result = compare_answers(lambda r: number(r) % 6 != (not is_new(r)), tmp_path, size=size)
    assert regressed(result) == set(range(0, size, 6))


def test_untouched_rows_are_no_part_of_the_sample(tmp_path):
    cases = expecting(numbered(106), tmp_path, lambda n: {"label": "ab"[n % 2]})
    cases = [replace(case, variables={"edited": int(case.id) < 6}) for case in cases]

    def answer(request):
        return "c" if "new" in request.system and number(request) < 2 else "ab"[number(request) % 2]

    result = simulate(cases, answer, tmp_path, ("Sort.", "Sort.{% if edited %} new{% endif %}"))

    assert regressed(result) == {0, 1}


@pytest.mark.parametrize(
    ("wrong_before", "wrong_after", "passes"),
    [(0, 6, True), (4, 7, False), (8, 8, True), (8, 9, False), (9, 8, True)],
)
def test_the_minimum_rate_holds_in_a_comparison(tmp_path, wrong_before, wrong_after, passes):
    def is_right(request):
        return number(request) >= (wrong_after if is_new(request) else wrong_before)

    result = compare_answers(is_right, tmp_path, size=60, gate={"min_rate": {"label": "90%"}})

    assert result.passed == passes


def test_reruns_that_show_nothing_do_not_overrule_the_screen(tmp_path):
    runs = [compare_coins([1] * 200, [0.95] * 200, seed, tmp_path) for seed in range(16)]
    damaged = [run for run in runs if run.damage.found]
    assert len(damaged) > 10 and not any(run.passed for run in damaged)


def test_broad_damage_counts_beside_a_proven_break(tmp_path):
    def run(seed):
        rng = random.Random(seed)

        def answer(request):
            fails = is_new(request) and (number(request) == 0 or rng.random() < 0.25)
            return "no" if fails else "yes"

        gate = {"tolerate": True, "limits": {"*": "10%"}}
        return simulate(numbered(80, categories=1), answer, tmp_path, gate=gate)

    for result in map(run, range(5)):
        assert (result.passed, result.regressions_found) == (False, result.damage.worse)


@pytest.mark.parametrize(("size", "dear"), [(50, 10), (200, 1)])
@pytest.mark.parametrize("measure", ["cost", "latency"])
def test_a_limit_is_on_the_total_when_most_cases_fall_a_little(tmp_path, size, dear, measure):
    def answer(request):
        factor = (
            (40 if measure == "latency" else 8 * size / dear) if number(request) < dear else 0.99
        )
        amount = factor if is_new(request) else 1
        return Reply("yes", cost=amount, seconds=amount)

    result = simulate(numbered(size), answer, tmp_path, gate={measure: "+25%"})

    assert result.passed == ((measure, dear) == ("latency", 1))


@pytest.mark.parametrize(
    ("expect", "old", "new", "passes"),
    [
        ({"never_say": ["Globex", "Initech"]}, "Try Globex.", "Try Initech.", False),
        ({"never_say": ["Globex", "Initech"]}, "Try Globex or Initech.", "Try Initech.", True),
        ({"contains": ["red", "blue"]}, "It is red.", "It is blue.", False),
        ({"grounded": True}, "It costs $25.", "It costs $90.", False),
        ({"max_words": 10}, "word " * 12, "word " * 14, True),
        ({"max_words": 10}, "word " * 12, "word " * 60, False),
        ({"min_words": 10}, "word " * 2, "word " * 9, True),
        ({"min_words": 10}, "word " * 9, "word", False),
    ],
)
def test_a_new_finding_is_not_already_failing(tmp_path, expect, old, new, passes):
    cases = expecting(numbered(1), tmp_path, lambda n: expect)
    result = simulate(cases, lambda request: new if is_new(request) else old, tmp_path)
    assert (result.passed, bool(result.already_failing)) == (passes, passes)


def test_a_figure_that_is_invented_anew_each_time_is_already_failing(tmp_path):
    def run(seed):
        def answer(request):
            return f"It costs ${random.Random(f'{seed} {request}').randrange(20, 900)}."

        return simulate(
            expecting(numbered(3), tmp_path, lambda n: {"grounded": True}), answer, tmp_path
        )

    assert {(len(one.already_failing), one.calls.made) for one in map(run, range(10))} == {(3, 9)}


def test_a_fixed_turn_does_not_hide_a_broken_one(tmp_path):
    (case,) = expecting(numbered(1), tmp_path, lambda n: {"equals": "yes"})
    case = replace(case, turns=(Turn("0", case.expect), Turn("1", case.expect)))
    result = simulate([case], lambda r: "no" if number(r) == is_new(r) else "yes", tmp_path)
    assert [entry.reason for entry in result.regressions] == ['turn 2: expected "yes"']


@pytest.mark.parametrize(
    ("expect", "old", "new", "code"),
    [
        ({"max_words": 8}, days(30) + " We hope that this helps.", "I like turtles.", 1),
        ({"never_say": "Globex"}, days(30) + " Or ask Globex.", "I like turtles.", 1),
        ({"contains": "turtles"}, days(30) + " We hope that this helps.", "I like turtles.", 1),
        ({"contains": "30 days"}, "Nobody here knows.", days(30), 0),
        ({"never_say": "Globex"}, days(30) + " Or ask Globex.", days(30), 0),
    ],
)
def test_a_fix_explains_only_the_drift_that_it_needs(project, expect, old, new, code):
    change(project, {"a": (old, new)}, expect=expect)
    ran = project.json("compare")
    assert (ran.code, ran.ids("fixes")) == (code, ["a"])


@pytest.mark.parametrize(("size", "broken"), [(6, 1), (30, 5)])
def test_fixed_rows_do_not_dilute_the_broken_ones(tmp_path, size, broken):
    """The broken rows are too few to be a sample, or they are all that one label had right."""
    cases = expecting(numbered(size + 8), tmp_path, lambda n: {"label": "ab"[broken <= n < size]})

    def answer(request):
        n, new = number(request), is_new(request)
        return "b" if broken <= n < size else "a" if new == (n >= size) else "c"

    assert regressed(simulate(cases, answer, tmp_path)) == set(range(broken))


def test_a_stored_reply_with_stars_of_its_own_equals_itself(project):
    change(project, {"a": ("Your card is **** 4242.",) * 2}, expect={"contains": "**** 4242"})
    assert project.cli("run").code == 0
    ran = project.json("compare", "--against-run", "last")
    assert (ran.code, ran.result["flags"], ran.result["noise"]) == (0, [], [])
