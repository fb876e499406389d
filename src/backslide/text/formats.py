"""Tells YAML and code from prose."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.jsontext import JsonError, dump_json, parse_json
from backslide.core.yamltext import parse_yaml
from backslide.text.content import body_of

_YAML_FENCE = re.compile(r"\s*(?:`{3,}|~{3,}) ?ya?ml\b", re.IGNORECASE)
_YAML_OPENING = re.compile(r"\s*(?:---\s*\n|#.*\n\s*)*(?:- +)?[a-z_][\w.-]*:\s")
_FENCED = re.compile(r"^[ \t]*(`{3,}+|~{3,}+) ?(\w*).*\n((?s:.*?))(?:^[ \t]*\1|\Z)", re.MULTILINE)
NOT_CODE = ("json", "yaml", "yml", "text", "txt", "plaintext", "markdown", "md", "csv")
_CODE_OPENING = re.compile(
    r"\s*+(?:#!/|#include\b|(?:async )?(?:def|fn|func|function) \w+\(|class \w+ ?[(:{]"
    r"|(?:from [\w.]+ )?import [\w{*]|(?:const|let|var) \w+ = |public (?:class|static) "
    r"|SELECT\s|WITH \w+ AS\b|(?:INSERT INTO|DELETE FROM|CREATE TABLE) |UPDATE \w+ SET\b)"
)
_CODE_LINE = re.compile(r"[;{]\s*$|^\s*[})\]]|^\s*[\w.]+\(.*\)\s*$|^\s*(?:if|for|while|else)\b.*:$")


@lru_cache(maxsize=64)
def structure_of(output: str) -> tuple[str, Any]:
    """A reply's format and value: "JSON" or "YAML" and its data, or else "prose" and its text.

    "Note: it is late" and any Markdown list are YAML too. So unless a fence names the language,
    the reply must open with a key in lower case.
    """
    body = output[slice(*body_of(output))]
    with suppress(JsonError, UsageError):
        if body.lstrip().startswith(("{", "[")):
            return "JSON", parse_json(body)
        is_yaml = _YAML_FENCE.match(output) or _YAML_OPENING.match(body)
        if is_yaml and isinstance(value := parse_yaml(body, ""), dict | list):
            return "YAML", parse_json(dump_json(value))
    return "prose", output.strip()


def split_code(text: str) -> tuple[str, str]:
    """The text with its code blanked, at the same length, and that code."""
    code: list[str] = []

    def blanked(block: re.Match[str]) -> str:
        if block[2].lower() in NOT_CODE or not (block[2] or _is_code(block[3])):
            return block[0]
        code.append(block[3])
        return "\n" * len(block[0])

    prose = _FENCED.sub(blanked, text)
    return ("\n" * len(text), text) if not code and _is_code(text) else (prose, "".join(code))


def _is_code(text: str) -> bool:
    """Whether it opens as a program does, or half of its lines are statements."""
    lines = [line for line in text.splitlines() if line.strip()]
    statements = sum(bool(_CODE_LINE.search(line)) for line in lines)
    return bool(_CODE_OPENING.match(text)) or 2 * statements >= len(lines) > 2
