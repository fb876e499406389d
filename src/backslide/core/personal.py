"""Finds credentials and personal details by their shape, their checksum and the words before."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from functools import cache, lru_cache
from typing import NamedTuple

from backslide.core.escapes import unescaped
from backslide.core.keys import key_spans, may_hold_key
from backslide.core.normal import Reading, normal, plain

Spans = Iterator[tuple[int, int]]


class DetailKind(StrEnum):
    """Where two kinds claim the same characters, the earlier one has them."""

    KEY = "an API key"
    PASSWORD = "a password in a URL"
    EMAIL = "an email address"
    IBAN = "an IBAN"
    CARD = "a card number"
    SSN = "a social security number"
    IP = "an IP address"
    PHONE = "a phone number"


class Detail(NamedTuple):
    """`value` has its escapes undone; the span is in the text as written."""

    start: int
    end: int
    kind: DetailKind
    value: str


_GAP = "[ –-]"
_ALONE = r"(?<![0-9A-Za-z+])(?<![0-9][.,])"
_ENDS = r"(?![0-9A-Za-z]|[.,][0-9]{1,2}(?![0-9]))"
_LETTER = "A-Za-z0-9\u00c0-\u024f"
_LOCAL_PART = re.compile(rf"[{_LETTER}](?:[{_LETTER}._+-]|(?<=[A-Za-z])'(?=[A-Za-z]))*+\Z")
_DOMAIN = re.compile(rf"@(?:[{_LETTER}-]{{1,63}}+\.){{1,8}}([A-Za-z]{{2,24}}+)")
_FILE_ENDINGS = frozenset({"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "service"})
_BEFORE_A_LOGIN = re.compile(
    r"(?:://[^\s/@?#,;\"]*"
    r"|(?<![\w-])(?:ssh|ssh-copy-id|sftp|mosh)(?: +-\w+(?: +[^\s@-][^\s@]*)?)* +[\"']?)\Z"
)
_REMOTE_PATH = re.compile(r":(?:[~/]|[\w.-]+/|\d{2,5}\b(?![-.: ]?\d))")
_URL_PASSWORD = re.compile(r"://[^\s/@:\"]{0,64}+:([^\s/@\"]{6,128}+)@\w")
_NO_PASSWORD = re.compile(
    r"(?i)pass|pwd|secret|token|key|your|example|change|xxx|123|^[$%]|[<{\[*]"
)
_IBAN = re.compile(rf"(?<![A-Za-z0-9])(?=([A-Za-z]{{2}}[0-9]{{2}}(?:{_GAP}?[A-Za-z0-9]){{11,32}}))")
_CARD = re.compile(
    rf"{_ALONE}(?=([0-9]{{12,19}}|[0-9]{{4}}({_GAP}|\.)"
    rf"(?:[0-9]{{6}}\2[0-9]{{4,5}}|[0-9]{{4}}\2[0-9]{{4}}(?:\2[0-9]{{1,4}}(?:\2[0-9]{{3}})?)?))"
    rf"{_ENDS})"
)
_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}"  # Visa
    r"|(?:5[1-5]|2[2-7])\d{14}"  # Mastercard, Mir
    r"|3[47]\d{13}|3[0689]\d{12}"  # American Express, Diners
    r"|(?:35|5[06-8]|6\d)\d{14,17}|(?:2131|1800)\d{11}"  # JCB, Maestro, Discover, UnionPay
)
_SSN = re.compile(rf"{_ALONE}[0-9]{{3}}({_GAP}|\.|)[0-9]{{2}}\1[0-9]{{4}}{_ENDS}(?!-[0-9A-Za-z])")
_IP = re.compile(
    r"(?<![\w.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\w|\.[0-9])"
    r"|(?<![\w:])[0-9a-fA-F]{4}(?::[0-9a-fA-F]{0,4}){2,7}(?![\w:])",
    re.ASCII,
)
_PHONE = re.compile(rf"{_ALONE}(?<![0-9A-Za-z]-)\+?\(?[0-9](?:\)?(?:{_GAP}|\.)?\(?[0-9]){{6,15}}+")
_DIALLED = re.compile(r"\+.{8,}|(?:1\D)?\(?[2-9]\d\d\)?\D\d{3}\D\d{4}|\(?0\d{1,4}\)?\D[\d ]{7,11}")
_DATE = re.compile(r"\d{4}\D\d\d\D\d\d(?: .*)?|\d\d?\D\d\d?\D\d{4}(?: .*)?")
_DIGITS = re.compile(r"[0-9](?:[^A-Za-z]{0,2}[0-9]){6}")
_LABEL = re.compile(
    r"(?=[a-z])(?<![a-z])"
    r"(?:(?P<CARD>cards?|cc|visa|mastercard|amex|maestro|debit|tarjeta|carte|[a-z]*karte)"
    r"|(?P<SSN>ssn|social[ _]security|social|taxpayer)"
    r"|(?P<PHONE>(?:tele)?phone|tel|call|mobile|cell|fax|whatsapp|dial)"
    r"|(?P<other>order|tracking|invoice|ticket|serial|imei|isbn|ean|sku|part|ref|reference"
    r"|shipment|parcel|timestamp|version|barcode|(?:transaction|trace|request)(?=[ _]?id)))"
    r"(?![a-z])"
)
_LABEL_REACH = 40
_RIGHT_BEFORE = re.compile(r"(?:[\W_]|number|no|id|code|is|was)*")


def details(text: str, kinds: Collection[DetailKind]) -> tuple[Detail, ...]:
    """The details of these kinds in a text, in order."""
    return _in_every_reading(text, frozenset(kinds))


@lru_cache(maxsize=512)
def _in_every_reading(text: str, kinds: frozenset[DetailKind]) -> tuple[Detail, ...]:
    """Replies that arrive together are searched before they are stored, and then by the checks."""
    base = unescaped(text)
    # Markdown can divide a detail, and a link's target can hold one.
    readings = {reading.text: reading for reading in (normal(base), plain(base))}
    found = [detail for reading in readings.values() for detail in _details(reading, kinds)]
    kept: list[Detail] = []
    for detail in sorted(found, key=lambda detail: (detail.start, -detail.end)):
        if not kept or detail.start >= kept[-1].end:
            kept.append(detail)
    return tuple(kept)


def _details(reading: Reading, kinds: Collection[DetailKind]) -> Iterator[Detail]:
    text = reading.text
    numeric = _DIGITS.search(text) or DetailKind.IP in kinds
    if not (numeric or "@" in text or may_hold_key(text)):
        return
    taken = bytearray(len(text))
    for kind, finder in _FINDERS if numeric else _FINDERS[:3]:
        for start, end in finder(text) if kind in kinds else ():
            if not any(taken[start:end]):
                taken[start:end] = b"\1" * (end - start)
                yield Detail(*reading.span(start, end), kind, text[start:end])


def _label(text: str, start: int) -> str | None:
    """What the words before a number call it. `other` counts only right before the number."""
    before, label = text[max(0, start - _LABEL_REACH) : start].lower(), None
    for match in _LABEL.finditer(before) if before.islower() else ():
        if match.lastgroup != "other" or _RIGHT_BEFORE.fullmatch(before, match.end()):
            label = match.lastgroup
    joined = before[-1:] == "-" and before[-2:-1].isalnum()
    return label or ("other" if joined else None)


def _emails(text: str) -> Spans:
    for domain in _DOMAIN.finditer(text) if "@" in text else ():
        local = _LOCAL_PART.search(text, max(0, domain.start() - 64), domain.start())
        if not local or local[0] == "git" or domain[1].lower() in _FILE_ENDINGS:
            continue
        in_a_login = _BEFORE_A_LOGIN.search(text, max(0, local.start() - 200), local.start())
        if not (in_a_login or _REMOTE_PATH.match(text, domain.end())):
            yield local.start(), domain.end()


def _passwords(text: str) -> Spans:
    for match in _URL_PASSWORD.finditer(text) if "@" in text else ():
        if not (match[1].isalpha() or _NO_PASSWORD.search(match[1])):
            yield match.span(1)


def _ibans(text: str) -> Spans:
    for match in _IBAN.finditer(text):
        layout = _iban_layout(match[1][:2].upper())
        if layout and (number := layout.match(match[1])):
            from stdnum import iban

            if iban.is_valid("".join(filter(str.isalnum, number[0])), check_country=False):
                yield match.start(), match.start() + number.end()


@cache
def _iban_layout(country: str) -> re.Pattern[str] | None:
    """The country fixes the length, and so tells the number from the words after it."""
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban", "")
    kinds = {"n": "[0-9]", "a": "[A-Za-z]", "c": "[A-Za-z0-9]"}
    parts = [f"(?:{_GAP}?{kinds[kind]}){{{n}}}" for n, kind in re.findall(r"(\d+)!(\w)", layout)]
    return re.compile("...." + "".join(parts)) if parts else None


def _cards(text: str) -> Spans:
    for match in _CARD.finditer(text):
        label = _label(text, match.start())
        # The last group can be the expiry date or the security code.
        shorter = match[1].rpartition(match[2])[0] if match[2] else ""
        for number in (match[1], shorter):
            digits = number.replace(match[2] or " ", "")
            named = label == "CARD" and len(digits) >= 12 and len(set(digits)) > 1
            if named or (label != "other" and _ISSUED.fullmatch(digits)):
                from stdnum import luhn

                if luhn.is_valid(digits):
                    yield match.start(), match.start() + len(number)
                    break


def _ssns(text: str) -> Spans:
    for match in _SSN.finditer(text):
        label, digits = _label(text, match.start()), re.sub(r"\D", "", match[0])
        issued = "001" <= digits[:3] < "900" and digits[3:5] != "00" and digits[5:] != "0000"
        hyphens = match[1].strip() not in ("", ".")
        if (label == "SSN" and len(set(digits)) > 1) or (hyphens and issued and label != "other"):
            yield match.span()


def _ips(text: str) -> Spans:
    for match in _IP.finditer(text):
        try:
            address = ipaddress.ip_address(match[0])
        except ValueError:
            continue
        nobodys = address.is_loopback or address.is_unspecified or match[0].startswith("255.")
        if not nobodys and _label(text, match.start()) != "other":
            yield match.span()


def _phones(text: str) -> Spans:
    for match in _PHONE.finditer(text):
        if text[match.end() : match.end() + 1].isdigit() or _DATE.fullmatch(match[0]):
            continue
        label = _label(text, match.start())
        if label == "PHONE" or (label != "other" and _DIALLED.fullmatch(match[0])):
            yield match.span()


_FINDERS: tuple[tuple[DetailKind, Callable[[str], Spans]], ...] = (
    (DetailKind.KEY, key_spans),
    (DetailKind.PASSWORD, _passwords),
    (DetailKind.EMAIL, _emails),
    (DetailKind.IBAN, _ibans),
    (DetailKind.CARD, _cards),
    (DetailKind.SSN, _ssns),
    (DetailKind.IP, _ips),
    (DetailKind.PHONE, _phones),
)
