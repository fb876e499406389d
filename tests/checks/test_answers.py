"""`answers` reads a reply's conclusion, and `label` its spelling. Rows: `right => reply`."""

import pytest

from support.checking import checked

QUERY = "A tray holds 30 eggs. I use half, and then buy 15. True or false, or which of A to D?"


def rows(table):
    return [line.strip().replace("¶", "\n").split(" => ") for line in table.strip().splitlines()]


RIGHT = r"""
    30 => Half of 30 is 15. Buying 15 more makes 15 + 15 = 30.¶¶Final answer: 30
    30 => Half of 30 is 15, which leaves 15. Buying 15 more makes 30.
    30 => 15 + 15 = 30 eggs
    30 => **30**¶¶Half of 30 is 15, and 15 more were bought.
    18 => She sells 16 - 7 = 9 eggs. So she makes $18 a day. Let me know if that helps!
    18 => 9 * 2 = 18¶#### 18
    18 => Then $9 \times 2$ gives $\boxed{18}$.
    18 => The answer is 18, not 20.
    18 => The answer is 18 (9 eggs at 2 each).
    18 => Answer: First she has 9 eggs. Then 9 * 2 = 18.
    18 => {"reasoning": "9 * 2, though 20 is near", "answer": 18}
    1000 => It comes to $1,000.00.
    14 days => You have 14 days. Refunds take 5 days.
    1989 => It fell on November 9, 1989.
    False => 1900 divides by four, so it seems true. But the answer is False.
    no => No, it is not. Yes-men would say otherwise.
    B => A is too small, and C too large. The answer is (B).
    B => B. Option A is too small.
    Paris => Good question! It is Paris. Enjoy your trip.
    Paris => Lyon is large. So the answer is:¶¶Paris
    Paris => {"city": "Paris"}
    35 => Die Hälfte ist 15. Die Antwort lautet 35.
"""
WRONG = r"""
    30 => Half of 30 is 15, which leaves 15. Buying 15 more makes 15 + 15 = 35.¶¶Final answer: 35
    30 => Half of 30 is 15. Then 15 + 15 = 35.
    30 => So of the 30 eggs you end with 35.
    9 => She sells 16 - 7 = 9 eggs. So she makes $18.
    9 => She has 9 * 2 = 18 eggs.
    9 => First she has 9. She doubles that to 18.
    9 => 16 - 7 = 9¶#### 18
    9 => We get 9, and so $\boxed{18}$.
    9 => The answer is 9. Wait, I slipped. The answer is 18.
    9 => The answer is 9. Wait, I slipped. Actually it is 18.
    9 => {"reasoning": "16 - 7 = 9", "answer": 18}
    9 => It is not 9.
    9 => It is 19.
    False => It is false that only odd centuries are skipped. So the answer is True.
    B => B looks right at first. The answer is C.
    Paris => Paris is the largest. Final answer: Lyon
    Paris => It is not Paris.
    Paris => I do not know.
"""
UNDECIDED = """
    9 => The answer is 9 or 18.
    9 => She sells 7 on Monday. She sells 9 on Tuesday. She sells 4 on Friday.
    B => A is small. B is middling. C is large.
    Paris => Paris is the largest. Therefore, Lyon.
    Paris => Paris is large, but the capital is Lyon.
"""


@pytest.mark.parametrize(
    ("status", "right", "reply"),
    [
        (status, *row)
        for status, table in {"pass": RIGHT, "fail": WRONG, "error": UNDECIDED}.items()
        for row in rows(table)
    ],
)
def test_the_conclusion_decides(status, right, reply):
    result = checked("answers", reply, right, query=QUERY)
    assert result.status == status and "crashed" not in result.detail


@pytest.mark.parametrize(
    ("label", "reply"),
    rows("""
        返品 => 返品。
        配送 => 「配送」
        退货 => 《退货》。
        retour => « Retour ».
        Rückgabe => „Rückgabe.“
        वापसी => वापसी।
        واپسی => واپسی۔
        refund => " refund. "
        1.0 => 1
        1 => 1.0
    """),
)
def test_a_label_may_have_any_scripts_quotes_and_full_stop(label, reply):
    assert checked("label", reply, label).status == "pass"


@pytest.mark.parametrize(
    ("label", "reply"), [("C", "C#"), ("NET", ".NET"), ("1.1", "1.10"), ("1", "10"), ("a", "a?")]
)
def test_other_marks_make_another_label(label, reply):
    assert checked("label", reply, label).status == "fail"
