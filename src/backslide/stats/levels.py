"""How one comparison shares out its chance of a false alarm. The first four add up to 5%."""

CONFIRM_LEVEL = 0.01
"""For the bets on all suspects together."""
HABIT_LEVEL = 0.01
"""For the traits of replies whose rate moved across the suite."""
SUITE_LEVEL = 0.02
CATEGORY_LEVEL = 0.01
"""For the sign tests on the whole suite, and on all of its categories together."""
LIMIT_LEVEL = 0.0025
"""For each of `gate.cost` and `gate.latency` that is set. It comes out of the sign tests' part."""


def share_of_each(sign_tests: int, limits: int) -> float:
    """The share of SUITE_LEVEL and CATEGORY_LEVEL that each of so many sign tests may spend."""
    return (1 - limits * LIMIT_LEVEL / (SUITE_LEVEL + CATEGORY_LEVEL)) / sign_tests
