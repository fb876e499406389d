"""Order numbers, SKUs, document ids and phone numbers, with the words that announce them."""

from __future__ import annotations

import re
from decimal import Decimal

from backslide.text.figures.tokens import TOKEN, id_value, is_code, is_measure, kind_of_name
from backslide.text.figures.types import LETTER, Figure, Kind, Reading, Spot
from backslide.text.figures.units import UNITS
from backslide.text.words import word_set

VOCABULARY = "vocabulary"
"""The unit of a term that is never an id, such as `UTF-8`."""

_ALSO_COUNTED = word_set(
    "case claim account customer document article item product part policy package parcel user "
    "orders invoices tickets coupon voucher promo receipt"
)
NAMED_BY_ID = _ALSO_COUNTED | word_set(
    "order sku skus invoice ticket tracking booking reservation reference ref confirmation rma "
    "transaction shipment serial doc pedido orden factura referencia commande facture référence "
    "bestellung auftrag rechnung ordine fattura encomenda bestelling заказ заказа"
)
_NUMBER_WORDS = word_set("number numbers no nr num id ids code n nº número numéro numero номер")
_LINKING_WORDS = word_set("is was are es est ist lautet é è")
_AFTER_A_LABEL = " *`\"':#=|_(°º["
_UNSPACED_LABEL = re.compile(r"(?:订单|訂單|单号|编号|注文|番号|주문|번호)[号號是为はが는 :#*]*$")
_BEFORE_A_NUMBER = word_set(
    "mid pre post early late top under over sub age grade level tier step phase stage day week "
    "type class size page version and to by of in on for"
)
_LETTERS_BEHIND = re.compile(r"(?:(?:[-_]\\?)?[A-Za-z]++)*+")
_ADJECTIVE = re.compile(r"-(?:[a-z]{3,}ed|[a-z]{3,}ing|like|specific|compatible|compliant)$")
_COLOUR = re.compile(r"(?<=#)[0-9A-Fa-f]{6}\b")
_PHONE = re.compile(
    r"(?:(?<=\+)\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,5}|(?<=\()\d{3}\)[ -]?\d{3}[ .-]\d{4}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}|\d{3}-\d\d-\d{4}"
    r"|[2-9]\d\d-(?!\d\d00)\d{4}|1-8\d\d-[-\dA-Z]{7,9})(?![-\d])"
)
_LONG_NUMBER = re.compile(r"\d{5}(?<!00)")
_GOES_ON = re.compile(r"[.,:]\d|%")
_IN_GROUPS = re.compile(r"\d{4}(?: \d{4}){2,7}(?: \d{1,3})?(?!\w|[-.,:/]\d)")
_IN_A_SUM = re.compile(r"[\d)] [-+*/×÷=] \**$")
_STARTS_A_SUM = re.compile(r" [+*×÷=] [\d(]")
_NEXT_WORD = re.compile(rf"[ -]({LETTER}++)")
_YEAR_OR_ROUND = re.compile(r"(?:19|20)\d\d|\d000")
_THINGS = re.compile(r"[a-z]{2,}[^su]s|more|of|or")


def read_name(spot: Spot, floor: int) -> Figure | None:
    """The id or term that starts with the letters before these digits. None for `mid-2020`."""
    text = spot.text
    behind = _LETTERS_BEHIND.match(text[max(floor, spot.start - 64) : spot.start][::-1])
    assert behind
    start = spot.start - behind.end()
    if not behind.end() or not (token := TOKEN.match(text, start)) or token.end() <= spot.start:
        return None
    if text.endswith(("°", "º"), 0, start):  # The range 1100°C-1200°C.
        return None
    written = _ADJECTIVE.sub("", token[0])
    if spot.gap == "-" and spot.word in _BEFORE_A_NUMBER and not written[:2].isupper():
        return None
    kind = None if _COLOUR.match(text, start) else kind_of_name(written)
    if kind is not Kind.ID and len(written) > 2 and (named := _label(Spot(text, start))):
        kind = Kind.ID if kind or named in ("sku", "order", "id") else None
    unit = "" if kind else VOCABULARY
    return Figure(kind or Kind.TERM, id_value(written), start, start + len(written), unit)


