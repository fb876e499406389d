"""The edits between two texts of a source, YAML or JSON file.

The words inside string literals are searched sentence by sentence, and other hunks whole.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass

from backslide.blame.edits.edit import Edit, aligned, likeness, line_finder, words_of
from backslide.blame.edits.prose import ProseEdits
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, JSON_LINES
from backslide.prompts.named import source_of

_ANY_STRING = re.compile(r'"""(.*?)"""|`([^`]*)`|"((?:\\.|[^"\\\n])*)"', re.DOTALL)
_WORDS = re.compile(r"[^\W\d_]\W{0,3}\s+\W{0,3}\w|[^\x00-\u2e7f]{4}")
_ONLY_A_STRING = re.compile(r"""[\s+,(rfbu-]*("{3}|["'`])((?:\\.|(?!\1)[^\\\n])*)\1[\s+,;)\\]*""")
_SETTINGS = (*DOCUMENTS, *JSON_LINES, ".toml")
_AFTER_A_LINE = re.compile(r"(?<=\n)")
_AROUND_A_VALUE = re.compile(r"(?=[,\]}]|\n *[\]}])|(?<=[\[{])|(?<=[^,]\n)|(?<=\A\n)")
"""In a file of settings each value can be an edit of its own. A comma goes with the next one."""
_BETWEEN_VALUES = ", \n"
_MOST_PAIRS, _ALIKE = 2500, 0.4
_PLACEHOLDER = re.compile(r"\{[^{}]*\}+|%\(?\w*\)?[sd]")

_Parts = list[str | ProseEdits]
"""Code and string literals in turn. Where a literal was reworded, its edits stand in its place."""


@dataclass(slots=True, eq=False)
class _Row:
    """A line, the lines that one literal spans, or one setting, as each side has it."""

    old: _Parts
    new: _Parts
    before: str
    after: str
    start: int
    """Its offset in the new text."""
    edit: Edit | None = None

    @property
    def has_same_value(self) -> bool:
        """Whether nothing differs but the comma or white space before it."""
        before, after = (text.lstrip(_BETWEEN_VALUES) for text in (self.before, self.after))
        return bool(self.old and self.new) and before == after


class SourceEdits:
    """With no edit chosen `text` is the old text, and with all the new one, to the character."""

    def __init__(self, file: str, old: str, new: str) -> None:
        self._file, self._line_at = file, line_finder(new)
        self._rows = list(_side_by_side(old, new, file))
        self._share_strings()
        for hunk in self._hunks():
            if code := [row for row in hunk if not self._stands_alone(row)]:
                self._name(code)
        added = {r.edit.after: r.edit for r in self._rows if r.edit and not r.edit.before}
        for row in self._rows:  # What was taken out here and put in elsewhere is one edit.
            if row.edit and not row.edit.after and (moved := added.get(row.edit.before)):
                row.edit, moved.before = moved, moved.after
        found: list[Edit | None] = []
        for row in self._rows:
            found += [row.edit, *(e for p in row.new if isinstance(p, ProseEdits) for e in p.edits)]
        self.edits = tuple(dict.fromkeys(filter(None, found)))

    def text(self, chosen: Set[Edit]) -> str:
        parts = (
            part for row in self._rows for part in (row.new if row.edit in chosen else row.old)
        )
        return "".join(part if isinstance(part, str) else part.text(chosen) for part in parts)

    def _share_strings(self) -> None:
        """Find the strings that were reworded, in place or on their way to another place."""
        gone: list[tuple[_Row, int]] = []
        come: list[tuple[_Row, int]] = []
        for row in self._rows:
            if len(row.old) == len(row.new):
                for at in range(1, len(row.old), 2):
                    self._share(row, at, row, at)
            else:
                gone += [(row, at) for at in range(1, len(row.old), 2)]
                come += [(row, at) for at in range(1, len(row.new), 2)]
        words = {(r, at): words_of(text) for r, at in gone if _WORDS.search(text := str(r.old[at]))}
        come = [(row, at) for row, at in come if _WORDS.search(str(row.new[at]))]
        for row, at in come if len(words) * len(come) <= _MOST_PAIRS else ():
            own = words_of(str(row.new[at]))
            shares = {place: likeness(own, other) for place, other in words.items()}
            if shares and shares[best := max(shares, key=shares.__getitem__)] >= _ALIKE:
                del words[best]
                self._share(*best, row, at)

    def _share(self, source: _Row, old_at: int, row: _Row, at: int) -> None:
        old, new = str(source.old[old_at]), str(row.new[at])
        if old != new and (_WORDS.search(old) or _WORDS.search(new)):
            start = row.start + row.after.find(new)
            prose = ProseEdits(self._file, old, new, lambda i: self._line_at(start + i))
            source.old[old_at] = row.new[at] = prose
            for edit in prose.edits:  # A placeholder needs the code that fills it.
                before, after = ({*_PLACEHOLDER.findall(t)} for t in (edit.before, edit.after))
                edit.is_code = before != after

    def _hunks(self) -> list[list[_Row]]:
        """The runs of rows whose code changed. Neighbouring settings are seldom one change."""
        has_settings = self._file.lower().endswith(_SETTINGS)
        hunks: list[list[_Row]] = [[]]
        for row in self._rows:
            if has_settings and not row.has_same_value and _starts_a_setting(hunks[-1], row):
                hunks.append([])
            if row.old != row.new:
                hunks[-1].append(row)
            if row.old == row.new or (has_settings and row.has_same_value):
                hunks.append([])
        return hunks

    def _stands_alone(self, row: _Row) -> bool:
        """Make a line that holds only a sentence its own edit, if the file parses with it alone."""
        match = not (row.old and row.new) and _ONLY_A_STRING.fullmatch(row.before or row.after)
        if not (match and _WORDS.search(words := match[2])):
            return False
        before, after = (words, "") if row.old else ("", words)
        row.edit = Edit(
            self._file, self._line(row), before, after, bool(_PLACEHOLDER.search(words))
        )
        with suppress(UsageError):
            source_of(self.text({row.edit}), self._file)
            return True
        return False

    def _name(self, hunk: Sequence[_Row]) -> None:
        """Make one edit of a hunk. A comma that comes or goes with a neighbour is not shown."""
        shown = [r for r in hunk if not (r.has_same_value and "," in r.before[:1] + r.after[:1])]
        before = _code_in(part for row in shown or hunk for part in row.old)
        after = _code_in(part for row in shown or hunk for part in row.new)
        edit = Edit(self._file, self._line(hunk[0]), before, after, is_code=True)
        for row in hunk:
            row.edit = edit

    def _line(self, row: _Row) -> int:
        """The line of the first part that changed, which a long string may come before."""
        changed = (at for at, part in enumerate(row.new) if row.old[at : at + 1] != [part])
        rest = row.new[next(changed, 0) :]
        text = "".join(p if isinstance(p, str) else p.text(set(p.edits)) for p in rest)
        return self._line_at(row.start + len(row.after) - len(text.lstrip(_BETWEEN_VALUES)))


def _code_in(parts: Iterable[str | ProseEdits]) -> str:
    """A hunk as it is shown. A reworded string has edits of its own, and is left out."""
    return "".join(part if isinstance(part, str) else "…" for part in parts).lstrip(",").strip()


def _starts_a_setting(hunk: Sequence[_Row], row: _Row) -> bool:
    """Whether a row begins the next setting, and does not continue the one in this hunk."""
    text, own = "".join(one.before or one.after for one in hunk), row.before or row.after
    is_closed = sum(map(text.count, "[{")) == sum(map(text.count, "]}"))
    first, indent = (len(one) - len(one.lstrip(" ")) for one in (text, own))
    return is_closed and (indent <= first or own.startswith(","))


def _side_by_side(old: str, new: str, file: str) -> Iterator[_Row]:
    """Pair the two texts' rows. Whole lines are matched before the settings within them."""
    olds, news, start = _lines(old, file), _lines(new, file), 0
    for i, j in aligned(*(["".join(map("".join, line)) for line in side] for side in (olds, news))):
        lines = [] if i is None else olds[i], [] if j is None else news[j]
        for k, m in aligned(*(["".join(p).lstrip(_BETWEEN_VALUES) for p in one] for one in lines)):
            before, after = [] if k is None else lines[0][k], [] if m is None else lines[1][m]
            if "".join(before) == "".join(after):  # A side that does not parse is cut elsewhere.
                before = after
            yield _Row([*before], [*after], "".join(before), "".join(after), start)
            start += sum(map(len, after))


def _lines(text: str, name: str) -> list[list[list[str]]]:
    """Each line's rows, and each row's parts. A JSON file counts as one line."""
    cuts = _AROUND_A_VALUE if name.lower().endswith(_SETTINGS) else _AFTER_A_LINE
    literals = [match.span(match.lastindex or 0) for match in _ANY_STRING.finditer(text)]
    with suppress(UsageError):
        literals = list(source.literals()) if (source := source_of(text, name)) else literals
    rows, done = [list[str]()], 0
    for begins, ends in (*literals, (len(text), len(text))):
        first, *others = cuts.split(text[done:begins])
        rows[-1].append(first)
        rows += [[code] for code in others]
        rows[-1].append(text[begins:ends])
        done = ends
    rows[-1].pop()
    lines: list[list[list[str]]] = [[]]
    for row in filter(any, rows):
        lines[-1].append(row)
        if row[-1].endswith("\n") and not name.lower().endswith(".json"):
            lines.append([])
    return lines
