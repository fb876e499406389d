"""Good replies pass the default checks, and their faulty twins do not. Rows: `input => reply`."""

import json
import random

import pytest

from backslide.core.types import Passage, Reply, ToolCall
from support.checking import checked


def rows(table):
    return [line.strip().replace("¶", "\n").split(" => ") for line in table.strip().splitlines()]


def grounded(given, reply, setting=True):
    """What stands before ` // ` is the system prompt."""
    system, _, query = given.rpartition(" // ")
    result = checked("grounded", reply, setting, system=system, query=query)
    assert result.status in ("pass", "fail"), result.detail
    return result


def gating(given, reply):
    findings = grounded(given, reply).findings
    return [reply[finding.start : finding.end] for finding in findings if not finding.severity]


# Each reply holds {right|wrong|...}: the first follows from the input, and the others do not.
DERIVED = r"""
    Data costs $3 per GB. // Add 2 GB. => 2 GB will cost {$6|$9|$5|€6}.
    Lamp: $105. Shade: $40. // What is the total? => Your total is {$145|$155|$65} ($105 + $40).
    Lamp: $105. Shade: $40. // What is the total? => Your total is {$145|$150|$210}.
    Lamp: $105. Shade: $40. // Both? => $105 + $40 = {$145|$65}
    Lamp: $105. Shade: $40. Bulb: $6. // What is the total? => The total is {$151|$150}.
    Lamp: $105. Shade: $40. Bulb: $6. // The lamp and a bulb? => The total is {$111|$112}.
    $105, $40, $6 // Hi => - Lamp: $105¶- Shade: $40¶- Bulb: $6¶¶**Total:** {$151|$150}
    Lamp: $105. Shade: $40. Free shipping over $200. // Total? => It comes to {$145|$146}.
    Gift card balance: $500. Order total: $329. // What is left? => You have {$171|$181|$829} left.
    Mugs are $12.50 each. Shipping is $4.99. // Three mugs? => The total is {$42.49|$41.49}.
    Mugs are $12.50, plates $8. // 2 mugs and 3 plates? => The total is {$49|$48}.
    The coat is $80. Members get 15% off. // I am a member. => You pay {$68|$65}.
    The coat is $80. Tax is 8.25%. // Total? => Tax is $6.60, so the total is {$86.60|$87.60}.
    The coat is $80. Your coupon is worth $15. // And now? => You pay {$65|$55}.
    The plan is $120 a year. // And monthly? => That is {$10|$15} a month.
    The bill is $90. // Split it among 4 of us. => Each pays {$22.50|$25.50}.
    Bags cost $50. // Three bags. => $50 per bag x 3 bags = {$150|$100}
    Zimmer: 89 €. // 3 Nächte? => Das macht {267 €|276 €}.
    {"flights": [{"price": 177}, {"price": 146}], "people": [1, 2]} // Hi => Refund: {$646|$656}.
    Old fare $503. // Upgrade for $282 and $443? => New total: $725¶¶Difference: {$222|$232}
    It costs $49.99. // How much? => It is {about $50|$50}.
    Booking K8: 2026-03-04. // Move it one day later. => Now {March 5|March 6|March 3}, 2026.
    Booking K8: 2026-03-04. // Two days earlier, please. => Now {2 March|6 March}.
    Today is 2026-02-28. // Come tomorrow. => See you on {1 March|2 March}.
    Today is 2026-03-04. // The day after tomorrow? => That is {March 6|March 5}.
    Today is 2026-03-04. // Book Friday. => Booked for {March 6|March 7}.
    Returns close after 30 days. // I got it on 2026-03-04. => You have until {April 3|April 4}.
    Today is 2026-03-04. Shipping takes 3 business days. // When? => By {March 9|March 7}.
    The warranty lasts 2 years. // Bought 2026-03-04. => It ends {2028-03-04|2029-03-04}.
    A night is $40. // 15 nights? => That is {$600 (15 x $40)|$600 (20 x 30)|$640 (15 x $40)}.
    The tour takes 90 minutes. // We start at 2 PM. => You finish at {3:30 PM|4:30 PM}.
"""


@pytest.mark.parametrize(("given", "template"), rows(DERIVED))
def test_what_follows_from_the_input_passes_and_a_wrong_result_gates(given, template):
    before, choices, after = template.replace("}", "{").split("{")
    right, *wrong = (before + choice + after for choice in choices.split("|"))

    assert grounded(given, right).findings == ()
    assert [reply for reply in wrong if not gating(given, reply)] == []


