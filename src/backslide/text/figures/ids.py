"""Order numbers, SKUs and document ids, told apart from terms such as `UTF-8`."""

from __future__ import annotations

import re
from functools import lru_cache

from backslide.text.figures.types import LETTER, Figure, Kind, Reading, Spot, word_set
from backslide.text.figures.units import UNITS

PREFIXES = word_set("ord order sku doc kb faq inv invoice tkt ticket ref rma po case txn id item")
"""Letters that make an id of any number, however short."""
NAMED_BY_ID = word_set(
    "order orders sku skus invoice invoices ticket tickets tracking booking reservation reference "
    "ref confirmation rma case claim account customer transaction shipment serial document doc "
    "article item product part policy coupon voucher promo receipt package parcel user "
    "pedido orden factura referencia commande facture référence bestellung auftrag rechnung "
    "ordine fattura encomenda bestelling заказ заказа"
)
_ALSO_COUNTED = word_set(
    "case claim account customer document article item product part policy package parcel user "
    "orders invoices tickets coupon voucher promo receipt"
)
_NUMBER_WORDS = word_set("number numbers no nr num id ids code n nº número numéro numero номер")
_LINKING_WORDS = word_set("is was are es est ist lautet é è de du del")
_UNSPACED_LABEL = re.compile(r"(?:订单|訂單|单号|编号|注文|番号|주문|번호)[号號是为はが는 :#*]*$")

_TERMS = word_set(
    "utf ucs iso iec ieee ansi ascii cp latin windows win rfc pep sha md aes rsa des crc hmac ecdsa "
    "ed fips nist soc pci tls ssl http ipv ip oauth saml wpa usb hdmi ddr lpddr pcie cat rj rs wifi "
    "base int uint float bf fp x arm amd es ecma html css python py mp h hdr gpt llama claude "
    "gemini covid sars hiv hpv omega fy q pm spf upf cr lr argon pbkdf log i ps"
)
_SHORT_TERMS = word_set("x h q i ip es cp md ed rs cr lr pm ps mp py bf fp cat log win des")
_BEFORE_A_NUMBER = word_set(
    "mid pre post early late top under over sub age grade level tier step phase stage day week "
    "type class size page version and to by of in on for"
)
TOKEN = re.compile(r"[A-Za-z0-9]++(?:(?:\\?[-_]|(?<=[A-Z0-9])[./](?=\d{3}))[A-Za-z0-9]++)*+")
_TOKEN_BEHIND = re.compile(r"(?:[-_]?\\?[A-Za-z]++)*+")
_ADJECTIVE = re.compile(r"-(?:[a-z]{3,}ed|[a-z]{3,}ing|like|specific|compatible|compliant)$")
_FORMULA = re.compile(r"(?:(?:Na|Cl|Ca|Fe|[CHNOS])(?:[1-9]\d?)?)+")
_UNIT = r"(?:[a-z]++|[KMGT](?i:b|hz)|[kmM]?(?:Ah|Wh|[AKVW])|[AP]M|[FC])"
_MEASURE = re.compile(rf"(?:\d++(?:[xX](?=\d)|{_UNIT}?-?)|[A-Z]?[a-z]++-?)++")
"""Quantities and the words joined to them: `10x20cm`, `128GB-256GB`, `30-Day`."""
_HEX = re.compile(r"(?=(?:[-\d]*+[a-f][-a-f]*+\d){2})[0-9a-f-]{7,}")
_PHONE = re.compile(
    r"(?:(?<=\+)\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,5}|(?<=\()\d{3}\)[ -]?\d{3}[ .-]\d{4}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}|\d{3}-\d\d-\d{4}|[2-9]\d\d-(?!\d\d00)\d{4})(?![-\d])"
)
_COUNTED = re.compile(rf"[.,:]\d|%|[ -]({LETTER}+)")
_LONGEST = 128


def read_name(spot: Spot, floor: int) -> Figure | None:
    """The id or term that starts with the letters before these digits. None for `mid-2020`."""
    text = spot.text
    behind = _TOKEN_BEHIND.match(text[max(floor, spot.start - 64) : spot.start][::-1])
    assert behind
    start = spot.start - behind.end() + (text[spot.start - behind.end()] == "\\")
    if not (token := TOKEN.match(text, start)) or token.end() <= spot.start:
        return None
    written = _ADJECTIVE.sub("", token[0]) if len(token[0]) <= _LONGEST else token[0]
    span, before = (start, start + len(written)), Spot(text, start)
    if spot.gap == "-" and spot.word in _BEFORE_A_NUMBER and not written[:2].isupper():
        return None
    if (
        re.fullmatch(r"[0-9A-Fa-f]{6}", written)
        and before.gap.endswith("#")
        and not label(before, bare=False)
    ):
        return Figure(Kind.TERM, id_value(written), *span, unit="known")
    kind = _kind_of_name(written)
    if kind is None:
        return Figure(Kind.TERM, id_value(written[:_LONGEST]), *span, unit="known")
    if kind is Kind.TERM and label(before) and len(written) > 2:
        kind = Kind.ID
    return Figure(kind, id_value(written), *span)


def read_code(spot: Spot, *, listed: bool) -> Figure | None:
    """The id that starts with these digits. `listed`: it continues a list of ids."""
    text, start = spot.text, spot.start
    if not (token := TOKEN.match(text, start)):
        return None
    written, named = token[0], label(spot)
    if (named or listed) and _can_be_labelled(spot, token, named):
        readings = (Reading(Kind.ID, id_value(named + written)),) if named else ()
        start -= spot.gap.endswith("#")
        return Figure(Kind.ID, id_value(written), start, token.end(), readings=readings)
    if len(written) > 2 or spot.gap.endswith("+") or written == "1":
        phone = _PHONE.match(text, start)
        if phone and len(digits := re.sub(r"\D", "", phone[0])) >= 7:
            return Figure(Kind.PHONE, digits, start - spot.gap.endswith(("+", "(")), phone.end())
    if (
        len(written) > 5
        and _is_code(written)
        and not re.match(r"[.,]\d", text[token.end() : token.end() + 2])
    ):
        return Figure(Kind.ID, id_value(written), *token.span())
    return None


