"""Ids and phone numbers, told from other tokens by their shape alone: `AB-123`, but not `UTF-8`."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import lru_cache

from backslide.text.figures.types import Figure, Kind, Spot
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
_LETTERS_BEHIND = re.compile(r"(?:(?:[-_]\\?)?[A-Za-z]++)*+")
_ADJECTIVE = re.compile(r"-[a-z]{3,}(?:ed|ing|ic|ble|ant)$")
_PHONE = re.compile(
    r"(?:(?<=\+)\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,5}|(?<=\()\d{3}\)[ -]?\d{3}[ .-]\d{4}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}|\d{3}-\d\d-\d{4}"
    r"|[2-9]\d\d-(?!\d\d00)\d{4}|1-8\d\d-[-\dA-Z]{7,9})(?![-\d])"
)
_IN_GROUPS = re.compile(r"(?!19|20)\d{4}(?: \d{4}){2,7}(?: \d{1,3})?(?!\w|[-.,:/]\d)")
_LONGEST = 128


@lru_cache(maxsize=1024)
def id_value(written: str) -> str:
    """An id in lower case, with a hyphen between digits and no other separator."""
    return _SEPARATOR.sub(lambda found: "-" if found[1] else "", written.lower())


def read_name(spot: Spot, floor: int) -> Figure | None:
    """The id or term that starts with the letters before these digits. None for `mid-2020`."""
    text = spot.text
    behind = _LETTERS_BEHIND.match(text[max(floor, spot.start - 64) : spot.start][::-1])
    assert behind
    start = spot.start - behind.end()
    if not behind.end() or not (token := TOKEN.match(text, start)) or token.end() <= spot.start:
        return None
    written = _ADJECTIVE.sub("", token[0])
    if text.endswith("°", 0, start) or _PREFIXED.match(written):  # 1100°C-1200°C is a range.
        return None
    kind = None if text.endswith("#", 0, start) and len(written) == 6 else _kind_of_name(written)
    unit = "" if kind else VOCABULARY
    return Figure(kind or Kind.TERM, id_value(written), start, start + len(written), unit)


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


def read_code(spot: Spot, token: re.Match[str]) -> Figure | None:
    """The id or phone number that starts with these digits."""
    text, start = spot.text, spot.start
    if groups := _IN_GROUPS.match(text, start):
        parts = tuple(map(Decimal, groups[0].split()))
        return Figure(Kind.ID, id_value(groups[0]), *groups.span(), parts=parts)
    if (phone := _PHONE.match(text, start)) and len(digits := re.sub(r"\W", "", phone[0])) >= 7:
        return Figure(Kind.PHONE, digits, start - spot.gap.endswith(("+", "(")), phone.end())
    if len(token[0]) > 5 and _is_code(token[0]):
        return Figure(Kind.ID, id_value(token[0]), *token.span())
    return None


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
