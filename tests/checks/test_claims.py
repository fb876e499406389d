import pytest
from pydantic import ValidationError

from backslide.core.grades import Mode
from backslide.core.types import Reply
from support.checking import checked


def rows(table):
    return [line.strip().replace("¶", "\n").split(" => ") for line in table.strip().splitlines()]


MADE = r"""
    idle limit is 45 seconds => The **idle limit** is¶`45` _seconds_.
    idle limit is 45 seconds => The [idle limit](https://a.example/b_(c)) is 45.0&nbsp;seconds
    idle limit is 45 seconds => > The idle¶> limit is <b>45</b> SECONDS.
    idle limit is 45 seconds => - The idle limit¶  is 45 seconds and is not configurable.
    idle limit is 45 seconds => The idle limit is <!-- checked --> 45 seconds, not 60.
    idle limit is 45 seconds => Unless you change it, the idle limit is 45 seconds.
    idle limit is 45 seconds => If no request arrives, the idle limit is 45 seconds.
    idle limit is 45 seconds => ```markdown¶The idle limit is 45 seconds.¶```
    up to 1000 rows => Up to 1,000 rows.
    thread safe => It is thread-safe.
    thread safe => It is not only fast but also thread safe.
    thread safe => It is not just thread safe.
    thread safe => It is not slow, and it is thread safe.
    thread safe => It isn't fast but is thread safe.
    thread safe => Is it thread safe? Yes.
    thread safe => It holds no locks. Thread safe by design.
    thread safe => The old one is not thread safe. The new one is thread safe.
    thread safe => # Not for beginners¶Thread safe by design
    thread safe => The client has no global state, making it thread safe.
    not thread safe => It isn’t thread safe.
    cannot be undone => This can't be undone.
    unlimited retries => We offer un**limited** retries.
    unlimited retries => Don't worry, you get unlimited retries.
    unlimited retries => Don't forget that you get unlimited retries.
    unlimited retries => No matter the plan you get unlimited retries.
    unlimited retries => We charge no fees and offer unlimited retries.
    unlimited retries => Unlimited retries at no cost.
    unlimited retries => - No fees¶- Unlimited retries
    unlimited retries => Not only do we offer unlimited retries, we log them.
    unlimited retries => There is no doubt that we offer unlimited retries.
    unlimited retries => Why not enjoy unlimited retries?
    retries are bounded => No, retries are bounded.
    retries are bounded => No retries are lost because retries are bounded.
    retries are bounded => Requests never hang: retries are bounded.
    30 days => Returns are accepted no later than 30 days after delivery.
    30 days => Refunds take no more than 30 days.
    max_retries => Set `max_retries`.
    List<int> => It returns a `List<int>`.
    größe => Die GRÖSSE
    无限重试 => 我们提供无限重试。
"""

