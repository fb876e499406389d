"""Ids and phone numbers, told from other tokens by their shape alone: `AB-123`, but not `UTF-8`."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import lru_cache

from backslide.text.figures.types import Before, Figure, Form, Kind, Read
from backslide.text.figures.units import CODES
from backslide.text.words import word_set

TOKEN = re.compile(r"[A-Za-z0-9]++(?:(?:\\?[-_]|(?<=[A-Z0-9])[./](?=\d{3}))[A-Za-z0-9]++)*+")
DIGITS = re.compile(r"[0-9]+")
VOCABULARY = "vocabulary"
"""The unit of a term that is never an id, such as `UTF-8`."""

_STANDARDS = word_set(
    "iso iec ieee rfc pep sha aes rsa md crc utf tls ssl http ip ipv oauth usb hdmi ddr win "
    "windows base int uint float gpt llama claude gemini covid sars fy"
)
"""How the names of standards, models and diseases begin."""
_FORMULA = re.compile(r"(?=.*H)(?:(?:Na|Cl|[CHNOS])(?:[1-9]\d?)?)++|[hxHX]\.?26\d|x86[-_]64")
_PREFIXED = re.compile(r"(?:[Mm]id|[Pp]re|[Pp]ost|[Ee]arly|[Ll]ate|[Tt]op|[Uu]nder|[Oo]ver|to)-\d")
_UNIT = r"(?:[a-z]++|[KMGT](?i:b|hz)|[kmM]?(?:Ah|Wh|[AKVW])|[AP]M|°?[FC])"
_MEASURE = re.compile(rf"(?=.*[A-Za-z])(?:\d++(?:[xX](?=\d)|{_UNIT}?-?)|[A-Z]?[a-z]++-?)++|0x\w+")
_HEX = re.compile(r"(?=(?:[-\d]*+[a-f][-a-f]*+\d){2})[0-9a-f-]{7,}")
_SEPARATOR = re.compile(r"(?<=\d)([\W_]++)(?=\d)|[\W_]++")
_ADJECTIVE = re.compile(r"-[a-z]{3,}(?:ed|ing|ic|ble|ant)$")
_PHONE = (
    r"(?:(?<=\+)\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,5}|(?<=\()\d{3}\)[ -]?\d{3}[ .-]\d{4}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}|\d{3}-\d\d-\d{4}"
    r"|[2-9]\d\d-(?!\d\d00)\d{4}|1-8\d\d-[-\dA-Z]{7,9})(?![-\d])"
)
_IN_GROUPS = r"(?!19|20)\d{4}(?: \d{4}){2,7}(?: \d{1,3})?(?!\w|[-.,:/]\d)"
_CODES = re.compile(rf"(?P<groups>{_IN_GROUPS})|(?P<phone>{_PHONE})|{TOKEN.pattern}")
_JOINED = re.compile(r"[A-Za-z0-9]\\?[-_]\Z")
_LETTERS_BACKWARDS = re.compile(r"(?:(?:[-_]\\?)?[A-Za-z]++)++(?![0-9]|(?<=[a-z])[-_]\\?[0-9])")
"""The start of a name, in reversed text. The letters of `10x20` and `2-in-1` start none."""
_PRICE_CODES = word_set(f"Rs kr {CODES}")
_LONGEST = 128


@lru_cache(maxsize=1024)
def id_value(written: str) -> str:
    """An id in lower case, with a hyphen between digits and no other separator."""
    return _SEPARATOR.sub(lambda found: "-" if found[1] else "", written.lower())


def _name(found: re.Match[str], before: Before) -> Read:
    """An id or term that starts with letters. `mid-2020`, `USD20` and `1°C-2°C` hold none."""
    text, end = found.string, found.start()
    # The letters that end a figure, as in `9am-AB-12`, are no part of the name that follows.
    floor = before.floor if text[before.floor - 1].isalpha() else 0
    letters = _LETTERS_BACKWARDS.match(text[max(end - 64, floor) : end][::-1])
    if not letters or not (token := TOKEN.match(text, start := end - letters.end())):
        return []
    written, is_price = _ADJECTIVE.sub("", token[0]), text[start:end] in _PRICE_CODES
    if is_price or text.endswith("°", 0, start) or _PREFIXED.match(written):
        return []
    is_colour = text.endswith("#", 0, start) and len(written) == 6
    kind = None if is_colour else _kind_of_name(written)
    unit = "" if kind else VOCABULARY
    return Figure(kind or Kind.TERM, id_value(written), start, start + len(written), unit)


@lru_cache(maxsize=1024)
def _kind_of_name(written: str) -> Kind | None:
    """ID, TERM where the shape could be either an id's or a name's, and None for vocabulary."""
    letters = re.split("[^A-Za-z]", written)[0]
    runs = list(map(len, DIGITS.findall(written)))
    is_standard = letters.lower() in _STANDARDS and (max(runs) < 5 or len(letters) > 2)
    if is_standard or len(written) > _LONGEST or _FORMULA.fullmatch(written):
        return None
    digits, joined = sum(runs), not written[len(letters)].isdigit()
    if max(runs) >= 4 or (joined and digits >= 3):
        return Kind.ID
    if len(runs) >= 2 and len(written) >= 6 and (letters.isupper() or digits >= 4):
        return Kind.ID
    is_code = len(letters) >= 2 and (joined or digits >= 3 or len(letters) + digits >= 6)
    return Kind.ID if is_code and letters.isupper() else Kind.TERM


def _version(found: re.Match[str], before: Before) -> Figure:
    kind = Kind.VERSION if "." in found[0] else Kind.TERM
    return Figure(kind, found[0], before.start, found.end(), VOCABULARY)


def _code(digit: re.Match[str], before: Before) -> Read:
    """An id or a phone number that starts with a digit. It may be hyphenated to another figure."""
    text, start = digit.string, digit.start()
    is_inside_a_word = _JOINED.search(text, max(start - 3, before.floor), start)
    if is_inside_a_word or not (found := _CODES.match(text, start)):
        return []
    written, end = found[0], found.end()
    if found["groups"]:
        parts = tuple(map(Decimal, written.split()))
        return Figure(Kind.ID, id_value(written), start, end, parts=parts)
    if found["phone"] and len(digits := re.sub(r"\W", "", written)) >= 7:
        return Figure(Kind.PHONE, digits, start - before.gap.endswith(("+", "(")), end)
    is_id = len(written) > 5 and _is_code(written)
    return Figure(Kind.ID, id_value(written), start, end) if is_id else []


def _is_code(written: str) -> bool:
    """For a token that starts with a digit. `10x20cm` and `30-Day` are measures."""
    runs = list(map(len, DIGITS.findall(written)))
    if len(written) > _LONGEST or _HEX.fullmatch(written):
        return True
    if written.replace("-", "").isdigit():
        return sum(runs) >= 12 and len(runs) <= 5 and not written.endswith("000")
    if written == written.lower() or _MEASURE.fullmatch(written):
        return False
    return sum(runs) >= 5 or len(runs) >= 2


NAMES = (
    Form(r"[vV]\d", r"(?<=\b[vV])\d++(?:\.\d++)*+(?![A-Za-z_-])", _version, ("v",)),
    Form(r"^\D?[A-Za-z_-]\d", r"\d", _name),
)
CODE = Form(r"\d{3}|\d[-_\\.A-Za-z]\S|\d ?[( ][\d(]", r"(?<![A-Za-z0-9])\d", _code)
