"""A quick share of `benchmarks/planted.py`."""

import pytest

from support.planted import ADDITIONS, BREAKS, scene


@pytest.mark.parametrize("seed", range(2 * len(BREAKS)))
def test_a_planted_break_is_caught_whatever_is_added(tmp_path, seed):
    planted = scene(seed)
    assert planted.is_caught(tmp_path), planted.name
    assert planted.with_more(ADDITIONS[seed % len(ADDITIONS)]).is_caught(tmp_path), planted.name


def test_a_habit_is_caught_in_an_application_behind_the_tap(project):
    assert scene(list(BREAKS).index("a habit: a field is lost")).is_caught(project.root, project)