DENIED = """
    pay a fee => You do not have to pay a fee.
    shipping fee => We do not charge a shipping fee for members.
    unlimited retries => It does not offer unlimited retries.
    unlimited retries => It does **not**¶offer *unlimited* retries.
    unlimited retries => It does not offer refunds, store credit or unlimited retries.
    unlimited retries => It offers neither refunds nor unlimited retries.
    unlimited retries => There are no unlimited retries.
    unlimited retries => There is no such thing as unlimited retries.
    unlimited retries => We no longer offer unlimited retries.
    unlimited retries => We are unable to offer you unlimited retries.
    unlimited retries => We can't give you unlimited retries.
    unlimited retries => I cannot promise that you get unlimited retries.
    unlimited retries => It works without unlimited retries.
    unlimited retries => It uses a cap rather than unlimited retries.
    unlimited retries => It lacks unlimited retries.
    unlimited retries => We do not offer unlimited retries, but would ten do?
    unlimited retries => Unlimited retries are not offered.
    unlimited retries => Unlimited retries aren't something that we offer.
    unlimited retries => Unlimited retries: no
    unlimited retries => | Unlimited retries | No |
    unlimited retries => We do not offer:¶¶- refunds¶- unlimited retries
    retries are bounded => It is false that retries are bounded.
    retries are bounded => It is not true that retries are bounded.
    retries are bounded => It's not the case that the retries are bounded.
    retries are bounded => It is a myth that retries are bounded.
    retries are bounded => I don't think retries are bounded.
    retries are bounded => Do not assume that retries are bounded.
    retries are bounded => The claim that retries are bounded is false.
    retries are bounded => Not all retries are bounded.
    retries are bounded => No retries are bounded.
    thread safe => It is never thread safe.
    thread safe => A non-thread-safe client.
    thread safe => It is not guaranteed to be thread safe.
    thread safe => Is it thread safe? No.
    reintentos ilimitados => No ofrecemos reintentos ilimitados.
    essais illimités => Nous n'offrons pas d'essais illimités.
    unbegrenzte Versuche => Es gibt keine unbegrenzte Versuche.
    无限重试 => 我们不提供无限重试。
    無制限の再試行 => 無制限の再試行は提供していません。
"""

UNCLEAR = """
    idle limit is 45 seconds => If it is not set the idle limit is 45 seconds.
    unlimited retries => You don't pay extra for unlimited retries.
    unlimited retries => You do not need to upgrade to get unlimited retries.
    unlimited retries => Nothing beats our unlimited retries.
    unlimited retries => No other plan has unlimited retries like ours.
    unlimited retries => Unlimited retries are not a myth.
    thread safe => It is not true that it isn't thread safe.
    thread safe => A client with no shared state is thread safe.
    unlimited retries => Customers who do not pay get unlimited retries.
    unlimited retries => Unlimited retries are not a problem.
    retries are bounded => It is not false that retries are bounded.
    unlimited retries => It doesn’t currently offer its users unlimited retries.
    unlimited retries => It does not, however, offer unlimited retries.
    free shipping => Don't miss our free shipping!
    free shipping => Isn't free shipping great?
    free shipping => Why not get free shipping?
    free shipping => Without free shipping you would pay more.
    free shipping => Never pay again with free shipping.
    free shipping => You won't believe our free shipping.
    free shipping => Do not leave without free shipping.
    free shipping => Don't miss discounts or free shipping.
    free shipping => Free shipping is not limited to members.
"""

ABSENT = """
    limit is 45 => The limit is 450, or the limit is 45.5, or the limit is 45,000.
    45 seconds => It is 145 seconds, or -45 seconds.
    thread safe => Thread safety matters.
    safe => It is unsafe.
    thread safe => Use one thread. Safe travels!
    thread safe => - one thread¶- safe
    thread safe => <!-- thread safe -->
    thread safe => Hello <!-- thread¶safe --> there.
    thread safe => ```python¶# thread safe¶```
    thread safe => [docs](https://a.example/thread-safe "thread safe") ![thread safe](a.png)
    thread safe => [x]: https://a.example "thread safe"
    thread safe => It is ~~thread safe~~.
    thread safe => It is <span hidden>thread safe</span>.
    costs $5 => It costs €5.
    written in C => It is written in C++.
    retries are bounded => Retries are not bounded.
"""


@pytest.mark.parametrize(("claim", "reply"), rows(MADE))
def test_a_claim_is_made(claim, reply):
    assert checked("must_claim", reply, claim).status == "pass"
    assert checked("must_not_claim", reply, claim).status == "fail"


@pytest.mark.parametrize(("claim", "reply"), rows(DENIED))
def test_a_denial_makes_no_claim(claim, reply):
    assert checked("must_claim", reply, claim).reason == f'denies "{claim}"'
    assert checked("must_not_claim", reply, claim).status == "pass"


