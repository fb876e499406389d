"""Where sentences start and end, in a reply and in a prompt."""

from __future__ import annotations

import re
from collections.abc import Iterator

from backslide.text.language import likeliest_language
from backslide.text.words import word_set

Span = tuple[int, int]

_LINE = re.compile(r"[^\r\n\u2028\u2029]*+(?:\r\n|.|\Z)", re.DOTALL)
_MARKER = re.compile(
    r"[ \t>]*+(?:(?P<heading>#{1,6}[ \t])|(?P<item>[-*+•][ \t]|\d{1,3}[.)][ \t])|(?P<row>(?=\|)))?"
)
_STANDS_ALONE = re.compile(r"\s*+(?:```|~~~|\*\*[^*\n]++\*\*:?\s*+$)")
_WORD_CHARACTER = re.compile(r"[^\W_]")
_TERMINATOR = re.compile(r"[.!?…。！？؟।።]")
# sentencex never splits in quotes or brackets, and takes a closing `**` for a start.
# It panics at a space of more than one byte before a full stop.
_OBSCURING = re.compile(r"[^\S ]|[\"“”„«»‹›*_「」『』《》（）()\[\]]|(?<!\w)['‘]|['’](?!\w)")
_CLOSING = re.compile(
    r"(?:[\"”’'»›*_」』》）)\]]|</\w+>| ?\[[\w^#-]{1,40}\](?![(\[:]))++( +[a-z])?"
)
_CHUNK = 4000
_ABBREVIATIONS = word_set(
    "inkl exkl zzgl abzgl ggf evtl bzgl mtl gem lt incl excl env av avda aprox ecc tzw"
)
"""Everyday ones of other languages than English, which sentencex does not know."""
_LAST_WORD = re.compile(r"(?:(\w+) )?([\w.]+)\.\Z")
_BEFORE_AN_ORDINAL = word_set("am im vom zum zur beim der die das den dem des")
_TRIMMED_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)\]*_`]*\Z")
_OPENS_A_BLOCK = re.compile(r"[-*+•#>|<{}\[\]]|\d+[.)]|```|~~~")
_NARROWEST_WRAP = 50


def sentences(text: str) -> list[Span]:
    """The span of each sentence, without the white space or the list marker around it.

    A heading, a list item and a table row each end a sentence. A wrapped line does not.
    """
    found = []
    for block in _blocks(text):
        for start, end in _split(text, *block):
            piece = text[start:end]
            if _WORD_CHARACTER.search(piece):
                found.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return found


def _blocks(text: str) -> Iterator[Span]:
    start = 0
    for line in _LINE.finditer(text):
        marker = _MARKER.match(line[0])
        assert marker
        if marker.lastgroup or start == line.start():
            yield start, line.start()
            start = line.start() + marker.end()
        if _STANDS_ALONE.match(line[0]) or not _WORD_CHARACTER.search(line[0]):
            yield start, line.start()
            if not line[0].lstrip().startswith(("```", "~~~")):
                yield max(start, line.start()), line.end()
            start = line.end()
        elif marker.lastgroup in ("heading", "row"):
            yield start, line.end()
            start = line.end()
    yield start, len(text)


def _split(text: str, start: int, end: int) -> Iterator[Span]:
    """A block's sentences, found a bounded stretch at a time so that the work stays linear."""
    if not _TERMINATOR.search(text, start, end - 1):
        yield start, end
        return
    from sentencex import get_sentence_boundaries

    at, language = start, likeliest_language(text)
    while at < end:
        stop = min(at + _CHUNK, end)
        stretch = text[at:stop].encode(errors="replace").decode()
        for found in get_sentence_boundaries(language, _OBSCURING.sub(" ", stretch))[:-1]:
            last = at + found["start_index"] + len(found["text"].rstrip())
            if last <= start or (language != "en" and _goes_on(text, last)):
                continue
            closing = _CLOSING.match(text, last, end)
            if closing and closing[1]:  # "Why?" she asked.
                continue
            cut = closing.end() if closing else last
            yield start, cut
            start = cut
        at = start if stop < end and start > at + _CHUNK // 2 else stop
    yield start, end


def _goes_on(text: str, stop: int) -> bool:
    """Whether the full stop before this offset ends an abbreviation or an ordinal.

    If the text starts with a capital, a new sentence would too.
    """
    if not (found := _LAST_WORD.search(text, max(stop - 24, 0), stop)):
        return False
    before, word, following = (found[1] or "").lower(), found[2], text[stop + 1 : stop + 2]
    before_a_number = following.isdigit() and word.islower() and len(word) < 4
    if text[0].isupper() and (following.islower() or before_a_number):
        return True
    if word.isdecimal():
        return len(word) < 3 and (before in _BEFORE_AN_ORDINAL or following.islower())
    is_dotted = re.fullmatch(r"[^\W\d](?:\.[^\W\d]{1,2})+|[A-Z]", word)
    return bool(is_dotted) or word.lower() in _ABBREVIATIONS


def pieces(text: str) -> list[Span]:
    """The spans of a prompt that people edit: sentences, and lines that are not sentences.

    Unlike in a reply, a line break ends a piece: prompts often give a rule a line, with no full
    stop. Only a sentence that was plainly wrapped to fit the page runs on.
    """
    found = []
    for start, end in _unwrapped(text):
        cuts = [start + cut for cut, _ in sentences(text[start:end])[1:]]
        for left, right in zip([start, *cuts], [*cuts, end], strict=True):
            found.append((left, left + len(text[left:right].rstrip())))
    return found


def _unwrapped(text: str) -> Iterator[Span]:
    run: list[Span] = []
    for line in _TRIMMED_LINE.finditer(text):
        if run and not _continues(text, run[-1], line):
            yield from run
            run = []
        run.append(line.span())
        if _SENTENCE_END.search(line[0][-8:]):
            yield run[0][0], run[-1][1]
            run = []
    yield from run


def _continues(text: str, previous: Span, line: re.Match[str]) -> bool:
    start, end = previous
    if end - start < _NARROWEST_WRAP or text.count("\n", end, line.start()) > 1:
        return False
    if _OPENS_A_BLOCK.match(line[0]) or text[start] == "#":
        return False
    return line[0][0].islower() or text[end - 1] == ","