def label(spot: Spot, *, bare: bool = True) -> str:
    """The word that calls what follows an id: `order`, `order number is`, or `#` if `bare`."""
    if spot.word in _LINKING_WORDS and spot.gap.strip(" *`\"':#") == "":
        earlier = spot.earlier()
        is_number = earlier.word in _NUMBER_WORDS or earlier.word.endswith(
            ("sku", "ference", "nummer")
        )
        return label(earlier) if is_number else ""
    word, gap = spot.word, spot.gap
    if not gap.strip(" *`\"':#=|_(°[") or (
        word in ("no", "nr", "ref", "n") and not gap.strip(" .:*º°")
    ):
        if word in _NUMBER_WORDS:
            earlier = spot.earlier()
            if earlier.word in NAMED_BY_ID:
                return earlier.word
            if word in ("id", "ids") or (word == "número" and earlier.word == "de"):
                return "id"
        elif (
            word in NAMED_BY_ID or (len(word) > 6 and word.endswith("nummer")) or _is_camel_id(spot)
        ):
            return word
    if not gap.isascii() and _UNSPACED_LABEL.search(gap):
        return "id"
    return "#" if bare and gap.endswith("#") and not gap.endswith(("##", "&#")) else ""


def id_value(written: str) -> str:
    """An id in lower case, with a hyphen between digits and no other separator."""
    return re.sub(r"(?<!\d)-|-(?!\d)", "", re.sub(r"[\W_]+", "-", written.lower()))


def shape(value: str) -> str:
    """What the ids of one family share: `doc9` for `doc-3` and `doc-12`."""
    return re.sub(r"\d+", "9", value)


def _is_camel_id(spot: Spot) -> bool:
    return (
        spot.text.endswith(("Id", "ID", "Number"), 0, spot.start - len(spot.gap))
        and ":" in spot.gap
    )


def _can_be_labelled(spot: Spot, token: re.Match[str], named: str) -> bool:
    """False for the quantities in "order 100 units", "the order 2 days ago" and "our #1 pick"."""
    written = token[0]
    digits = sum(map(str.isdigit, written))
    marked = "#" in spot.gap or spot.word in _NUMBER_WORDS or spot.word in _LINKING_WORDS
    after = _COUNTED.match(spot.text, token.end())
    if after and (not after[1] or (not marked and after[1].lower() in UNITS)):
        return False
    if named == "#" or not named:
        return digits >= 3 and not (written.strip("0123456789-") and _MEASURE.fullmatch(written))
    if marked or named == "sku":
        return digits >= 2 or named in ("order", "sku", "ticket", "invoice")
    if written.strip("0123456789-") and _MEASURE.fullmatch(written) and digits < 4:
        return False
    plural = bool(
        after and re.fullmatch(r"[a-z]{2,}[^su]s|more|of|or", after[1])
    ) and written.endswith("0")
    is_year = re.fullmatch(r"(?:19|20)\d\d", written) and named in _ALSO_COUNTED
    return digits >= (4 if named in _ALSO_COUNTED else 3) and not (plural or is_year)


@lru_cache(maxsize=4096)
def _kind_of_name(written: str) -> Kind | None:
    """ID or TERM, going by the token alone. None for a term that is never an id."""
    if len(written) > _LONGEST:
        return None
    opening = re.match(r"[A-Za-z]*", written)
    assert opening
    letters, runs = opening[0].lower(), re.findall(r"\d+", written)
    longest, digits = max(map(len, runs), default=0), sum(map(len, runs))
    if letters in PREFIXES:
        return Kind.ID
    if letters in _SHORT_TERMS:
        if (
            re.fullmatch(
                r"x86.64|x\d\d|[hx]\.?26\d|ip\d\d|es20\d\d|cp\d+|rs.?(?:232|485)|cr20\d\d|ed25519|q[1-4].*",
                written.lower(),
            )
            or digits < 3
        ):
            return None
    elif letters in _TERMS and longest <= 5:
        return None
    if len(written) <= 2 or (_FORMULA.fullmatch(written) and longest <= 2 and "H" in written):
        return None
    capitals = opening[0].isupper()
    if longest >= 4 or (len(runs) >= 2 and len(written) >= 6 and (capitals or digits >= 4)):
        return Kind.ID
    joined = written[len(letters)] in "-_"
    if capitals and len(letters) >= 2:
        return (
            Kind.ID if digits >= 3 or (digits == 2 and (joined or len(letters) >= 4)) else Kind.TERM
        )
    return Kind.ID if digits >= 3 and joined else Kind.TERM


def _is_code(written: str) -> bool:
    """Whether a token that starts with a digit is an id with no word to say so."""
    runs = re.findall(r"\d+", written)
    digits = sum(map(len, runs))
    if len(written) > _LONGEST or written.isdigit():
        return len(written) >= 9 and not written.endswith("000")
    if not written.strip("0123456789-"):
        return digits >= 12 and len(runs) <= 5 and not written.endswith("000")
    if _HEX.fullmatch(written):
        return True
    if _MEASURE.fullmatch(written) or not re.search("[A-Z]", written):
        return False
    return digits >= 4 or len(runs) >= 2