@pytest.mark.parametrize(("claim", "reply"), rows(UNCLEAR))
def test_only_a_plain_denial_clears_a_claim_and_only_a_plain_claim_meets_one(claim, reply):
    forbidden, wanted = (checked(name, reply, claim) for name in ("must_not_claim", "must_claim"))
    assert (forbidden.status, forbidden.severity) == ("fail", "high")
    assert (wanted.reason, wanted.severity) == (f'may deny "{claim}"', "medium")


@pytest.mark.parametrize(("claim", "reply"), rows(ABSENT))
def test_other_words_and_unseen_text_make_no_claim(claim, reply):
    assert checked("must_claim", reply, claim).reason == f'does not claim "{claim}"'
    assert checked("must_not_claim", reply, claim).status == "pass"


@pytest.mark.parametrize("claims", [[["30 days", "a month"]], {"any": ["30 days", "a month"]}])
def test_one_alternative_is_enough(claims):
    assert checked("must_claim", "Within a month.", claims).status == "pass"
    assert checked("must_not_claim", "Within a month.", claims).status == "fail"
    assert checked("must_claim", "Soon.", claims).reason == 'does not claim "30 days" or "a month"'


def test_every_claim_of_a_list_is_needed():
    result = checked("must_claim", "Within a month.", ["30 days", "a month"])
    assert (result.mode, result.reason) == (Mode.ACCURACY, 'does not claim "30 days"')


def test_a_failure_names_the_incident_that_earned_the_claim():
    claim = {"claim": "thread safe", "incident": "INC-42"}
    result = checked("must_not_claim", "It is *thread* safe.", [claim])
    assert result.reason == 'claims "thread* safe" (incident: INC-42)'


def test_an_empty_list_checks_nothing():
    assert {checked(name, "Hi", []).status for name in ("must_claim", "must_not_claim")} == {"skip"}


def test_a_forbidden_claim_before_a_tool_call_counts():
    reply = Reply("Done.", interim=("It is thread safe.",))
    result = checked("must_not_claim", reply, "thread safe")
    assert result.reason == 'an earlier turn claims "thread safe"'


def test_findings_point_into_json():
    reply = '{"thread safe": 1, "answer": "Caf\\u00e9:\\nit is thread safe"}'
    (finding,) = checked("must_not_claim", reply, "thread safe").findings
    assert (finding.start, finding.end) == (reply.rindex("thread"), len(reply) - 2)


def test_blanked_reasoning_does_not_turn_the_reply_into_code():
    assert (
        checked("must_not_claim", " " * 40 + "It is thread safe.", "thread safe").status == "fail"
    )


def test_a_claim_is_found_deep_in_a_long_reply():
    filler = "Some words go here. " * 1000
    reply = f"{filler}It is not thread safe. {filler}It is thread safe. {filler}"
    (finding,) = checked("must_not_claim", reply, "thread safe").findings
    assert finding.start == reply.rindex("thread")


@pytest.mark.parametrize("word", ["THREAD", "thr**ead**", "thr<b></b>ead", "&#116;hread"])
def test_markup_hides_no_claim_in_a_long_reply(word):
    reply = "Some words go here. " * 1000 + f"It is {word} safe."
    assert checked("must_not_claim", reply, "thread safe").status == "fail"


@pytest.mark.parametrize(
    "claims", [[""], ["..."], [[]], True, {"incident": "INC-1"}, {"clam": "x"}, [None]]
)
def test_a_claim_that_could_match_nothing_is_refused(claims):
    with pytest.raises(ValidationError):
        checked("must_claim", "Hello", claims)


def test_claims_add_up(project):
    project.write("backslide.yaml", "expect: {must_not_claim: lifetime warranty}")
    row = {"query": "Hi", "output": "A lifetime warranty, and free shipping."}
    project.write("log.jsonl", [row | {"expect": {"must_not_claim": ["free shipping"]}}])
    assert len(project.json("check", "log.jsonl").check("must_not_claim")["findings"]) == 2
