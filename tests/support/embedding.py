"""A scripted embeddings endpoint: texts are as alike as the words that they share."""

import re
import zlib

from backslide.checks.registry import all_checks
from backslide.comparing.excuses import from_transcript
from backslide.core.types import Case
from support.server import Raw

DRIFT = {"model": "openai:words", "entailment": False}


def vector(text):
    counts = [0.0] * 256
    for word in re.findall(r"[^\W\d]+", text.lower()) or ["?"]:
        counts[zlib.crc32(word.encode()) % 256] += 1
    return counts


def with_embeddings(chat, embed=vector):
    """A script that answers chat requests with `chat`, and embedding requests itself."""

    def script(asked):
        if not asked.path.endswith("/embeddings"):
            return chat(asked)
        texts = enumerate(asked.body["input"])
        return Raw({"data": [{"index": i, "embedding": embed(text)} for i, text in texts]})

    return script


def change(project, replies, cases=None, **settings):
    """A committed suite and an edited prompt. `replies` maps a case to its (old, new) reply.

    A reply may be a function, for a model that varies. `replies` may be edited afterwards.
    """
    cases = cases or {}
    listed = [{"id": name, "query": name, **cases.get(name, {})} for name in replies]
    project.suite(listed, "Old.", **{"drift": DRIFT} | settings)
    project.commit()
    project.write("prompt.txt", "New.")

    def chat(asked):
        reply = replies[asked.user][asked.system.strip() == "New."]
        return reply() if callable(reply) else reply

    project.server.script = with_embeddings(chat)


async def drift_between(engine, old, new):
    """The drift check's result on two replies, each written as a transcript."""
    case = Case("pair", expect=engine.suite.scope.expect)
    replies = map(from_transcript, (old, new))
    return await engine.check_pair(all_checks()["drift"], case, *replies)


def chats(server):
    """How many replies the server was asked for."""
    return sum(not asked.path.endswith("/embeddings") for asked in server.requests)


def days(number):
    return f"You can return the item within {number} days."
