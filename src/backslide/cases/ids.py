"""The id of a case that has none. Waivers name a case by it, so it is frozen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from backslide.cases.fields import CaseFields
from backslide.core.hashes import digest
from backslide.core.jsontext import text_or_json
from backslide.core.types import Message, Passage


def content_hash(
    fields: CaseFields, context: Sequence[Passage], category: str, variables: Mapping[str, Any]
) -> str:
    """Each message enters it as a role and one text."""
    query, messages = fields.query, [_flat(raw) for raw in fields.messages]
    if not query and messages and messages[-1].role == "user":
        query = messages.pop().content
    later = filter(None, [fields.attach, [turn.query for turn in fields.turns]])
    return digest(query, messages, context, category, sorted(variables.items()), *later)[:8]


def _flat(raw: dict[str, Any]) -> Message:
    role, content = str(raw.get("role")).strip().lower(), raw.get("content", raw)
    if not raw.get("content"):
        content = raw.get("tool_calls") or raw.get("refusal") or content
    elif isinstance(content, list) and all(_is_text_part(part) for part in content):
        content = "\n".join(str(part["text"]) for part in content)
    return Message("system" if role == "developer" else role, str(text_or_json(content)))


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and "text" in part
