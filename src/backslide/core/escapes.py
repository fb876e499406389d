"""Text with its escapes undone, so that a value is seen however a program wrote it down."""

from __future__ import annotations

import re
from functools import lru_cache

from backslide.core.normal import Reading, normal, plain

_ESCAPE = re.compile(
    r"\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})|\\u([0-9a-fA-F]{4})"
    r"|%([2-7][0-9a-fA-F])|\\([bfnrt\"'/\\])"
)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_DEEPEST = 3
"""JSON in a JSON string, quoted once more by a message."""


@lru_cache(maxsize=8)
def readings(text: str) -> tuple[Reading, ...]:
    """The text as written, with each layer of JSON or URL escapes undone, and as it is seen."""
    layers = _layers(text)
    found = {reading.text: reading for reading in layers}
    for layer in (layers[0], layers[-1]):
        for reading in (normal(layer), plain(layer)):
            found.setdefault(reading.text, reading)
    return tuple(found.values())


def unescaped(text: str) -> Reading:
    """The text with all its JSON and URL escapes undone."""
    return _layers(text)[-1]


def _layers(text: str) -> list[Reading]:
    layers = [Reading(text)]
    while len(layers) <= _DEEPEST and ("\\" in text or "%" in text) and _ESCAPE.search(text):
        layers.append(layers[-1].sub(_ESCAPE, _character))
        text = layers[-1].text
    return layers


def _character(escape: re.Match[str]) -> str:
    high, low, unit, byte, letter = escape.groups()
    if letter:
        return _CONTROLS.get(letter, letter)
    return bytes.fromhex((unit or byte or high + low).zfill(4)).decode("utf-16-be", "replace")
