"""The promises of the judge, of rates and of limits, in seeded runs of the shipped comparison."""

import random
import statistics

import pytest

from backslide.core.types import Reply
from backslide.stats import levels
from backslide.stats.bet import Move
from backslide.stats.signs import Vote, broad_damage, rise_test
from support import measured
from support.coins import numbered, simulate
from support.measured import compare_answers, compare_judged, compare_timed, is_new, number


def stopped(runs):
    runs = list(runs)
    assert not any(run.problems for run in runs)
    return statistics.fmean(not run.passed for run in runs)


@pytest.mark.parametrize("checks", [{"criteria": "Helps"}, {"not_worse": "Which helps?"}])
def test_a_judge_that_errs_seldom_stops_a_build_and_still_catches_a_break(tmp_path, checks):
    def runs(**change):
        return (compare_judged(s, tmp_path, size=12, checks=checks, **change) for s in range(60))

    assert stopped(runs()) <= 0.05
    assert stopped(runs(broken=[7])) >= 0.7


@pytest.mark.parametrize(("broken", "fixed"), [(7, 7), (2, 19), (31, 7)])
def test_a_labelled_set_gates_on_its_net_fall(tmp_path, broken, fixed):
    for seed in range(4):
        result = measured.compare_labelled(seed, tmp_path, broken=broken, fixed=fixed)
        assert result.passed == (broken <= fixed)
        assert result.calls.made <= 600 * 1.2
        assert (result.rates[0].worse, result.rates[0].better) == (broken, fixed)


def test_a_fall_is_seen_among_rows_that_flip_by_themselves(tmp_path):
    runs = [measured.compare_noisy_labels(seed, tmp_path, fall=0.08) for seed in range(10)]
    assert stopped(runs) >= 0.9
    assert max(run.calls.made for run in runs) <= 600 * 1.2


def test_a_gain_in_one_label_does_not_hide_the_loss_of_another(tmp_path):
    def is_right(request):
        return number(request) % 6 != is_new(request) or number(request) >= 72

    result = compare_answers(is_right, tmp_path, size=120)
    assert result.labels.accuracy_change.value == 0
    assert (result.passed, result.rates[0].fell_in) == (False, ("delivery",))
    assert len(result.regressions) == 12


def test_a_fall_that_is_made_of_borderline_rows_is_not_the_edits(tmp_path):
    """The old prompt was tuned until these 24 rows passed. Any other byte tosses them again."""

    def run(seed):
        def is_right(request):
            steady = number(request) >= 24 or request.system == "old"
            return steady or random.Random(f"{seed} {request}").random() < 0.5

        return compare_answers(is_right, tmp_path, size=60)

    runs = [run(seed) for seed in range(20)]
    assert statistics.fmean(run.rates[0].p_value < 0.015 for run in runs) > 0.9
    assert stopped(runs) <= 0.05


def test_a_set_too_small_for_a_rate_gates_row_by_row(tmp_path):
    result = compare_answers(lambda r: not is_new(r) or number(r) > 0, tmp_path, size=5)
    assert [entry.case for entry in result.regressions] == ["0"]
    assert "Too few cases" in result.notes[-1]


def test_only_labels_with_enough_flips_share_the_level():
    def votes(label, count):
        return [Vote(label, (f"{label} {n}",), Move.WORSE) for n in range(count)]

    rare = [vote for label in range(70) for vote in votes(str(label), 1)]
    assert broad_damage(rare + votes("a", 8), 0.5).categories == ("a",)
    assert broad_damage(votes("b", 8) + votes("a", 8), 0.5).categories == ()


def test_a_long_tail_does_not_trip_the_latency_limit_and_a_doubling_does(tmp_path):
    assert stopped(compare_timed(seed, tmp_path) for seed in range(40)) <= 0.05
    assert stopped(compare_timed(seed, tmp_path, factor=2) for seed in range(20)) >= 0.95


@pytest.mark.parametrize("size", [1, 30])
@pytest.mark.parametrize(("factor", "passes"), [(1.2, True), (1.3, False)])
def test_the_cost_limit_is_the_limit(tmp_path, size, factor, passes):
    def answer(request):
        return Reply("yes", cost=(1 + number(request)) * (factor if is_new(request) else 1))

    assert simulate(numbered(size), answer, tmp_path, gate={"cost": "+25%"}).passed == passes


def test_one_case_that_costs_a_fortune_trips_the_limit(tmp_path):
    def answer(request):
        return Reply("yes", cost=100 if is_new(request) and number(request) == 3 else 1)

    assert not simulate(numbered(30), answer, tmp_path, gate={"cost": "+25%"}).passed


@pytest.mark.parametrize("size", [4, 9, 12])
def test_the_rise_test_never_understates_a_chance(size):
    ways = [[n + 1 if way >> n & 1 else -n - 1 for n in range(size)] for way in range(2**size)]
    chances = sorted(map(rise_test, ways))
    assert all(chance >= (place + 1) / len(ways) for place, chance in enumerate(chances))


def test_all_tests_together_stay_within_the_bound(tmp_path):
    assert stopped(measured.compare_everything(seed, tmp_path) for seed in range(20)) <= 0.05
    signs = 3 * levels.share_of_each(3, limits=2) * (levels.SUITE_LEVEL + levels.CATEGORY_LEVEL)
    others = 2 * levels.LIMIT_LEVEL + levels.CONFIRM_LEVEL + levels.HABIT_LEVEL
    assert signs + others == pytest.approx(0.05)


def test_a_move_is_seldom_announced_by_chance(tmp_path):
    def moved(seed, more):
        rng = random.Random(seed)

        def answer(request):
            return Reply("yes", seconds=rng.lognormvariate(0, 0.3) + more * is_new(request))

        return bool(simulate(numbered(6), answer, tmp_path).measures.moved)

    assert statistics.fmean(moved(seed, 0) for seed in range(60)) <= 0.05
    assert statistics.fmean(moved(seed, 1.5) for seed in range(20)) >= 0.9
