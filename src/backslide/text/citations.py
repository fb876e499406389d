"""Finds the ids that a reply cites."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from backslide.core.normal import normal
from backslide.text.content import content
from backslide.text.markdown import fences

_LABEL = r"(?i:sources?|references?|refs?|citations?|see|cf|documents?|docs?|ids?|passages?)"
_BRACKETS = re.compile(
    r"[\[【](?P<brackets>[^\[\]【】\n]{1,200}+)[\]】](?!\((?:https?:|/|#|mailto:))"
)
_LABELLED = re.compile(
    rf"(?:\b{_LABEL}\*{{0,2}}:\*{{0,2}} |\({_LABEL} )(?P<list>[^\n()\[\]]{{1,200}}+)"
    r"|\((?P<aside>[^\n()]{1,200}+)\)"
)
_ITEM = re.compile(rf"[\s^*`]*(?P<whole>(?:and |{_LABEL}(?:: ?| #?))?(?P<bare>[^,;]+))")
_CITING_KEY = re.compile(
    r"(?i)(?:source|cite|citation|reference|doc|document|passage)[sd]?(?:_?ids?)?$"
)
_ID = re.compile(r"(?=.*[^\W_])[\w./#:=?&%@+~§-]{1,200}")
_FILE = re.compile(r"\w\.([a-z][a-z0-9]{1,4})(?![\w.])")
_ESCAPED = re.compile(r"\\([_\[\]#*.-])")
_NO_ID = re.compile(r"x|sic|redacted|note|name|date|link|optional|(?:19|20)\d\d")


class Citation(NamedTuple):
    """An id as cited, with its place in the original output where it has one."""

    id: str
    start: int | None
    end: int | None


def citations(output: str, ids: Collection[str], given: str) -> list[Citation]:
    """What the output cites, among `ids` or not. `given` is the text that the model had.

    An id such as `doc-3` is a citation wherever it stands, and so is any other of its pattern. A
    bare word or number is one only in square brackets, after `Source:`, or in a JSON field.
    """
    said, known = content(output), {name.casefold() for name in ids}
    reading = normal(said.reading.sub(_ESCAPED, lambda escape: escape[1]))
    text, given = reading.text, normal(given).text.casefold()
    spans = [match.span() for match in _family(ids).finditer(text)]
    code = "\n".join([*(text[start:end] for _, start, end in fences(text)), *text.split("`")[1::2]])
    in_code = {match[0] for match in _BRACKETS.finditer(code)}
    places = [*_BRACKETS.finditer(text), *_LABELLED.finditer(text)]
    for place in {match[0]: match for match in reversed(places)}.values():  # The first of each.
        kind = "code" if place[0] in in_code else str(place.lastgroup)
        for start, end in _items(text, place.span(place.lastgroup or 0), known):
            if _is_cited(text[start:end].casefold(), kind, known, given):
                spans.append((start, end))
    found, done = [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            found.append(Citation(text[start:end], *reading.span(start, end)))
            done = end
    seen = {citation.id for citation in found}
    for value, kind in _leaves(said.value, "field"):
        if value not in seen and _is_cited(value.casefold(), kind, known, given):
            found.append(Citation(value, None, None))
    return found


def _family(ids: Collection[str]) -> re.Pattern[str]:
    """Matches the ids that no prose would hold by chance, with any digits in place of theirs."""
    marked = [i for i in ids if re.search(r"[^\W\d]", i) and re.search(r"[\d_./#:-]", i)]
    shapes = sorted({re.sub(r"\d+", r"\\d+", re.escape(i)) for i in marked}, key=len, reverse=True)
    body = "|".join(shapes) or "(?!)"
    return re.compile(rf"(?<![A-Za-z0-9-])(?:{body})(?![A-Za-z0-9]|[-_][A-Za-z0-9])", re.IGNORECASE)


def _items(text: str, span: tuple[int, int], known: set[str]) -> Iterator[tuple[int, int]]:
    """The span of each item of a list. A known id may itself hold a comma, or open with "Doc"."""
    if text[slice(*span)].casefold() in known:
        yield span
        return
    for match in _ITEM.finditer(text, *span):
        part, marks = ("whole", " ") if match[1].strip().casefold() in known else ("bare", " .*`")
        yield match.start(part), match.start(part) + len(match[part].rstrip(marks))


def _is_cited(item: str, place: str, known: set[str], given: str) -> bool:
    """Whether an item is a citation. Outside brackets and lists, it must look more like an id."""
    if item in known:
        return place not in ("aside", "field") or not item.isdigit()
    is_new = item not in given and not any(name in item for name in known)
    is_a_file = is_new and bool(_FILE.search(item)) and any(map(_FILE.search, known))
    if place not in ("brackets", "list"):
        return place == "aside" and is_a_file and " " not in item
    outlines = {_outline(name) for name in known if re.search(r"\D\d", name)}
    if is_a_file or (is_new and _outline(item) in outlines):
        return True
    if place == "list" or not _ID.fullmatch(item) or _NO_ID.fullmatch(item):
        return False
    if item.isdigit():
        return len(item) < 3 or any(map(str.isdigit, known))
    return any(re.fullmatch(r"\D+", n) for n in known) if item.isalpha() else item not in given


def _outline(name: str) -> str:
    """What `manual 3` and `user guide 12` share: words, and then a number."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", name))


def _leaves(value: object, place: str) -> Iterator[tuple[str, str]]:
    """Each string and whole number of a JSON value. A key for sources acts as brackets do."""
    if isinstance(value, dict):
        for key, item in value.items():
            cites = _CITING_KEY.search(key) or (place == "brackets" and key == "id")
            yield from _leaves(item, "brackets" if cites else "field")
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, place)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield normal(str(value)).text, place
