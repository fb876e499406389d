"""The edits between two texts of a source, YAML or JSON file.

The words inside string literals are searched sentence by sentence, and other hunks whole.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field

from backslide.blame.edits.edit import Edit, aligned, likeness, words_of
from backslide.blame.edits.prose import ProseEdits
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, JSON_LINES
from backslide.prompts.named import source_of

_ANY_STRING = re.compile(r'"""(.*?)"""|`([^`]*)`|"((?:\\.|[^"\\\n])*)"', re.DOTALL)
_WORDS = re.compile(r"[^\W\d_]\W{0,3}\s+\W{0,3}\w|[^\x00-\u2e7f]{4}")
_ONLY_A_STRING = re.compile(r"""[\s+,(rfbu'"`-]*\0[\s+,;)\\'"`]*""")
_SETTINGS = (*DOCUMENTS, *JSON_LINES, ".toml")
_AFTER_A_LINE = re.compile(r"(?<=\n)")
_AROUND_A_VALUE = re.compile(r"(?=[,\]}]|\n *[\]}])|(?<=[\[{])|(?<=[^,]\n)|(?<=\A\n)")
"""In a file of settings each value can be an edit of its own. A comma goes with the next one."""
_BETWEEN_VALUES = ", \n"
_MOST_PAIRS, _ALIKE = 2500, 0.4
_PLACEHOLDER = re.compile(r"\{[^{}]*\}+|%\(?\w*\)?[sd]")


@dataclass(frozen=True, slots=True)
class _Code:
    """A line, the lines that one literal spans, or one setting.

    Its parts are code and literals in turn.
    """

    start: int
    parts: tuple[str, ...]

    @property
    def text(self) -> str:
        return "".join(self.parts)

    @property
    def content(self) -> str:
        return self.text.lstrip(_BETWEEN_VALUES)


@dataclass(slots=True)
class _Swap:
    """Text that one edit changes. With no edit it is the same on both sides."""

    old: str
    new: str
    line: int
    edit: Edit | None = None
    literals: tuple[Sequence[str], Sequence[str]] = ((), ())
    """Those in the old text, and in the new."""
    start: int = 0
    moved: list[tuple[str, ProseEdits]] = field(default_factory=list)
    """Each of them that is a rewording of one elsewhere, with the edits that the two share."""

    @property
    def edits(self) -> tuple[Edit, ...]:
        inside = (edit for _, prose in self.moved for edit in prose.edits)
        return (self.edit, *inside) if self.edit else ()

    @property
    def moves_a_comma(self) -> bool:
        is_same = self.old.lstrip(_BETWEEN_VALUES) == self.new.lstrip(_BETWEEN_VALUES)
        return is_same and self.old.startswith(",") != self.new.startswith(",")

    def text(self, chosen: Set[Edit]) -> str:
        text = self.new if self.edit in chosen else self.old
        for literal, prose in self.moved:
            text = text.replace(literal, prose.text(chosen), 1)
        return text


class SourceEdits:
    """With no edit chosen `text` is the old text, and with all the new one, to the character."""

    def __init__(self, file: str, old: str, new: str) -> None:
        self._file, self._breaks = file, [match.start() for match in re.finditer("\n", new[:-1])]
        self._slots: list[_Swap | ProseEdits] = []
        has_settings, at = file.lower().endswith(_SETTINGS), 0
        hunks: list[list[_Swap]] = [[]]
        for before, after in _side_by_side(old, new, file):
            if before and after and before.content == after.content:
                self._slots.append(swap := _Swap(before.text, after.text, self._line_at(at)))
                hunks[-1] += [swap] if swap.old != swap.new else []
                if has_settings or swap.old == swap.new:
                    hunks.append([])
            else:
                if has_settings and _starts_a_setting(hunks[-1], before or after):
                    hunks.append([])  # Settings on neighbouring lines are seldom one change.
                hunks[-1] += self._changed(before, after, after.start if after else at)
            at = after.start + len(after.text) if after else at
        for hunk in filter(None, hunks):
            self._name(hunk)
        _join_moves(hunks)
        self._free_whole_strings(hunks)
        self._follow_moved([swap for hunk in hunks for swap in hunk])
        self.edits = tuple(dict.fromkeys(edit for slot in self._slots for edit in slot.edits))

    def text(self, chosen: Set[Edit]) -> str:
        return "".join(slot.text(chosen) for slot in self._slots)

    def _line_at(self, offset: int) -> int:
        return bisect_right(self._breaks, offset - 1) + 1

    def _changed(self, old: _Code | None, new: _Code | None, at: int) -> Iterator[_Swap]:
        """Adds a changed line's slots, and gives those of them that are code."""
        befores, afters = (line.parts if line else ("",) for line in (old, new))
        if not (old and new) or len(befores) != len(afters):
            texts, literals = ("".join(befores), "".join(afters)), (befores[1::2], afters[1::2])
            line = self._line_at(
                at + len(texts[1]) - len(texts[1].lstrip(_BETWEEN_VALUES)) if new else at
            )
            self._slots.append(whole := _Swap(*texts, line, None, literals, at))
            yield whole
            return
        for index, (before, after) in enumerate(zip(befores, afters, strict=True)):
            if index % 2 and before != after and (_WORDS.search(before) or _WORDS.search(after)):
                self._slots.append(self._prose(before, after, at))
            else:
                self._slots.append(swap := _Swap(before, after, self._line_at(at)))
                yield swap
            at += len(after)

    def _prose(self, old: str, new: str, at: int) -> ProseEdits:
        prose = ProseEdits(self._file, old, new, lambda i: self._line_at(at + i), escaped=True)
        for edit in prose.edits:
            # A placeholder needs the code that fills it.
            tied = set(_PLACEHOLDER.findall(edit.before)) != set(_PLACEHOLDER.findall(edit.after))
            edit.is_code = tied
        return prose

    def _name(self, hunk: Sequence[_Swap]) -> None:
        """Makes one edit of the code that changed in a run of lines."""
        if not (changed := [swap for swap in hunk if swap.old != swap.new]):
            return
        # A comma that comes or goes with a neighbour is not shown.
        shown = [swap for swap in hunk if not swap.moves_a_comma] or hunk
        before, after = ("".join(getattr(swap, side) for swap in shown) for side in ("old", "new"))
        before, after = (text.lstrip(",").strip() for text in (before, after))
        edit = Edit(self._file, changed[0].line, before, after, is_code=True)
        for swap in changed:
            swap.edit = edit

    def _free_whole_strings(self, hunks: Sequence[list[_Swap]]) -> None:
        """A line that holds only a sentence is its own edit, if the file parses with it alone."""
        for hunk in hunks:
            for swap in [swap for swap in hunk if not (swap.old and swap.new)]:
                if not (words := _only_words(swap.old or swap.new)):
                    continue
                whole = swap.edit
                before, after = (words, "") if swap.old else ("", words)
                is_code = bool(_PLACEHOLDER.search(words))
                swap.edit = own = Edit(self._file, swap.line, before, after, is_code)
                if self._parses({own}):
                    hunk.remove(swap)
                    self._name(hunk)
                else:
                    swap.edit = whole

    def _follow_moved(self, swaps: Sequence[_Swap]) -> None:
        """A string that was moved, as into a constant, is still searched sentence by sentence."""
        olds, news = (
            [(swap, text) for swap in swaps for text in swap.literals[side] if _WORDS.search(text)]
            for side in (0, 1)
        )
        for there, new in news if len(olds) * len(news) <= _MOST_PAIRS else ():
            shares = [likeness(words_of(old), words_of(new)) for _, old in olds]
            if shares and max(shares) >= _ALIKE:
                here, old = olds.pop(shares.index(max(shares)))
                prose = self._prose(old, new, there.start + there.new.find(new))
                # One text must not be found inside the other side's.
                if old != new and old not in here.new and new not in there.old:
                    here.moved.append((old, prose))
                    there.moved.append((new, prose))

    def _parses(self, chosen: Set[Edit]) -> bool:
        try:
            source_of(self.text(chosen), self._file)
        except UsageError:
            return False
        return True


def _side_by_side(old: str, new: str, file: str) -> Iterator[tuple[_Code | None, _Code | None]]:
    """Pair old and new lines. Whole lines are matched before the settings within them."""
    olds, news = sides = [[list[_Code]()], [list[_Code]()]]
    for rows, text in zip(sides, (old, new), strict=True):
        for line in _lines(text, file):
            rows[-1].append(line)
            if line.text.endswith("\n") and not file.lower().endswith(".json"):
                rows.append([])
    for i, j in aligned(*(["".join(line.text for line in row) for row in rows] for rows in sides)):
        before, after = [] if i is None else olds[i], [] if j is None else news[j]
        for k, m in aligned(*([line.content for line in row] for row in (before, after))):
            yield None if k is None else before[k], None if m is None else after[m]


def _starts_a_setting(hunk: Sequence[_Swap], line: _Code | None) -> bool:
    """Whether a line begins the next setting, and does not continue the one in this hunk."""
    text = "".join(swap.old or swap.new for swap in hunk)
    is_closed = sum(map(text.count, "[{")) == sum(map(text.count, "]}"))
    first, own = (len(one) - len(one.lstrip(" ")) for one in (text, line.text if line else ""))
    return is_closed and (own <= first or bool(line and line.text.startswith(",")))


def _join_moves(hunks: Sequence[Sequence[_Swap]]) -> None:
    """What was taken out in one place and put in at another is one edit."""
    swaps = [swap for hunk in hunks for swap in hunk]
    added = {swap.edit.after: swap.edit for swap in swaps if swap.edit and not swap.edit.before}
    for swap in swaps:
        if swap.edit and not swap.edit.after and (moved := added.get(swap.edit.before)):
            swap.edit, moved.before = moved, moved.after


def _only_words(line: str) -> str:
    match = re.search(r"""(["'`])(.*)\1""", line)
    is_alone = match and _ONLY_A_STRING.fullmatch(line.replace(match[2], "\0", 1))
    return match[2] if match and is_alone and _WORDS.search(match[2]) else ""


def _literals(text: str, name: str) -> Iterator[tuple[int, int]]:
    try:
        source = source_of(text, name)
    except UsageError:
        source = None
    if source:
        return source.literals()
    return (match.span(match.lastindex or 0) for match in _ANY_STRING.finditer(text))


def _lines(text: str, name: str) -> list[_Code]:
    cuts = _AROUND_A_VALUE if name.lower().endswith(_SETTINGS) else _AFTER_A_LINE
    lines = []
    parts: list[str] = []
    start = done = 0
    for begins, ends in (*_literals(text, name), (len(text), len(text))):
        *whole, rest = cuts.split(text[done:begins])
        for code in whole:
            lines.append(_Code(start, (*parts, code)))
            parts, start = [], start + len(lines[-1].text)
        parts += [rest, text[begins:ends]]
        done = ends
    return [line for line in (*lines, _Code(start, tuple(parts[:-1]))) if line.text]
