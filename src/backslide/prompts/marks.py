"""Roles and images that a template marks in its own text, as Prompty and dotprompt do.

A mark is written as private characters, and the filled text is cut at those. So a loop can write
messages, and a case's value cannot pass itself off as a role.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from backslide.core.messages import attachment_at
from backslide.core.types import Attachment, Message

HISTORY = "history"
"""The role of the place at which a case's earlier messages go."""

_ROLE, _MEDIA, _END = "\U000f0001", "\U000f0002", "\U000f0003"
_SENT_ROLES = ("system", "developer", "user", "assistant")


def role_mark(role: str) -> str:
    return f"{_ROLE}{role}{_END}"


def media_mark(address: str) -> str:
    return f"{_MEDIA}{address}{_END}"


def marked_messages(filled: str, first_role: str) -> Iterator[Message]:
    """Raises a ValueError for a role or an image that cannot be sent."""
    sections = re.split(f"{_ROLE}(.*?){_END}", filled)
    for written, text in zip([first_role, *sections[1::2]], sections[::2], strict=True):
        if (role := written.strip().lower()) not in (*_SENT_ROLES, HISTORY):
            raise ValueError(f'has the role "{role}". Use system, user or assistant.')
        parts: list[str | Attachment] = []
        for index, piece in enumerate(re.split(f"{_MEDIA}(.*?){_END}", text)):
            if index % 2:
                parts.append(attachment_at(piece.strip(), Attachment("image/jpeg")))
            elif piece.strip():
                parts.append(piece.strip())
        if parts or role == HISTORY:
            yield Message(role, "").with_parts(parts)