def read_code(spot: Spot, token: re.Match[str], *, listed: bool) -> Figure | None:
    """The id or phone number that starts with these digits. `listed`: it follows other ids."""
    text, start, written = spot.text, spot.start, token[0]
    named, marked = _label(spot), spot.gap.endswith("#") and not spot.gap.endswith(("##", "&#"))
    if (named or marked or listed) and _can_be_an_id(spot, token, named):
        if groups := _IN_GROUPS.match(text, start):
            parts = tuple(map(Decimal, groups[0].split()))
            return Figure(Kind.ID, id_value(groups[0]), *groups.span(), parts=parts)
        readings = (Reading(Kind.ID, id_value(named + written)),) if named else ()
        return Figure(Kind.ID, id_value(written), start - marked, token.end(), "", readings)
    if (phone := _PHONE.match(text, start)) and len(digits := re.sub(r"\W", "", phone[0])) >= 7:
        return Figure(Kind.PHONE, digits, start - spot.gap.endswith(("+", "(")), phone.end())
    if len(written) > 5 and is_code(written) and not _is_a_quantity(text, token):
        return Figure(Kind.ID, id_value(written), *token.span())
    return None


def _is_a_quantity(text: str, token: re.Match[str]) -> bool:
    """Whether what looks like an id has decimals, or is a number with a unit or in a sum."""
    start, end = token.span()
    after = _NEXT_WORD.match(text, end)
    in_a_sum = _IN_A_SUM.search(text, max(start - 6, 0), start) or _STARTS_A_SUM.match(text, end)
    measured = after and after[1] in UNITS
    return bool(_GOES_ON.match(text, end) or (token[0].isdigit() and (in_a_sum or measured)))


def _label(spot: Spot) -> str:
    """The noun that calls what follows an id, as in `order`, `order number is` and `"userId":`."""
    word, gap = spot.word, spot.gap
    if not gap.isascii() and _UNSPACED_LABEL.search(gap):
        return "id"
    in_apposition = gap == ", " and _LONG_NUMBER.match(spot.text, spot.start)
    is_abbreviation = word in ("no", "nr", "ref", "n")
    punctuation = _AFTER_A_LABEL + "." if is_abbreviation else _AFTER_A_LABEL
    if gap.strip(punctuation) and not in_apposition:
        return ""
    if word in _LINKING_WORDS:
        subject = spot.earlier()
        if subject.word in _NUMBER_WORDS or subject.word.endswith(("sku", "ference", "nummer")):
            return _label(subject)
        return subject.word if subject.word in NAMED_BY_ID and _names_its_number(subject) else ""
    if word in _NUMBER_WORDS:
        noun = spot.earlier().word
        return noun if noun in NAMED_BY_ID else "id" if word in ("id", "ids") else ""
    is_key = ":" in gap and spot.text.endswith(("Id", "ID", "Number"), 0, spot.start - len(gap))
    return word if word in NAMED_BY_ID or word.endswith("nummer") or is_key else ""


def _names_its_number(noun: Spot) -> bool:
    """True for "número de pedido es 12" and "your order is 88231", but not "your order is 12"."""
    return noun.earlier().word == "de" or bool(
        _LONG_NUMBER.search(noun.text, noun.start, noun.start + 16)
    )


def _can_be_an_id(spot: Spot, token: re.Match[str], named: str) -> bool:
    """False for the quantities in "order 100 units", "the order 2 days ago" and "our #1 pick"."""
    written = token[0]
    digits = sum(map(str.isdigit, written))
    if _GOES_ON.match(spot.text, token.end()):
        return False
    if not named:
        is_colour = spot.word.startswith("colo") or written in ("000", "000000", "333", "333333")
        return digits >= 3 and not (is_measure(written) or is_colour)
    if "#" in spot.gap or spot.word in _NUMBER_WORDS or spot.word in _LINKING_WORDS:
        return digits >= 3 or named not in _ALSO_COUNTED
    after = _NEXT_WORD.match(spot.text, token.end())
    word = after[1] if after else ""
    if word in UNITS or (written.endswith("0") and _THINGS.fullmatch(word) and digits < 5):
        return False
    if named in _ALSO_COUNTED:
        return digits >= 4 and not _YEAR_OR_ROUND.fullmatch(written)
    return (
        named == "sku"
        or (digits == 2 and word in ("is", "was", "has"))
        or digits >= (4 if is_measure(written) else 3)
    )
