"""The gate's promises, in seeded simulations of the shipped comparison."""

import math
import random
import statistics

import pytest

from backslide.stats.bet import Move
from backslide.stats.signs import Vote, broad_damage, sign_test
from support.coins import compare_borderline, compare_coins, compare_shared, flaky_suite


def test_a_harmless_change_rarely_blocks_and_costs_little(tmp_path):
    chances = [flaky_suite(random.Random(seed)) for seed in range(120)]
    runs = [compare_coins(c, c, seed, tmp_path) for seed, c in enumerate(chances)]
    assert statistics.fmean(not run.passed for run in runs) <= 0.05
    assert statistics.fmean(run.calls.made - 400 for run in runs) <= 60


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

    assert caught(1) >= 0.4 and caught(2) >= 0.6 and caught(5) >= 0.9


@pytest.mark.parametrize(("worse", "better"), [(0, 0), (6, 0), (9, 2), (3, 7), (40, 25)])
def test_the_sign_test_is_the_binomial_tail(worse, better):
    flips = worse + better
    tail = sum(math.comb(flips, heads) for heads in range(worse, flips + 1)) / 2**flips
    assert sign_test(worse, better) == pytest.approx(tail)


def votes(category, move, count):
    return [Vote(category, (f"{category} {move} {n}",), move) for n in range(count)]


def test_cases_that_share_either_request_share_a_vote():
    assert not broad_damage([Vote("a", ("old", str(n)), Move.WORSE) for n in range(50)]).found
    assert not broad_damage([Vote("a", (str(n), "new"), Move.WORSE) for n in range(50)]).found
    assert broad_damage(votes("a", Move.WORSE, 6)).suite


def test_one_categorys_damage_is_seen_beside_anothers_gain():
    damage = broad_damage(votes("es", Move.WORSE, 9) + votes("en", Move.BETTER, 9))
    assert (damage.suite, damage.categories) == (False, ("es",))


def test_categories_share_their_level(tmp_path):
    """Seven breaks have a chance of 0.008: enough for one category, and not for one of five."""
    old = [1 if n % 5 == 0 else 0 for n in range(35)]
    result = compare_coins(old, [1 - chance for chance in old], 0, tmp_path)
    assert (result.damage.worse, result.damage.categories) == (7, ())


@pytest.mark.parametrize("chance", [0.5, 0.8])
def test_the_bound_holds_when_cases_share_the_baselines_request(tmp_path, chance):
    runs = [compare_shared(chance, seed, tmp_path) for seed in range(100)]
    assert statistics.fmean(not run.passed for run in runs) <= 0.05


def test_each_suspect_raises_the_bar_for_all(tmp_path):
    """Evidence of K / 0.01 takes five repeats for one suspect, and six for three."""
    for broken, pairs in ((1, 5), (3, 6)):
        result = compare_coins([1] * 9, [0] * broken + [1] * (9 - broken), 0, tmp_path)
        assert [entry.evidence.pairs for entry in result.regressions] == [pairs] * broken


@pytest.mark.parametrize("broken", [1, 14, 60])
def test_flaky_cases_are_not_listed_beside_a_real_break(tmp_path, broken):
    innocents = []
    for seed in range(30):
        old = flaky_suite(random.Random(seed), size=100)
        result = compare_coins(old, old[:-broken] + [0] * broken, seed, tmp_path)
        listed = {int(entry.case) for entry in result.regressions}
        assert listed >= set(range(100 - broken, 100))
        innocents.append(len(listed) - broken)
    assert statistics.fmean(innocents) < 0.5


def test_one_real_break_does_not_vouch_for_a_crowd_of_flips(tmp_path):
    for seed in range(10):
        old = [0.5] * 80 + [1] * 3
        result = compare_coins(old, old[:80] + [0] * 3, seed, tmp_path)
        assert all(entry.evidence.repeats >= 3 for entry in result.regressions)


def test_damage_that_is_spread_thin_is_caught(tmp_path):
    runs = [compare_coins([0.95] * 200, [0.8] * 200, seed, tmp_path) for seed in range(20)]
    assert statistics.fmean(not run.passed for run in runs) >= 0.9


@pytest.mark.parametrize("tuned", [False, True])
def test_borderline_cases_do_not_stop_a_harmless_edit(tmp_path, tuned):
    runs = [compare_borderline(seed, tmp_path, tuned=tuned) for seed in range(60)]
    assert statistics.fmean(not run.passed for run in runs) <= 0.05
    assert statistics.fmean(run.calls.made - 300 for run in runs) <= 90
    assert not any(run.noise for run in runs)
    assert "white space" in next(run for run in runs if run.borderline).borderline[0].note


def test_a_real_break_is_caught_among_borderline_cases(tmp_path):
    for seed in range(20):
        result = compare_borderline(seed, tmp_path, broken=[99])
        assert "99" in [entry.case for entry in result.regressions]


def test_without_nudges_a_borderline_flip_gates(tmp_path):
    result = compare_borderline(0, tmp_path, tuned=True, nudge=False)
    assert result.regressions and not result.borderline
