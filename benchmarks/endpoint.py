"""A chat endpoint on loopback that costs next to nothing. It prints its address, then serves.

The path's first part is the latency in milliseconds: /200/chat/completions.
"""

import asyncio
import json
import socket

from aiohttp import web

WORDINGS = (
    "Thanks for getting in touch about {}. It left our warehouse this morning, and the carrier "
    "expects to bring it to you soon. You can follow it from your account page.",
    "Thanks for writing to us about {}. It left our warehouse this morning, and the carrier "
    "expects to deliver it to you soon. You can follow it from your account page.",
)


async def chat(request):
    body = await request.json()
    if latency := int(request.match_info["latency"]):
        await asyncio.sleep(latency / 1000)
    system, user = (message["content"] for message in body["messages"])
    reply = WORDINGS["kind" in system].format(user.split()[-1])
    message = {"role": "assistant", "content": json.dumps({"intent": "shipping", "reply": reply})}
    return web.json_response(
        {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 40, "completion_tokens": 50, "total_tokens": 90},
        }
    )


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/{latency}/chat/completions", chat)
    listener = socket.create_server(("127.0.0.1", 0), backlog=256)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)
