"""The rule for a baseline that cannot be asked again, in seeded simulations."""

import random
import statistics

import pytest

from backslide.comparing.compare import comparison_of
from backslide.comparing.stored import weigh_against_stored
from backslide.engine.side import LiveSide
from support.coins import compare_coins, flaky_suite


class Stored(LiveSide):
    is_live = False


async def against_first_draws(engine, sides):
    old, new = Stored(engine, sides.baseline), LiveSide(engine, sides.variant)
    stored = {case.id: 1 for case in sides.cases}
    return comparison_of(await weigh_against_stored(old, new, sides.cases, stored), sides)


def runs(old, new, count, root):
    return [compare_coins(old, new, n, root, work=against_first_draws) for n in range(count)]


@pytest.mark.parametrize("chances", [flaky_suite(random.Random(0), 10, 10), [0.5] * 10])
def test_an_unchanged_model_seldom_stops_a_build(tmp_path, chances):
    results = runs(chances, chances, 60, tmp_path)
    assert sum(len(result.noise) for result in results) > 60
    assert statistics.fmean(not result.passed for result in results) <= 0.05


def test_a_case_that_fails_seven_times_in_eight_is_seldom_excused(tmp_path):
    results = runs([1], [1 / 8], 200, tmp_path)
    assert statistics.fmean(bool(result.noise) for result in results) <= 0.01
    # One time in eight, the screen's one reply passes, and there is nothing to excuse.
    assert statistics.fmean(not result.passed for result in results) >= 0.8


def test_a_case_that_fails_three_times_in_four_can_go_either_way(tmp_path):
    """The manual gives both rates. With one stored reply, neither can move without the other."""
    broken, unchanged = (runs([old], [1 / 4], 200, tmp_path) for old in (1, 1 / 4))
    assert statistics.fmean(not result.passed for result in broken) >= 0.45
    assert statistics.fmean(not result.passed for result in unchanged) <= 0.2
