"""Compares two replies part by part: their prose or fields, and their tool calls."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from backslide.core.grades import Severity
from backslide.core.jsontext import dump_json
from backslide.core.types import Finding
from backslide.drift.alignment import MOST_COMPARED, MOST_READ, TooMuch, uncancelled
from backslide.drift.kinds import UNREAD, Drift, differing, in_field, placed
from backslide.drift.parts import Part, Parts, joined, span_in, text_of
from backslide.drift.prose import compare_prose
from backslide.drift.reader import Reader
from backslide.drift.settings import Focus
from backslide.text.amounts import amounts
from backslide.text.statements import Statement, overlap
from backslide.text.words import UNSPACED, equal_run, excerpt

_LABEL = re.compile(rf"[^\s{UNSPACED}]+(?: [^\s{UNSPACED}]+){{0,2}}(?<![.!?])|[{UNSPACED}]{{1,6}}")
_PASSAGE = 30
_MOST_PLACED = 50
"""Findings that get a span of their own. Each costs a pass over the JSON."""


def is_prose(value: object) -> bool:
    """False for a number, and for a label, such as an enum's value or an id."""
    return isinstance(value, str) and not _LABEL.fullmatch(value)


class Walk:
    """Gathers the differences between two replies."""

    def __init__(self, reader: Reader, focus: Focus) -> None:
        self._reader, self._only, self._leeway = reader, focus.only, dict(focus.leeway)
        self.findings: list[Finding] = []
        self.reworded = 0
        """How many characters were reworded."""
        self.passages: list[tuple[str, str, str, Part]] = []
        """The path, both texts and new value of each reworded field that has a topic of its own."""

    async def replies(self, old: Parts, new: Parts) -> None:
        self.findings += _changed_calls(old, new)
        formats = old.body.format, new.body.format
        if formats[0] != formats[1]:
            kind, which = (Drift.ADDED, 1) if formats[0] == "prose" else (Drift.DROPPED, 0)
            message = f"{kind}: the {formats[which]} structure"
            self._add(
                "", kind.found(message, Severity.MEDIUM if which else Severity.HIGH, "format")
            )
        try:
            for name in sorted({*old.tools} & {*new.tools}):
                await self._lists(name, old.arguments(name), new.arguments(name))
            if "prose" in formats and formats[0] != formats[1]:
                await self._prose("", [old.body], [new.body])
            else:
                await self._values("", old.body, new.body)
        except TooMuch:
            self.findings.append(UNREAD)

    async def _values(self, path: str, old: Part, new: Part) -> None:
        if _canonical(old) == _canonical(new):
            return
        types = {type(old.value), type(new.value)}
        if types == {dict}:
            await self._fields(path, old, new)
        elif types == {list}:
            await self._lists(path, old.children(), new.children())
        elif types == {str} and _relabelled(old.value, new.value, in_field=bool(path)):
            self._add(path, Drift.VALUE.between(old.value, new.value, old.value), new)
        elif types == {str}:
            await self._prose(path, [old], [new])
        elif old.text.lower() != new.text.lower():
            numbers = path in self._leeway and all(
                isinstance(n.value, int | float) for n in (old, new)
            )
            if not (numbers and abs(old.value - new.value) <= self._leeway[path]):
                was, now = dump_json(old.value), dump_json(new.value)
                self._add(path, Drift.VALUE.between(was, now, was), new)

    async def _fields(self, path: str, old: Part, new: Part) -> None:
        for key in old.value | new.value:
            inner = joined(path, key)
            if key not in new.value:
                finding = Drift.DROPPED.found(f"dropped: the field {inner}", Severity.HIGH, inner)
                self._add("", replace(finding, about=(key,)), new)
            elif key not in old.value:
                self._add(
                    "", Drift.ADDED.found(f"added: the field {inner}", of=inner), new.child(key)
                )
            else:
                await self._values(inner, old.child(key), new.child(key))

    async def _lists(self, path: str, old: list[Part], new: list[Part]) -> None:
        """Order does not count: equal items cancel out, and the rest pair with their likest."""
        gone, come = uncancelled(old, new, _canonical)
        if (gone or come) and all(is_prose(item.value) for item in gone + come):
            await self._prose(path, old, new)
            return
        words = [frozenset(item.text.lower().split()) for item in come]
        while gone and come:
            item = gone.pop()
            own = frozenset(item.text.lower().split())
            near = range(len(come))[: -MOST_COMPARED - 1 : -1]
            at = max(near, key=lambda index: overlap(own, words[index]))
            del words[at]
            await self._values(path, item, come.pop(at))
        if items := gone or come:
            kind = Drift.DROPPED if gone else Drift.ADDED
            listed = excerpt(dump_json([item.value for item in items])[1:-1])
            self._add(path, kind.found(f"{kind}: {listed}"), (come or new)[-1] if new else None)

    async def _prose(self, path: str, old: list[Part], new: list[Part]) -> None:
        if self.reworded > MOST_READ:
            raise TooMuch
        texts = text_of(old), text_of(new)
        only = self._only and [subject for subject in self._only if subject[0] == path]
        findings, reworded = await compare_prose(*texts, self._reader, only)
        self.reworded += reworded
        if path and reworded and min(map(len, texts)) >= _PASSAGE:
            self.passages.append((path, *texts, new[0]))
        for finding in findings:
            part = (finding.start or 0, finding.end) if finding.end else differing(*texts)
            span = None if path and len(self.findings) >= _MOST_PLACED else span_in(new, *part)
            self._add(path, placed(replace(finding, start=None, end=None), span))

    def _add(self, path: str, finding: Finding, at: Part | None = None) -> None:
        span = at.span() if at and len(self.findings) < _MOST_PLACED else None
        self.findings.append(in_field(path, placed(finding, span)))


def _changed_calls(old: Parts, new: Parts) -> Iterator[Finding]:
    """Findings for other tools, or another order. If counts differ, only first calls count."""
    before, after = old.tools, new.tools
    if changed := {*before} ^ {*after}:
        was, now = (", ".join(sorted({*names})) or "no tool" for names in (before, after))
        span = next((new.call_span(n) for n, name in enumerate(after) if name in changed), None)
        yield placed(Drift.TOOL.between(f"calls {was}", now, " ".join(sorted(changed))), span)
        return
    if sorted(before) != sorted(after):
        before, after = list(dict.fromkeys(before)), list(dict.fromkeys(after))
    if before != after:
        finding = Drift.ORDER.between(f"calls {' then '.join(old.tools)}", " then ".join(new.tools))
        yield placed(finding, new.call_span(equal_run(old.tools, new.tools)))


def _relabelled(old: str, new: str, *, in_field: bool) -> bool:
    """Whether a label, such as an enum's value or a classifier's whole reply, became another."""
    if is_prose(old) or is_prose(new):
        return in_field and bool(old.strip()) != bool(new.strip())
    if " " not in old + new:
        spellings = {re.sub(r"(?<=\w)[_-]", "", label.lower()) for label in (old, new)}
        figures = all([a.said for a in amounts(label)] == [label] for label in (old, new))
        return len(spellings) > 1 and not figures
    one, other = Statement(old), Statement(new)
    return in_field and not (one.concepts & other.concepts or one.amounts or other.amounts)


def _canonical(node: Part) -> str:
    whole = isinstance(node.value, float) and node.value.is_integer()
    return json.dumps(int(node.value) if whole else node.value, sort_keys=True)
