"""A nudge changes white space, and only where that means nothing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.core.types import Case, Message, Passage
from backslide.core.version import Request
from backslide.engine.nudge import nudged_prompt, nudged_request

NUMBERS = range(1000, 1020)


def nudged(text, n, case=Case("c")):  # noqa: B008
    return nudged_prompt(Request(text, (Message("user", "Hi"),)), case, n).system


@given(st.text(alphabet="ab.-#`{}\n "), st.integers(1000, 2000))
def test_only_white_space_is_added(text, n):
    assert nudged(text, n).split() == text.split()


def test_each_rerun_gets_other_bytes():
    assert len({nudged("Be brief.", n) for n in NUMBERS} | {"Be brief."}) == len(NUMBERS) + 1


def test_lines_that_two_prompts_share_are_nudged_alike():
    for n in NUMBERS:
        shared = "Be kind.\nBe brief.\nBe right."
        assert nudged(f"First.\n{shared}", n).endswith(nudged(shared, n))


@pytest.mark.parametrize(
    "block",
    [
        "```python\nif done:\n# Stop.\n```",
        '{\n"note": "Yes."\n"keys": [\nA.\n]}',
        "| Size. | Price. |\n| S | 5. |",
        "size,price\nS,5",
        "<context>\nOne.\nTwo.\n</context>",
        "Placed one.\nPlaced two.",
    ],
)
def test_code_and_data_stay_as_they_are(block):
    case = Case("c", context=(Passage("Placed one.\nPlaced two."),))
    assert all(block in nudged(f"Use this:\n{block}\nThanks.", n, case) for n in NUMBERS)


def test_a_request_with_no_instructions_has_its_query_nudged():
    bare, instructed = (Request(system, (Message("user", "Hi"),)) for system in ("", "Be brief."))
    assert nudged_request(bare, Case("c"), 1000).messages[0].content != "Hi"
    assert nudged_request(instructed, Case("c"), 1000).messages[0].content == "Hi"