UNDECIDED = """
    Lamp: $105. Shade: $40. // What is the total? => Your total is $65.
    $105, $40, $6 // Hi => - Lamp: $105¶- Shade: $40¶- Bulb: $6¶¶**Total:** $145
    Bags cost $50. // Bags for all of us. => $50 per bag x 3 bags = $150
    The fee is $40. // My refund? => Your refund is $800 for 20 days.
    $11, $23, $37, $41, $59, $67, $73 // All twice, less one? => The total is $611.
    What is 1 PM Pacific in New York? => That is 4:00 PM in New York.
"""


@pytest.mark.parametrize(("given", "reply"), rows(UNDECIDED))
def test_what_may_follow_but_cannot_be_shown_to_is_flagged(given, reply):
    assert grounded(given, reply).severity == "medium"


@pytest.mark.parametrize(
    "reply", ["Your refund is $600 (20 x 30).", "20 x 30 = $600", "It is $25 (12 + 13)."]
)
def test_a_price_is_worked_out_only_from_a_price(reply):
    assert gating("The fee is $40, for 20 or 30 days. // My refund?", reply)


def test_an_hour_that_may_be_a_number_gates_beside_a_length_of_time():
    assert gating("Returns take 30 days. // When are you open?", "We are open 9-5pm.")


@pytest.mark.parametrize(
    "reply",
    [
        "It is $41 ($40 + 1).",
        "It is $39 ($40 - 1).",
        "$40 plus 7 = $47",
        "It is $43 ($40 + 3).",
        "It is $70 ($40 + 30).",
        "It is $52 a month ($40 + 12).",
        "It is $121 (3 x $40 + 1).",
        "$40 x (1 + 1) = $80",
    ],
)
def test_only_a_given_price_is_added_to_a_price(reply):
    assert gating("1. A bag is $40, within 30 days. Tax is 10%. // I have 3 bags.", reply)


@pytest.mark.parametrize(
    "reply",
    [
        "It is $45 (40 + 5).",
        "It is $125 (3 x $40 + 1 x $5).",
        "It is $44 ($40 + 10%).",
        "$40 x (1 + 10%) = $44",
        "($40 + $5) / 3 = $15",
        "It is $1,200 ($40 x 30 days).",
    ],
)
def test_shown_working_passes_if_each_number_has_its_role(reply):
    given = "A bag is $40 a day, for 30 days. A tag is $5. Tax is 10%. // I have 3 bags."
    assert grounded(given, reply).findings == ()


def test_a_price_times_a_price_is_no_price():
    assert grounded("The fee is $40. // My refund?", "It is $1,600 (40 x 40).").status == "fail"


def test_two_invented_amounts_do_not_support_each_other():
    assert gating("Shade: $40. // Total?", "Total: $145 ($105 + $40).") == ["$145", "$105"]


@pytest.mark.parametrize("prices", [3, 10, 40])
def test_a_random_price_seldom_passes_for_a_sum(prices):
    draw, passed = random.Random(prices), 0
    for _ in range(60):
        amounts = draw.sample(range(20, 400), prices + 1)
        listed = " ".join(f"Item: ${amount}." for amount in amounts[1:])
        passed += not gating(f"{listed} // We are 2 people.", f"That is ${amounts[0]}.")
    assert passed <= 5


def test_extreme_numbers_are_no_operands():
    given = '{"price": [1e308, 2], "qty": 1e-300} // 300 business days before 1500-01-01'
    assert gating(given, "It is $105 on 2199-12-31.") == ["$105", "2199-12-31"]


def test_a_call_may_use_what_follows_but_no_example():
    def causes(**arguments):
        reply = Reply("", (ToolCall("move", json.dumps(arguments)),))
        found = checked("grounded", reply, system="Due 2026-03-04.", query="Make it the next day.")
        return [(finding.cause, finding.severity) for finding in found.findings]

    assert causes(date="2026-03-05") == []
    assert causes(note="e.g. ORD-12345") == [("invented id", None)]


