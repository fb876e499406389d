"""Blame's statistical promises, in seeded simulations."""

import asyncio

from backslide.blame.search import explain
from backslide.blame.sweep import attribute
from backslide.blame.trials import Trials
from backslide.blame.verify import ATTEMPTS, verified
from support.hybrids import Coins, breaks, in_turn, simulate


def figures(shape, **options):
    return asyncio.run(simulate(shape, **options))


def test_one_guilty_edit_is_named_in_few_calls():
    found = figures((1,))
    assert (found.exact >= 0.95, found.median_calls <= 60, found.innocent <= 0.01) == (True,) * 3


def test_two_edits_that_interact_are_named_together():
    found = figures((2,))
    assert (found.exact >= 0.9, found.innocent <= 0.01) == (True, True)


def test_either_of_two_edits_is_a_cause_of_its_own():
    assert figures((1, 1), runs=100).exact >= 0.9


def test_an_unreliable_baseline_costs_calls_and_not_truth():
    found = figures((1,), runs=100, broken=0.85, sound=0.15)
    assert (found.exact >= 0.9, found.innocent <= 0.01) == (True, True)


def test_pure_noise_blames_nothing():
    assert figures((), sound=0.5).innocent <= 0.01


def test_calls_grow_with_the_logarithm_of_the_edits():
    few, many = (figures((1,), size=size, runs=30).median_calls for size in (6, 384))
    assert few < many <= few + 3 * 6


def test_a_large_cluster_costs_no_more_than_a_few_cases():
    assert figures((1,), cases=200, runs=20).median_calls <= 60


def test_verification_refuses_an_innocent_passenger_and_half_a_repair():
    async def passes(seed, causes, claimed):
        trials = Trials(Coins("a", 24, breaks(*causes), seed))
        await trials.calibrate()
        units = [frozenset([edit]) for edit in range(24)]
        return any([await verified(trials, [claimed], units, i) for i in range(ATTEMPTS)])

    async def wrong(causes, claimed):
        return sum([await passes(seed, causes, frozenset(claimed)) for seed in range(200)])

    assert asyncio.run(wrong([{3}], {3})) >= 198
    for causes, claimed in [([{3}], {3, 9}), ([{3}], {9}), ([{3}, {5}], {3}), ([{3, 5}], {3})]:
        assert asyncio.run(wrong(causes, claimed)) <= 2


def test_independent_causes_get_their_own_cases():
    right = 0
    for seed in range(100):
        cluster = [Coins(str(i), 24, breaks({4 if i < 5 else 17}), seed) for i in range(8)]
        cases = {}
        for group in asyncio.run(attribute([cluster], in_turn)):
            for cause in group.explanation.causes:
                cases.setdefault(min(cause), set()).update(o.case.id for o in group.tested)
        right += cases == {4: set("01234"), 17: set("567")}
    assert right >= 95


def test_no_single_odd_reply_changes_the_answer():
    class OnceWrong(Coins):
        async def fails(self, edits, n):
            failed = await super().fails(edits, n)
            return failed != (list(self.drawn).index((edits, n)) == self.odd)

    for odd in range(40):
        coins = OnceWrong("a", 24, breaks({13}, broken=1, sound=0), 0)
        coins.odd = odd
        assert asyncio.run(explain(coins)).causes == (frozenset({13}),)
