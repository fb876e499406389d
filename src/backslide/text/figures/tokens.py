"""What a token of letters and digits is, going by its own shape: `ORD-123` or `UTF-8`."""

from __future__ import annotations

import re
from functools import lru_cache

from backslide.text.figures.types import Kind
from backslide.text.words import word_set

TOKEN = re.compile(r"[A-Za-z0-9]++(?:(?:\\?[-_]|(?<=[A-Z0-9])[./](?=\d{3}))[A-Za-z0-9]++)*+")
DIGITS = re.compile(r"[0-9]+")
LONGEST = 128

_ID_PREFIXES = word_set("ord order sku doc kb faq inv invoice tkt ticket ref rma po txn")
_VOCABULARY = re.compile(
    r"(?:iso|iec|ieee|ansi|nist|fips|ecma|rfc|pep|pkcs|secp|windows|gpt|llama|claude|gemini)(?![a-z]).*"
    r"|(?:sha|aes|rsa|hmac|ecdsa|ddr\d|fy|q[1-4](?=\D)|h[12](?=\D))"
    r"(?:[-_]?(?:[a-z]++|\d{1,4}+(?!\d)))*+"
    r"|(?:utf|ucs|latin|md|crc|soc|pci|tls|ssl|https?|ipv?|oauth|saml|wpa|usb|hdmi|ddr|pcie|cat|rj"
    r"|wi-?fi|win|base|bf|fp|arm|amd|html|css|python|mp|hdr|covid|sars|hiv|hpv|omega|pm|spf|upf"
    r"|argon|pbkdf|log|ps|u?int|float)(?:[-_]?(?:[a-z]++|\d\d?+(?!\d)))*+"
    r"|[hx]\.?26\d|x86[-_]64|rs-?(?:232|485)|[ehr]s(?:256|384|512)|ed25519|http-?[1-5]\d\d"
    r"|cp-?125\d|(?:es|cr)20\d\d|[a-z]1\d[a-z]|[a-z]\d"
)
_FORMULA = re.compile(r"(?=.*H)(?:(?:Na|Cl|Ca|Fe|[CHNOS])(?:[1-9]\d?)?)++")
_UNIT = r"(?:[a-z]++|[KMGT](?i:b|hz)|[kmM]?(?:Ah|Wh|[AKVW])|[AP]M|[FC])"
_MEASURE = re.compile(rf"(?=.*[A-Za-z])(?:\d++(?:[xX](?=\d)|{_UNIT}?-?)|[A-Z]?[a-z]++-?)++")
_HEX = re.compile(r"(?=(?:[-\d]*+[a-f][-a-f]*+\d){2})[0-9a-f-]{7,}")
_LITERAL = re.compile(r"0x[0-9A-F]{1,16}")
_OPENING = re.compile(r"([A-Za-z]*)([-_\\]?)")
_SEPARATOR = re.compile(r"(?<=\d)([\W_]++)(?=\d)|[\W_]++")


@lru_cache(maxsize=1024)
def id_value(written: str) -> str:
    """An id in lower case, with a hyphen between digits and no other separator."""
    return _SEPARATOR.sub(lambda found: "-" if found[1] else "", written.lower())


def shape(value: str) -> str:
    """What the ids of one family share: `doc9` for `doc3` and `doc12`, or a count of digits."""
    return "9" * len(value) if value.isdigit() else DIGITS.sub("9", value)


def is_measure(written: str) -> bool:
    """Whether a token is quantities and the words joined to them: `10x20cm`, `30-Day`."""
    return bool(_MEASURE.fullmatch(written))


def kind_of_name(written: str) -> Kind | None:
    """For a token that starts with a letter: ID, TERM where it is doubtful, None for vocabulary."""
    if len(written) > LONGEST or _VOCABULARY.fullmatch(written.lower()):
        return None
    opening, runs = _OPENING.match(written), list(map(len, DIGITS.findall(written)))
    assert opening
    letters, joined, digits = opening[1], bool(opening[2]), sum(runs)
    capitals = letters.isupper()
    if max(runs) >= 4 or (letters.lower() in _ID_PREFIXES and (joined or capitals)):
        return Kind.ID
    if _FORMULA.fullmatch(written):
        return None
    if len(runs) >= 2 and len(written) >= 6 and (capitals or digits >= 4):
        return Kind.ID
    if capitals and len(letters) >= 2:
        enough = 3 - joined - (len(letters) >= 4)
        return Kind.ID if digits >= enough else Kind.TERM
    return Kind.ID if digits >= 3 and joined else Kind.TERM


def is_code(written: str) -> bool:
    """Whether a token that starts with a digit is an id, with no word to say so."""
    if len(written) > LONGEST:
        return True
    runs = list(map(len, DIGITS.findall(written)))
    if written.replace("-", "").isdigit():
        long_enough = sum(runs) >= (9 if len(runs) == 1 else 12) and len(runs) <= 5
        return long_enough and not written.endswith("000")
    if _HEX.fullmatch(written):
        return True
    if written == written.lower() or is_measure(written) or _LITERAL.fullmatch(written):
        return False
    return sum(runs) >= 5 or len(runs) >= 2
