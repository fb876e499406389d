"""The gate's promises, in seeded simulations of the shipped comparison."""

import math
import random
import statistics

import pytest

from backslide.analysis.gate import Move, broad_damage, sign_test
from support.coins import compare_coins, flaky_suite


def test_a_harmless_change_rarely_blocks_and_costs_little(tmp_path):
    chances = [flaky_suite(random.Random(seed)) for seed in range(120)]
    runs = [compare_coins(c, c, seed, tmp_path) for seed, c in enumerate(chances)]
    assert statistics.fmean(not run.passed for run in runs) <= 0.05
    assert statistics.fmean(run.calls.made - 400 for run in runs) <= 50


def test_the_bound_holds_when_every_case_is_a_fair_coin(tmp_path):
    runs = [compare_coins([0.5] * 30, [0.5] * 30, seed, tmp_path) for seed in range(200)]
    assert statistics.fmean(not run.passed for run in runs) <= 0.05


def test_one_case_that_breaks_for_good_is_always_caught(tmp_path):
    for seed in range(40):
        old = flaky_suite(random.Random(seed))
        result = compare_coins(old, [*old[:-1], 0], seed, tmp_path)
        assert "199" in [entry.case for entry in result.regressions]


def test_a_change_that_breaks_everything_is_not_confirmed_case_by_case(tmp_path):
    for seed in range(5):
        result = compare_coins(flaky_suite(random.Random(seed)), [0] * 200, seed, tmp_path)
        assert result.calls.made - 400 <= 200
        assert result.regressions_found > 170
        assert result.regressions[-1].evidence.standing == "seen once"


def test_many_breaks_are_not_hidden_by_as_many_fixes(tmp_path):
    result = compare_coins([1, 0] * 100, [0, 1] * 100, 0, tmp_path, categories=1)
    assert (len(result.regressions), len(result.fixes)) == (100, 100)
    assert result.calls.made - 400 <= 200


def test_more_draws_catch_a_case_that_fails_half_the_time(tmp_path):
    def caught(draws):
        runs = (compare_coins([1], [0.5], seed, tmp_path, draws=draws) for seed in range(60))
        return statistics.fmean(not run.passed for run in runs)

    assert caught(1) < 0.4 < 0.8 < caught(5)


@pytest.mark.parametrize(("worse", "better"), [(0, 0), (6, 0), (9, 2), (3, 7), (40, 25)])
def test_the_sign_test_is_the_binomial_tail(worse, better):
    flips = worse + better
    tail = sum(math.comb(flips, heads) for heads in range(worse, flips + 1)) / 2**flips
    assert sign_test(worse, better) == pytest.approx(tail)


def test_cases_that_share_a_request_share_a_vote():
    assert not broad_damage([("a", "same", Move.WORSE)] * 50).suite
    assert broad_damage([("a", str(n), Move.WORSE) for n in range(6)]).suite


def test_one_categorys_damage_is_seen_beside_anothers_gain():
    screen = [("es", f"e{n}", Move.WORSE) for n in range(9)]
    damage = broad_damage(screen + [("en", f"n{n}", Move.BETTER) for n in range(9)])
    assert (damage.suite, damage.categories) == (False, ("es",))
