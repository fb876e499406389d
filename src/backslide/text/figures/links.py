"""Links, with or without their scheme."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from backslide.text.figures.types import Figure, Kind, Sense
from backslide.text.words import UNSPACED

TEMPLATE = "template"
"""The unit of a link that ends in a placeholder, as `shop.example/track/{id}` does."""

_HINT = re.compile(r"[./][A-Za-z/]")
_REST = rf"[^\s<>\"`{{}}|\[\]*\u2013-\u2026\u3000-\u303f«»（），；！{UNSPACED}]"
_LINK = re.compile(
    rf"(?P<full>(?i:https?|ftp)://{_REST}++)"
    r"|(?<![\w.+-])(?P<mail>[\w.+-]{1,64}+@)?"
    rf"(?P<host>(?:[A-Za-z0-9-]{{1,63}}+\.(?=[A-Za-z0-9])){{1,6}}+[A-Za-z]{{2,12}}+)(?![-0-9_])(?P<path>(?::\d+)?/{_REST}*+)?"
    rf"|(?<![^\s(\"'`])(?P<relative>/[A-Za-z]{_REST}*+)",
    re.ASCII,
)
_WORD = re.compile(r"\S*+")
_SPACE_BEHIND = re.compile(r"\S{0,200}+")
_WELL_KNOWN = re.compile(
    r"(?i:^www\.)|\.(?:com|org|gov|edu|example|com?\.[a-z]{2}|(?:org|gov|ac)\.uk)$"
)
_WITH_A_PATH = re.compile(
    r"\.(?:net|io|co|ai|app|dev|info|biz|shop|store|help|support|test|me|ly|gl|tv|us|uk|ca|au|eu|de|"
    r"fr|es|it|nl|pt|br|mx|ch|at|se|no|dk|pl|ru|in|jp|cn|kr)$"
)
_PLACEHOLDER = re.compile(r"[{<\[]\W?\w")


def links(text: str) -> Iterator[Figure]:
    """Each link, and as terms what is only like one: an email address, a path, `socket.io`."""
    at = 0
    while hint := _HINT.search(text, at):
        behind = _SPACE_BEHIND.match(text[max(at, hint.start() - 200) : hint.start()][::-1])
        word = _WORD.match(text, hint.start())
        assert behind and word
        at = word.end()
        for found in _LINK.finditer(text, hint.start() - behind.end(), at):
            if figure := _figure(text, found):
                yield figure


def link_value(written: str) -> str:
    """A link without what makes no difference: its scheme, `www.`, escapes and a last slash."""
    link = re.sub(
        r"(?i)^(?:\w+://)?(?:www\.)?", "", written.replace("\\", "").replace("&amp;", "&")
    )
    host, *rest = re.split(r"(?=[/?#])", link, maxsplit=1)
    return host.lower() + unquote(re.sub(r"/(?=[?#]|$)", "", "".join(rest)))


def _figure(text: str, found: re.Match[str]) -> Figure | None:
    written = _trimmed(found[0])
    start, end = found.start(), found.start() + len(written)
    if found["mail"]:
        senses = (Sense(Kind.LINK, link_value(found["host"])),)
        return Figure(Kind.TERM, "", start, found.end("host"), senses=senses)
    value = link_value(written)
    if found["relative"]:
        certain = text.endswith("](", 0, start)
    elif found["full"] or _WELL_KNOWN.search(found["host"]):
        certain = True
    elif _WITH_A_PATH.search(found["host"]):
        certain = len(found["path"] or "") > 1
    elif found["path"]:
        certain = False
    else:
        return None
    if not value:
        return None
    if not certain:
        return Figure(Kind.TERM, "", start, end, senses=(Sense(Kind.LINK, value),))
    if written[-1] in "/=" and _PLACEHOLDER.match(text, end):
        return Figure(Kind.LINK, value, start, end, TEMPLATE)
    return Figure(Kind.LINK, value, start, end)


def _trimmed(written: str) -> str:
    """Without the punctuation of the sentence around it. A link's own brackets balance."""
    depth = 0
    for bracket in re.finditer(r"[()]", written):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            written = written[: bracket.start()]
            break
    return written.rstrip(".,;:!?'_~\\(").removesuffix("'s")
