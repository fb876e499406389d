import pytest

from support.adapting import simulate


@pytest.mark.parametrize("scene", [{}, {"groups": 1, "together": 2}])
def test_it_finds_the_needed_lines_and_seldom_proves_a_harmful_one(tmp_path, scene):
    figures = simulate(tmp_path, 20, **scene)
    assert figures.exact >= 0.9 and figures.harmful <= 0.05
