"""Finds the ids that a reply cites."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from backslide.core.normal import Reading, normal
from backslide.text.content import content
from backslide.text.markdown import parse

_BRACKETS = re.compile(r"[\[【]([^\[\]【】\n]{1,200}+)[\]】](?!\((?:https?:|/|#|mailto:))")
_LABEL = r"(?i:sources?|references?|refs?|citations?|see|cf|documents?|docs?|ids?|passages?)"
_LABELLED = re.compile(
    rf"(?:\b{_LABEL}\*{{0,2}}:\*{{0,2}} |\({_LABEL} )(?P<list>[^\n()\[\]]{{1,200}}+)"
    r"|\((?P<aside>[^\n()]{1,200}+)\)"
)
_ITEM = re.compile(rf"[\s^*`]*(?:and |{_LABEL}(?:: ?| #?))?([^,;]+)")
_CITING_KEY = re.compile(
    r"(?i)(?:source|cite|citation|reference|doc|document|passage)[sd]?(?:_?ids?)?$"
)
_ID = re.compile(r"[\w./#:=?&%@+~§-]{1,200}")
_FILE = re.compile(r"\w\.([a-z][a-z0-9]{1,4})(?![\w.])")
_ESCAPED = re.compile(r"\\([_\[\]#*.-])")
_YEAR = re.compile(r"(?:19|20)\d\d")
_NO_IDS = frozenset({"x", "sic", "redacted", "note", "name", "date", "link", "optional"})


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
    reading = _legible(said.reading)
    text, given = reading.text, normal(given).text.casefold()
    spans = [match.span() for match in _family(ids).finditer(text)]
    code = "\n".join(_code(text)) if "[" in text else ""
    in_code = {match[0] for match in _BRACKETS.finditer(code)}
    for brackets in _first_of_each(_BRACKETS, text):
        for item, span in _items(text, brackets.span(1), known):
            if item in known or (brackets[0] not in in_code and _is_id(item, known, given)):
                spans.append(span)
    for listed in _first_of_each(_LABELLED, text):
        for item, span in _items(text, listed.span(listed.lastgroup or 0), known):
            named = item in known and (listed["list"] or not item.isdigit())
            alike = listed["list"] or (_FILE.search(item) and " " not in item)
            if named or (alike and _is_another(item, known, given)):
                spans.append(span)
    found, done = [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            found.append(Citation(text[start:end], *reading.span(start, end)))
            done = end
    seen = {citation.id for citation in found}
    for value, citing in _leaves(said.value, citing=False):
        item = normal(value).text.casefold()
        named = item in known and (citing or not item.isdigit())
        if normal(value).text not in seen and (named or (citing and _is_id(item, known, given))):
            found.append(Citation(normal(value).text, None, None))
    return found


def _legible(reading: Reading) -> Reading:
    """Brackets and backticks tell a citation from prose, so only Markdown's escapes are undone."""
    return normal(reading.sub(_ESCAPED, lambda escape: escape[1]))


def _first_of_each(pattern: re.Pattern[str], text: str) -> Iterable[re.Match[str]]:
    firsts: dict[str, re.Match[str]] = {}
    for match in pattern.finditer(text):
        firsts.setdefault(match[0], match)
    return firsts.values()


def _family(ids: Collection[str]) -> re.Pattern[str]:
    """Matches the ids that no prose would hold by chance, with any digits in place of theirs."""
    marked = [i for i in ids if re.search(r"[^\W\d]", i) and re.search(r"[\d_./#:-]", i)]
    shapes = sorted({re.sub(r"\d+", r"\\d+", re.escape(i)) for i in marked}, key=len, reverse=True)
    body = "|".join(shapes) or "(?!)"
    return re.compile(rf"(?<![A-Za-z0-9-])(?:{body})(?![A-Za-z0-9]|[-_][A-Za-z0-9])", re.IGNORECASE)


def _items(
    text: str, span: tuple[int, int], known: set[str]
) -> Iterator[tuple[str, tuple[int, int]]]:
    if (whole := text[slice(*span)].casefold()) in known:
        yield whole, span
        return
    for match in _ITEM.finditer(text, *span):
        if (item := match[0].strip().casefold()) in known:
            start = match.end() - len(match[0].lstrip())
            yield item, (start, start + len(match[0].strip()))
        else:
            item = match[1].rstrip(" .*`")
            yield item.casefold(), (match.start(1), match.start(1) + len(item))


def _is_id(item: str, known: set[str], given: str) -> bool:
    """Whether something cited that is not in the context looks like an id all the same."""
    if _is_another(item, known, given):
        return True
    if not _ID.fullmatch(item) or item in _NO_IDS or not any(map(str.isalnum, item)):
        return False
    if item.isdigit():
        return len(item) < 3 or (any(map(str.isdigit, known)) and not _YEAR.fullmatch(item))
    if item.isalpha():
        return any(re.fullmatch(r"\D+", name) for name in known)
    return item not in given


def _is_another(item: str, known: set[str], given: str) -> bool:
    """Outside brackets, an id may have other words around it."""
    is_new = item not in given and not any(name in item for name in known)
    return is_new and _is_like_one_of(item, known)


def _is_like_one_of(item: str, known: set[str]) -> bool:
    """Whether it is a file where the ids are files, or differs from a numbered id in its words."""
    if _FILE.search(item) and any(map(_FILE.search, known)):
        return True
    return any(_outline(item) == _outline(name) for name in known if re.search(r"\D\d", name))


def _outline(name: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", name))


def _code(text: str) -> Iterator[str]:
    for token in parse(text, inline=False) if "```" in text else ():
        if token.type == "fence":
            yield token.content
    yield from text.split("`")[1::2]


def _leaves(value: object, *, citing: bool) -> Iterator[tuple[str, bool]]:
    """Each string and whole number of a JSON value, and whether its key is one for sources."""
    if isinstance(value, dict):
        for key, item in value.items():
            named = bool(_CITING_KEY.search(key)) or (citing and key == "id")
            yield from _leaves(item, citing=named)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, citing=citing)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value), citing