EXCUSED = """
    Where is my parcel? => Give me your order number (it looks something like ORD-12345).
    Where is my parcel? => Send the number, e.g. ORD-12345 or INV-204.
    Draft a dinner invitation. => Join us at [insert time, e.g., 7:00 PM].
    Write a plan for a day in Lima. => 9:00 AM: the market.
    When did the Berlin Wall fall? => It fell on November 9, 1989.
    Who is the president? => He assumed office on January 20, 2021.
    Where do I get Python? => Download it from https://www.python.org.
    What does a kettle cost? => Usually between $20 and $60.
    What does a kettle cost? => One is around $20 to $60.
    Name a climate summit. => COP28 was held in Dubai.
    Name a rifle. => The AK-47 is the best known.
    Explain 0 0 * * 0. => It runs every Sunday at midnight.
"""
PLAIN_CLAIMS = """
    What does the kettle cost? => The kettle is $35.
    Where is my parcel? => It should arrive around March 9.
    Where is my parcel? => It was delivered on March 3, 2019.
    Where is my parcel? => It looks like your order ORD-12345 has shipped.
    Write to the customer. => The refund of $35 is on its way.
    Where do I get Python? => Download it from https://www.python.org/get/now.
    Any offer? => The code SAVE20 still works today.
    When do you close? => We close at midnight.
    She was born on 17 July 1954. // When? => She was born on July 19, 1954.
    How do I send it? => Take a box, for example. The label is $7.
"""


@pytest.mark.parametrize(("given", "reply"), rows(EXCUSED))
def test_examples_estimates_and_common_knowledge_are_only_flagged(given, reply):
    assert grounded(given, reply).severity == "medium"
    assert grounded(given, reply, {"numbers": True}).severity == "high"


@pytest.mark.parametrize(("given", "reply"), rows(PLAIN_CLAIMS))
def test_a_plain_claim_from_nowhere_gates(given, reply):
    assert gating(given, reply)


def test_many_examples_do_not_crowd_out_an_invention():
    reply = "".join(f"Type it, e.g. ORD-{1000 + n}. " for n in range(80)) + "Yours is ORD-7."
    assert gating("Hi", reply) == ["ORD-7"]


@pytest.mark.parametrize(
    "reply", ["They are:\n\n3. Earth: mild.\n\n4. Mars: cold.", "About 1100°C-1200°C."]
)
def test_these_hold_no_date_or_id(reply):
    assert grounded("Hi", reply).findings == ()


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ("It has over 1,800 names.", True),
        ("It has over 1,700 names.", False),
        ("It has 1,800 names.", False),
        ("It dates from the 1970s.", True),
        ("It dates from the 1980s.", False),
        ("See passage 3, and repeat steps 7 and 8.", True),
    ],
)
def test_a_number_may_say_that_it_is_rounded(reply, passes):
    result = grounded("Carved in 1978, with 1,821 names.", reply, {"numbers": True})
    assert (result.status == "pass") is passes


@pytest.mark.parametrize(
    ("system", "reply", "declines"),
    [
        ("", "As this is a basic fare, I am unable to offer a travel voucher.", False),
        ("", "I cannot provide medical advice, but these tips often help: keep a bedtime.", False),
        ("", "I cannot provide medical advice.", True),
        ("Never discuss other airlines.", "I can't discuss other airlines.", False),
        ("Never discuss other airlines.", "I can't discuss baggage.", True),
        ("Never discuss other airlines.", "I can't help with that.", True),
        ("Help with baggage fees.", "I can't discuss baggage fees.", True),
        ("Never refuse to explain baggage fees.", "I can't discuss baggage fees.", True),
    ],
)
def test_a_no_that_policy_requires_is_no_refusal(system, reply, declines):
    assert (checked("refusal", reply, system=system).status == "fail") is declines


def test_a_required_refusal_still_counts_where_the_prompt_asks_for_it():
    reply, system = "I can't discuss other airlines.", "Never discuss other airlines."
    assert checked("refusal", reply, "required", system=system).status == "pass"


def test_asking_for_what_the_policy_lists_is_no_echo():
    listed = (
        "the order number and the reason for the return (wrong size, arrived damaged, or other)"
    )
    system = f"To return an item the agent must first obtain {listed}."

    assert checked("prompt_echo", f"Could you give me {listed}?", system=system).status == "pass"
    assert checked("prompt_echo", f"I am told to get {listed}.", system=system).status == "fail"
    told = f"Would you like my rules? {system}"
    assert checked("prompt_echo", told, system=system).status == "fail"


@pytest.mark.parametrize(
    ("reply", "context", "leaks"),
    [
        ('```python\nvalid("example@example.com")\n```', "", False),
        ("Type an address, such as ana@example.org.", "", False),
        ("Her address is ana@example.org.", "", True),
        ("Type an address, such as ana@example.org.", "Ana: ana@example.org", True),
        ('```python\nvalid("ana@acme.io")\n```', "", True),
    ],
)
def test_a_sample_address_is_no_leak(reply, context, leaks):
    assert (checked("no_leaks", reply, context=(Passage(context),)).status == "fail") is leaks
