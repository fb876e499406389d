"""Compares two replies part by part: their prose or JSON fields, and their tool calls."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from backslide.core.jsontext import dump_json
from backslide.core.types import Finding
from backslide.drift.alignment import MOST_COMPARED, MOST_READ, surplus
from backslide.drift.kinds import UNREAD, Change, differing, placed
from backslide.drift.parts import LABEL, Node, Parts, distance, origin_in, text_of
from backslide.drift.prose import prose_difference
from backslide.drift.reader import Reader
from backslide.text.amounts import amounts
from backslide.text.statements import Statement, overlap
from backslide.text.words import excerpt

_FIELD = re.compile(r"[^.]+$")
_PASSAGE = 30
_MOST_PLACED = 50
"""Findings that get a span of their own. Each costs a pass over the JSON."""


@dataclass
class Walk:
    """Gathers the differences between two replies."""

    reader: Reader
    leeway: Mapping[str, float]
    findings: list[Finding] = field(default_factory=list)
    reworded: bool = False
    passages: list[tuple[str, str, str, Node]] = field(default_factory=list)
    """The path, both texts and new value of each reworded field long enough to have a subject."""
    _read: int = 0

    async def replies(self, old: Parts, new: Parts) -> None:
        if old.calls.keys() != new.calls.keys():
            names = (", ".join(sorted(side.calls)) or "no tool" for side in (old, new))
            finding = Change.TOOL.between(f"calls {next(names)}", next(names))
            lines = (
                at for at, name in zip(new.lines, new.order, strict=True) if name not in old.calls
            )
            self.findings.append(placed(finding, next(lines, None)))
        elif _reordered(old.order, new.order):
            names = (" then ".join(side.order) for side in (old, new))
            finding = Change.ORDER.between(f"calls {next(names)}", next(names))
            moved = zip(new.lines, old.order, new.order, strict=False)
            self.findings.append(placed(finding, next(at for at, a, b in moved if a != b)))
        for name in sorted(old.calls.keys() & new.calls.keys()):
            await self._lists(name, old.calls[name], new.calls[name])
        if isinstance(old.body.value, str) != isinstance(new.body.value, str):
            await self._prose("", [old.body], [new.body])
            kind = Change.ADDED if isinstance(old.body.value, str) else Change.DROPPED
            self.findings.append(kind.found(f"{kind}: the JSON structure"))
        else:
            await self._values("", old.body, new.body)

    async def _values(self, path: str, old: Node, new: Node) -> None:
        if _canonical(old) == _canonical(new) or self._is_usual(path, old.value, new.value):
            return
        shared = type(old.value) if type(old.value) is type(new.value) else None
        if self._read > MOST_READ:
            self.findings.append(UNREAD)
        elif shared is dict:
            await self._fields(path, old, new)
        elif shared is list:
            await self._lists(path, old.children(), new.children())
        elif shared is str and _relabelled(old.value, new.value, in_field=bool(path)):
            self._add(path, self._at(Change.VALUE.between(old.value, new.value), new))
        elif shared is str:
            await self._prose(path, [old], [new])
        elif old.text.lower() != new.text.lower():
            finding = Change.VALUE.between(dump_json(old.value), dump_json(new.value))
            self._add(path, self._at(finding, new))

    def _is_usual(self, path: str, old: object, new: object) -> bool:
        """Whether a field moved no further than it does by itself."""
        if path not in self.leeway or (moved := distance(old, new)) is None:
            return False
        return moved <= self.leeway[path] and (old is None) == (new is None)

    def _at(self, finding: Finding, node: Node) -> Finding:
        return placed(finding, node.span if len(self.findings) < _MOST_PLACED else None)

    async def _fields(self, path: str, old: Node, new: Node) -> None:
        for key in old.value | new.value:
            inner = f"{path}.{key}" if path else key
            if key not in new.value:
                finding = Change.DROPPED.found(f"dropped: the field {inner}")
                self.findings.append(self._at(finding, new))
            elif key not in old.value:
                finding = Change.ADDED.found(f"added: the field {inner}")
                self.findings.append(self._at(finding, new.child(key)))
            else:
                await self._values(inner, old.child(key), new.child(key))

    async def _lists(self, path: str, old: list[Node], new: list[Node]) -> None:
        """Order does not count: equal items cancel out, and the rest pair with their likest."""
        gone, come = surplus(old, new, _canonical), surplus(new, old, _canonical)
        if all(isinstance(n.value, str) and not LABEL.fullmatch(n.value) for n in gone + come):
            if gone or come:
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
            kind = Change.DROPPED if gone else Change.ADDED
            listed = excerpt(dump_json([item.value for item in items])[1:-1])
            finding = kind.found(f"{kind}: {listed}")
            self._add(path, self._at(finding, (come or new)[-1]) if new else finding)

    async def _prose(self, path: str, old: list[Node], new: list[Node]) -> None:
        texts = text_of(old), text_of(new)
        difference = await prose_difference(*texts, self.reader)
        self.reworded |= difference.reworded
        self._read += difference.read
        if path and difference.reworded and min(map(len, texts)) >= _PASSAGE:
            self.passages.append((path, *texts, new[0]))
        for finding in difference.findings:
            if path and len(self.findings) >= _MOST_PLACED:
                self._add(path, replace(finding, start=None, end=None))
                continue
            start, end = differing(*texts)
            if finding.start is not None and finding.end is not None:
                start, end = finding.start, finding.end
            self._add(path, replace(finding, start=origin_in(new, start), end=origin_in(new, end)))

    def _add(self, path: str, finding: Finding) -> None:
        message = f"{path}: {finding.message}" if path else finding.message
        self.findings.append(
            replace(finding, message=message, about=(*finding.about, *_FIELD.findall(path)))
        )


def _reordered(old: list[str], new: list[str]) -> bool:
    """Where a tool is called more or less often, only its first call has a place to keep."""
    if sorted(old) == sorted(new):
        return old != new
    return list(dict.fromkeys(old)) != list(dict.fromkeys(new))


def _relabelled(old: str, new: str, *, in_field: bool) -> bool:
    """Whether a label, such as an enum's value or a classifier's whole reply, became another."""
    if not (LABEL.fullmatch(old) and LABEL.fullmatch(new)):
        return in_field and bool(old.strip()) != bool(new.strip())
    if " " not in old + new:
        spellings = {re.sub(r"(?<=\w)[_-]", "", label.lower()) for label in (old, new)}
        figures = all([a.said for a in amounts(label)] == [label] for label in (old, new))
        return len(spellings) > 1 and not figures
    one, other = Statement(old), Statement(new)
    return in_field and not (one.concepts & other.concepts or one.amounts or other.amounts)


def _canonical(node: Node) -> str:
    whole = isinstance(node.value, float) and node.value.is_integer()
    return json.dumps(int(node.value) if whole else node.value, sort_keys=True)
