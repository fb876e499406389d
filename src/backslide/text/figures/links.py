"""Links, with or without their scheme."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from backslide.text.figures.types import NO_CLAIM, Figure, Kind, Sense
from backslide.text.words import UNSPACED

TEMPLATE = "template"
"""The unit of a link that ends in a placeholder, as `shop.example/track/{id}` does."""

_HINT = re.compile(r"[./][A-Za-z/]\S*+")
_REST = rf"[^\s<>\"`{{}}|\[\]*\u2013-\u2026\u3000-\u303f«»（），；！{UNSPACED}]"
_LINK = (
    rf"(?a)(?P<full>(?i:https?|ftp)://{_REST}++)"
    r"|(?<![\w.+-])(?P<mail>[\w.+-]{1,64}+@)?"
    rf"(?P<host>(?:[A-Za-z0-9-]{{1,63}}+\.(?=[A-Za-z0-9])){{1,6}}+[A-Za-z]{{2,12}}+)(?![-0-9_])(?P<path>(?::\d+)?/{_REST}*+)?"
    rf"|(?<![^\s(\"'`])(?P<relative>/[A-Za-z]{_REST}*+)"
)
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
    for hint in _HINT.finditer(text):
        opening = text[max(hint.start() - 200, 0) : hint.start() + 1].rsplit(maxsplit=1)[-1]
        for found in re.compile(_LINK).finditer(text, hint.start() + 1 - len(opening), hint.end()):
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
    written, host, path = _trimmed(found[0]), found["host"] or "", found["path"] or ""
    start, end = found.start(), found.start() + len(written)
    if found["mail"]:
        return Figure.of([NO_CLAIM, Sense(Kind.LINK, link_value(host))], start, found.end("host"))
    usual_ending = _WITH_A_PATH.search(host)
    certain = found["full"] or _WELL_KNOWN.search(host) or (usual_ending and len(path) > 1)
    if found["relative"]:
        certain = text.endswith("](", 0, start)
    value = link_value(written)
    if not (value and (certain or usual_ending or path or found["relative"])):
        return None
    is_template = certain and written[-1] in "/=" and _PLACEHOLDER.match(text, end)
    link = Sense(Kind.LINK, value, TEMPLATE if is_template else "")
    return Figure.of([link] if certain else [NO_CLAIM, link], start, end)


def _trimmed(written: str) -> str:
    """Without the punctuation of the sentence around it. A link's own brackets balance."""
    depth = 0
    for bracket in re.finditer(r"[()]", written):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            written = written[: bracket.start()]
            break
    return written.rstrip(".,;:!?'_~\\(").removesuffix("'s")
