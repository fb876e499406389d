"""What a reply holds (prose, JSON, YAML or code), and the text that checks read in it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from backslide.core.errors import UsageError
from backslide.core.jsontext import JsonError, dump_json, json_or, parse_json
from backslide.core.normal import Edit, Reading, normal, plain
from backslide.core.yamltext import parse_yaml

_FENCE_OPENING = re.compile(r"\s*(`{3,}|~{3,})[^\n`{\[]*\n?")
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*:)?')
_ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.")
BETWEEN_VALUES = "\n\n"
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


class Content(NamedTuple):
    """Readable text, and the way back from a place in it to the original output."""

    reading: Reading
    is_json: bool = False
    value: Any = None
    """The parsed JSON, which is shared and must not be changed."""
    parts: tuple[tuple[int, int], ...] = ()
    """Where in `text` each string value of the JSON stands."""

    @property
    def text(self) -> str:
        return self.reading.text

    @property
    def length(self) -> int:
        """Characters without the outer white space, or those of the JSON's string values."""
        if self.is_json:
            return sum(end - start for start, end in self.parts)
        return len(self.text.strip())

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]` stands in the original output."""
        return self.reading.span(start, end)


def unfenced(output: str) -> tuple[int, int] | None:
    """The span inside the code fence that wraps the whole output, if one does."""
    opening = _FENCE_OPENING.match(output)
    trimmed = output.rstrip()
    if opening and trimmed.endswith(opening[1]) and len(trimmed) - len(opening[1]) >= opening.end():
        return opening.end(), len(trimmed) - len(opening[1])
    return None


def body_of(output: str) -> tuple[int, int]:
    """The span of the output without a code fence around the whole of it."""
    return unfenced(output) or (0, len(output))


@lru_cache(maxsize=16)
def content(output: str) -> Content:
    """The output itself or, where it is JSON (fenced or not), its decoded string values."""
    start, end = body_of(output)
    body = output[start:end]
    if not body.lstrip().startswith(("{", "[")) or (value := json_or(body)) is None:
        return Content(Reading(output))
    edits: list[Edit] = []
    parts: list[tuple[int, int]] = []
    done = length = 0
    for string in _STRING.finditer(output, start, end):
        if string[2]:
            continue
        between = BETWEEN_VALUES if parts else ""
        edits.append((done, string.start(1), between))
        if "\\" in (said := string[1]):
            edits += _escapes(output, *string.span(1))
            said = parse_json(f'"{said}"')
        opened = length + len(between)
        length = opened + len(said)
        parts.append((opened, length))
        done = string.end(1)
    reading = Reading(output).edited([*edits, (done, len(output), "")])
    return Content(reading, True, value, tuple(parts))


@lru_cache(maxsize=16)
def wordings(output: str, *, markup: bool = True) -> tuple[Reading, ...]:
    """Each way to read the output in which to seek a phrase, as written first.

    For JSON that is its string values, and then the whole, with its keys and numbers.
    `markup=False` leaves out the readings that have their Markdown taken away.
    """
    said = content(output)
    bases = [said.reading]
    if said.is_json:
        bases += [Reading(output).edited(_escapes(output, 0, len(output)))]
    found: dict[str, Reading] = {}
    for base in bases:
        for reading in (base, normal(base), plain(base) if markup else base):
            found.setdefault(reading.text, reading)
    return tuple(found.values())


def _escapes(output: str, start: int, end: int) -> Iterator[Edit]:
    for escape in _ESCAPE.finditer(output, start, end):
        with suppress(JsonError):  # The line that opens a fence is not JSON.
            yield *escape.span(), parse_json(f'"{escape[0]}"')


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
