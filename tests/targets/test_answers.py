"""What an application returns is a reply, a vendor's response around one, or an error."""

import json

import pytest

from backslide.core.errors import EndpointError
from backslide.targets.answers import reply_of
from support.server import Say, anthropic_body, converse_body, openai_body, responses_body

CUT = Say("Sorry", [("refund", {})], "max_tokens")
CALL = {"name": "refund", "args": {}}
BROKEN = {"type": "ai", "content": "Done.", "invalid_tool_calls": [{"name": "refund", "args": "{"}]}
PARTS = [{"text": "Sorry", "function_call": None}, {"text": None, "function_call": CALL}]


@pytest.mark.parametrize(
    "answer",
    [
        *(body(CUT, "m") for body in (openai_body, anthropic_body, responses_body, converse_body)),
        {"candidates": [{"content": {"parts": PARTS}, "finish_reason": "MAX_TOKENS"}]},
        {
            "message": {"role": "assistant", "content": "Sorry", "tool_calls": [CALL]},
            "done": True,
            "done_reason": "length",
        },
    ],
)
def test_each_vendors_response_gives_its_text_calls_and_ending(answer):
    reply = reply_of(answer, "it")
    assert (reply.said, reply.finish) == (("Sorry", (("refund", "{}"),)), "length")


@pytest.mark.parametrize(
    "answer",
    [
        {"error": "no index", "request_id": "r1"},
        {"errors": [{"message": "no index"}], "data": None},
        {"statusCode": 500, "body": "Internal error"},
        {"status_code": "503"},
        {"errorMessage": "timed out", "errorType": "Timeout"},
        {"success": False, "answer": "Try later."},
        {"status": "error", "message": "no index"},
        {"ok": False, "detail": "no index"},
        {"isError": True, "content": [{"type": "text", "text": "no index"}]},
        BROKEN,
        {"messages": [{"type": "human", "content": "Hi"}, BROKEN]},
    ],
)
def test_an_answer_that_is_shaped_as_an_error_is_no_reply(answer):
    with pytest.raises(EndpointError, match="reported an error"):
        reply_of(answer, "it")


@pytest.mark.parametrize(
    "answer",
    [{"errors": [], "fixed": "Hi"}, {"success": True, "n": 1}, {"status": "failed", "order": 7}],
)
def test_other_objects_are_the_reply_and_so_is_anything_under_output(answer):
    assert json.loads(reply_of(answer, "it").text) == answer
    assert reply_of({"output": {"errors": ["typo"]}}, "it").text == '{"errors": ["typo"]}'


def test_an_mcp_result_gives_its_text():
    answer = {"isError": False, "content": [{"type": "text", "text": "Fine."}]}
    assert reply_of(answer, "it").text == "Fine."


def test_an_applications_output_is_what_ships():
    assert reply_of(said := "<think>The key is 1234.</think>Fine.", "it").text == said


@pytest.mark.parametrize(
    "answer",
    [
        {"type": "assistant", "content": "Hi"},
        {"type": "model", "content": "Hi", "price": 5},
        {"type": "ai", "content": "Hi", "price": 5},
        {"role": "assistant", "content": "Hi", "note": "For staff only."},
        {"messages": [{"type": "assistant", "content": "Hi"}], "price": 5},
    ],
)
def test_json_that_resembles_a_message_is_checked_whole(answer):
    assert json.loads(reply_of(answer, "it").text) == answer


@pytest.mark.parametrize(
    "message",
    [
        {"type": "ai", "content": "Hi", "id": "1", "response_metadata": {"a": 1}, "example": False},
        {"role": "assistant", "content": "Hi", "reasoning_content": "Hm.", "audio": None},
        {"role": "model", "parts": [{"text": "Hi"}]},
    ],
)
def test_a_message_with_only_its_vendors_keys_gives_its_text(message):
    assert reply_of(message, "it").text == "Hi"
