import pytest

from backslide.core.messages import UNSEEN, read_calls, read_messages
from backslide.core.types import Attachment, Message, ToolCall
from backslide.core.vendors import parse_response

PNG = "iVBORw0KGgo="
URL = f"data:image/png;base64,{PNG}"
ARGS = {"id": 7}
CONVERSATIONS = {
    "chat": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Where?"},
                {"type": "image_url", "image_url": {"url": URL}},
            ],
        },
        {
            "role": "assistant",
            "content": None,
            "audio": None,
            "function_call": None,
            "provider_specific_fields": {},
            "tool_calls": [
                {
                    "id": "c1",
                    "type": "function",
                    "function": {"name": "look", "arguments": '{"id": 7}'},
                    "extra_content": {"google": {}},
                }
            ],
        },
        {"role": "tool", "tool_call_id": "c1", "content": "Lyon"},
    ],
    "responses": [
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Where?"},
                {"type": "input_image", "image_url": URL},
            ],
        },
        {"type": "reasoning", "id": "rs", "summary": []},
        {"type": "function_call", "id": "fc", "call_id": "c1", "name": "look", "arguments": ARGS},
        {"type": "function_call_output", "call_id": "c1", "output": "Lyon"},
    ],
    "anthropic": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Where?"},
                {
                    "type": "image",
                    "source": {"type": "base64", "media_type": "image/png", "data": PNG},
                },
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                {"type": "tool_use", "id": "c1", "name": "look", "input": ARGS, "caller": {}},
            ],
        },
        {
            "role": "user",
            "content": [
                {
                    "type": "tool_result",
                    "tool_use_id": "c1",
                    "content": [{"type": "text", "text": "Lyon"}],
                }
            ],
        },
    ],
    "bedrock": [
        {
            "role": "user",
            "content": [{"text": "Where?"}, {"image": {"format": "png", "source": {"bytes": PNG}}}],
        },
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c1", "name": "look", "input": ARGS}}],
        },
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "Lyon"}]}}],
        },
    ],
    "langchain": [
        {
            "type": "human",
            "data": {
                "content": ["Where?", {"type": "image", "base64": PNG, "mime_type": "image/png"}]
            },
        },
        {"type": "ai", "content": "", "tool_calls": [{"name": "look", "args": ARGS, "id": "c1"}]},
        {"lc": 1, "kwargs": {"type": "tool", "content": "Lyon", "tool_call_id": "c1"}},
    ],
    "opentelemetry": [
        {
            "role": "user",
            "parts": [
                {"type": "text", "content": "Where?"},
                {"type": "blob", "mime_type": "image/png", "modality": "image", "content": PNG},
            ],
        },
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "c1", "name": "look", "arguments": ARGS}],
        },
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Lyon"}]},
    ],
}


@pytest.mark.parametrize("vendor", CONVERSATIONS)
def test_one_conversation_reads_alike_from_every_vendor(vendor):
    assert read_messages(CONVERSATIONS[vendor]) == (
        Message("user", "Where?", ("Where?", Attachment("image/png", PNG))),
        Message("assistant", "", tool_calls=(ToolCall("look", '{"id": 7}', "c1"),)),
        Message("tool", "Lyon", tool_call_id="c1"),
    )


def test_gemini_results_find_their_calls_by_name():
    calls = [{"text": None, "functionCall": {"name": name, "args": {}}} for name in "ab"]
    results = [{"function_response": {"name": name, "response": {"is": name}}} for name in "ba"]
    asked, second, first = read_messages(
        [
            {"role": "model", "parts": [{"text": "Hm.", "thought": True}, *calls]},
            {"role": "user", "parts": results},
        ]
    )
    assert asked.content == ""
    assert [call.id for call in asked.tool_calls] == [first.tool_call_id, second.tool_call_id]
    assert first.content == '{"is": "a"}'
    assert first.tool_call_id != second.tool_call_id


def test_a_tools_data_is_not_taken_for_parts():
    (result,) = read_messages([{"role": "tool", "content": [{"type": "book", "id": 1}]}])
    assert result.content == '[{"type": "book", "id": 1}]'


@pytest.mark.parametrize(
    "part",
    [
        {"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}},
        {"type": "file", "file": {"file_id": "file-1"}},
        {"inline_data": {"mime_type": "video/mp4", "data": "AA=="}},
        {"type": "server_tool_use", "name": "web_search", "input": {}},
    ],
)
def test_what_cannot_be_sent_is_refused_unless_it_is_only_read(part):
    raw = [{"role": "user", "content": [part]}]
    with pytest.raises(ValueError, match=r"message 1 holds .* cannot be sent"):
        read_messages(raw)
    assert read_messages(raw, logged=True)[0].parts == (UNSEEN,)


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        ("Hello", "should be a mapping"),
        ({"content": "Hello"}, 'has no "role"'),
        ({"role": "user", "contnet": "Hello"}, 'has no "content"'),
        ({"role": "narrator", "content": "Hello"}, 'has the role "narrator"'),
        ({"role": "assistant", "tool_calls": [3]}, "is not in a known format"),
    ],
)
def test_a_bad_message_is_named(raw, said):
    with pytest.raises(ValueError, match=f"message 2 {said}"):
        read_messages([{"role": "user", "content": "Hi"}, raw])


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "content": [{"type": "text", "text": "Hi", "odd": 1}]},
        {"role": "user", "parts": [{"text": "Hi", "odd": 1}]},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a", "odd": 1}}]},
        {"role": "user", "content": [{"type": "document", "source": {"url": "a"}, "odd": 1}]},
        {"role": "user", "content": [{"type": "tool_result", "content": "Done", "odd": 1}]},
        {"role": "assistant", "content": [{"toolUse": {"name": "find", "odd": 1}}]},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "find", "odd": 1}}]},
        {"type": "function_call", "name": "find", "odd": 1},
    ],
)
def test_a_key_inside_a_part_or_a_call_is_refused_unless_it_is_only_read(message):
    assert read_messages([message], logged=True)
    with pytest.raises(ValueError, match='message 1 has "odd"'):
        read_messages([message])


def test_calls_are_read_whatever_else_the_message_holds():
    blocks = [{"type": "novel"}, {"type": "tool_use", "id": "t", "name": "look", "input": {}}]
    assert read_calls({"content": blocks}) == (ToolCall("look", "{}", "t"),)
    assert read_calls({"function_call": {"name": "look", "arguments": '{"a'}})[0].arguments == '{"a'
    assert read_calls({"content": "Hello", "tool_calls": None}) == ()


def test_a_chat_reply_with_a_part_that_cannot_be_read_is_refused():
    content = [{"type": "text", "text": "Hi."}, {"type": "hologram", "data": "..."}]
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
    with pytest.raises(ValueError, match="no whole reply"):
        parse_response({"choices": [choice]})
