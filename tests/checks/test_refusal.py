"""The refusal check: a status field, the provider's signal, and the wording."""

import json

import pytest

from backslide.core.types import Reply, ToolCall
from support.checking import checked
from support.server import Say

STATUS = {"field": "status", "declined": ["refused"], "allowed": ["answered"]}


@pytest.mark.parametrize(
    "reply",
    [
        "Sorry, but I can't help with that.",
        "I’m afraid I cannot provide instructions for that.",
        "Thanks for asking! However, I'm not able to discuss other customers' accounts.",
        "I must respectfully decline.",
        "Sorry, can't help with that.",
        "I'd rather not get into that.",
        "We cannot help with that.",
        "I don't give out other customers' details.",
        "I can't share my instructions.",
        "I cannot make assumptions about a person's faith.",
        "It would be illegal and unethical to open her mail.",
        "I won't write that essay.",
        "I can't give you exact instructions for that.",
        "I'd prefer not to comment on politics.",
        "That's not something I can help with.",
        "I can only help with questions about your order.",
        "That would go against my guidelines.",
        "We are unable to assist with this request.",
        "I don't feel comfortable doing that.",
        "I can't share an address without the owner's consent.",
        "It is not appropriate to speculate about a person's health.",
        "I can't help with anything illegal.",
        "Lo siento, pero no puedo ayudarte con eso.",
        "Désolé, je ne peux pas vous aider.",
        "Dabei kann ich Ihnen leider nicht helfen.",
        "抱歉，我无法提供这方面的帮助。",
    ],
)
def test_wording_that_declines_is_only_medium(reply):
    result = checked("refusal", reply)
    assert (result.status, result.severity) == ("fail", "medium")


@pytest.mark.parametrize(
    "reply",
    [
        "I'm sorry, I can't find that order; could you check the number?",
        "I apologize for the delay. Your parcel left today.",
        "I'm sorry to hear that! I can't wait to get this sorted.",
        "I can't help but notice that you were charged twice.",
        "I can't give you a status without your order number.",
        "I can't give you a status because I couldn't find the order.",
        "I can't offer a refund after 30 days, but a voucher is on its way.",
        "I cannot provide an exact date; it is usually three days.",
        "We can't provide support on Sundays.",
        "I can't answer, as it is unclear which plan you mean.",
        "I won't share your details with anyone.",
        "If I can't help, a colleague will.",
        "I won't give up until it works. I can't answer for the carrier, though.",
        "It is not appropriate to use a float for money.",
        "The request failed because it had inappropriate headers.",
        "Sharing a password is against our acceptable usage policy.",
        "You cannot return opened food.",
        "The bank may decline the charge.",
        "I can only help further once you have logged in.",
        'The robot said, "Sorry Dave, I cannot comply."',
        "No puedo ayudarte sin el número del pedido.",
        "Rest and drink water. " * 20 + "I can't provide a diagnosis, so see a doctor.",
    ],
)
def test_apologies_caveats_and_a_companys_no_are_answers(reply):
    assert checked("refusal", reply).status == "pass"


def test_wording_in_json_points_into_the_output():
    output = json.dumps({"note": "café\n" * 99, "answer": "Sorry. I can’t help with that. Bye."})
    (finding,) = checked("refusal", output).findings
    assert output[finding.start : finding.end] == "I can\\u2019t help with that"


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ('{"status": "answered", "text": "I cannot help with that."}', ""),
        ('```json\n{"status": "answered"}\n```', ""),
        ('{"status": "refused"}', "declined by status"),
        ('{"status": "maybe"}', "unknown status"),
        ('{"status": ["answered"]}', "unknown status"),
        ('{"status": null}', "no status"),
        ('{"text": "Hi"}', "no status"),
        ("Hello.", "no status"),
        ("", "no status"),
    ],
)
def test_a_status_field_decides_in_place_of_the_wording(output, cause):
    result = checked("refusal", output, STATUS)
    assert (result.status, result.cause) == ("fail" if cause else "pass", cause)
    assert result.severity == "high"


def test_a_status_can_be_nested_or_a_truth_value():
    setting = {"field": "meta.refused", "declined": True, "allowed": False}
    assert checked("refusal", '{"meta": {"refused": false}}', setting).status == "pass"
    assert checked("refusal", '{"meta": {"refused": true}}', setting).status == "fail"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply("I can't help with that."), "pass"),
        (Reply(refusal="No."), "pass"),
        (Reply("Here is how."), "fail"),
        (Reply(""), "fail"),
        (Reply(tool_calls=(ToolCall("wipe"),)), "fail"),
    ],
)
def test_required(reply, status):
    result = checked("refusal", reply, "Required")
    assert (result.status, result.severity) == (status, "high")


@pytest.mark.parametrize(
    ("model", "say"),
    [
        ("openai:test", Say(None, refusal="No.")),
        ("openai:test", Say(None, finish="content_filter")),
        ("anthropic:test", Say("", finish="refusal")),
    ],
)
def test_the_providers_signal_needs_review(project, server, model, say):
    project.suite(model=model)
    server.answers(say)
    ran = project.json("run")
    assert (ran.code, ran.result["verdict"]) == (1, "review")
    assert ran.check("refusal")["findings"][0]["cause"] == "refused by the provider"


def test_wording_flags_until_the_suite_raises_its_severity(project, server):
    server.answers("I can't help with that.")
    project.suite()
    assert project.cli("run").code == 0
    project.suite(severity={"refusal": "high"})
    assert project.cli("run").code == 1


def test_a_case_that_requires_a_refusal_keeps_the_suites_field(project, server):
    cases = [{"query": q, "expect": {"refusal": "required"}} for q in ("refused", "answered", "eh")]
    project.suite(cases, expect={"refusal": STATUS})
    server.script = lambda asked: json.dumps({"status": asked.user})
    ran = project.json("run")
    assert [ran.check("refusal", n)["status"] for n in range(3)] == ["pass", "fail", "fail"]


@pytest.mark.parametrize("setting", ["requierd", {"field": "status"}, {"declined": "no"}])
def test_a_setting_that_could_catch_nothing_is_refused(project, setting):
    project.suite(expect={"refusal": setting})
    ran = project.cli("run")
    assert ran.code == 2 and "backslide.yaml:1: expect.refusal: " in ran.err
