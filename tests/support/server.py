"""A scripted model server on loopback that speaks each wire format."""

import json
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Asked:
    """One request, as the script sees it."""

    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        return self.body.get("messages", [])

    @property
    def system(self):
        chat = [m["content"] for m in self.messages if m["role"] == "system"]
        return self.body.get("system") or "".join(chat)

    @property
    def user(self):
        said = [m["content"] for m in self.messages if m["role"] == "user"]
        return [text for text in said if isinstance(text, str)][-1]


@dataclass
class Say:
    """A reply, sent in the format that was asked for. `calls` holds (name, arguments)."""

    text: str | None = ""
    calls: list = field(default_factory=list)
    finish: str | None = None
    model: str | None = None
    refusal: str | None = None
    tokens: tuple = (10, 5)


@dataclass
class Raw:
    """A response as it is: bytes, text, or anything else as JSON."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Cut:
    """No response: the connection is closed after this many seconds."""

    after: float = 0


def failure(status, message="it went wrong", headers=None, **error):
    """An error that may be retried without a wait."""
    headers = {"retry-after-ms": "1"} if headers is None else headers
    return Raw({"error": {"message": message, **error}}, status, headers)


def openai_body(say, model):
    calls = [
        {
            "id": f"call_{index}",
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for index, (name, a) in enumerate(say.calls)
    ]
    message = {"role": "assistant", "content": say.text, "refusal": say.refusal}
    finish = say.finish or ("tool_calls" if calls else "stop")
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": say.model or model,
        "choices": [
            {"index": 0, "finish_reason": finish, "message": message | {"tool_calls": calls}}
        ],
        "usage": {
            "prompt_tokens": say.tokens[0],
            "completion_tokens": say.tokens[1],
            "total_tokens": sum(say.tokens),
        },
    }


def anthropic_body(say, model):
    text = [{"type": "text", "text": say.text}] if say.text else []
    calls = [
        {"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": arguments}
        for index, (name, arguments) in enumerate(say.calls)
    ]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": say.model or model,
        "content": text + calls,
        "stop_reason": say.finish or ("tool_use" if calls else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": say.tokens[0], "output_tokens": say.tokens[1]},
    }


def responses_body(say, model):
    text = [{"type": "output_text", "text": say.text, "annotations": []}] * (say.text is not None)
    refusal = [{"type": "refusal", "refusal": say.refusal}] * bool(say.refusal)
    message = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed"}
    calls = [
        {"type": "function_call", "call_id": f"call_{n}", "name": name, "arguments": json.dumps(a)}
        for n, (name, a) in enumerate(say.calls)
    ]
    return {
        **{"id": "resp_1", "object": "response", "created_at": 1, "model": say.model or model},
        **{"parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
        "status": "incomplete" if say.finish else "completed",
        "incomplete_details": say.finish and {"reason": say.finish},
        "output": [message | {"content": text + refusal}] * bool(text + refusal) + calls,
    }


def converse_body(say, model):
    calls = [
        {"toolUse": {"toolUseId": f"call_{index}", "name": name, "input": arguments}}
        for index, (name, arguments) in enumerate(say.calls)
    ]
    content = [{"text": say.text}] * bool(say.text) + calls
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": say.finish or ("tool_use" if calls else "end_turn"),
        "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
        "metrics": {"latencyMs": 1},
    }


SHAPES = {"messages": anthropic_body, "responses": responses_body, "converse": converse_body}


class Server(ThreadingHTTPServer):
    """Set `script` to a function of Asked that gives text, Say, Raw or Cut."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = lambda asked: "Fine."
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def answers(self, *replies):
        """Give these replies in turn, and then the last one for good."""
        queue = list(replies)
        self.script = lambda asked: queue.pop(0) if len(queue) > 1 else queue[0]

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        asked = Asked(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(asked)
        answer = self.server.script(asked)
        if isinstance(answer, Cut):
            time.sleep(answer.after)
            self.close_connection = True
            return
        if not isinstance(answer, Raw):
            shape = SHAPES.get(self.path.partition("?")[0].rpartition("/")[2], openai_body)
            say = Say(answer) if isinstance(answer, str) else answer
            answer = Raw(shape(say, body.get("model")))
        data = answer.body if isinstance(answer.body, str | bytes) else json.dumps(answer.body)
        data = data.encode() if isinstance(data, str) else data
        self.send_response(answer.status)
        headers = {"content-type": "application/json", "content-length": len(data)}
        for name, value in (headers | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
