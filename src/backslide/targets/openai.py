"""The chat format's names, until their last two users import them from `bodies.py`."""

from backslide.core.providers import PROVIDERS
from backslide.core.version import Request
from backslide.targets import bodies

OPENAI = PROVIDERS["openai"]


def chat_messages(request: Request) -> list[bodies.Json]:
    return bodies.chat_messages(request.messages)
