"""Compares two replies part by part: their prose or JSON fields, and their tool calls."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from backslide.checks.drift.alignment import MOST_COMPARED, MOST_READ, surplus
from backslide.checks.drift.amounts import amounts
from backslide.checks.drift.embedding import Embedder
from backslide.checks.drift.kinds import UNREAD, Change
from backslide.checks.drift.prose import prose_difference
from backslide.checks.drift.statements import Statement, overlap
from backslide.core.jsontext import JsonError, dump_json, parse_json
from backslide.core.types import Finding, Reply
from backslide.text.content import unfenced
from backslide.text.words import UNSPACED, excerpt

_FIELD = re.compile(r"[^.]+$")
_PASSAGE = 30
_LABEL = re.compile(rf"[^\s{UNSPACED}]+(?: [^\s{UNSPACED}]+){{0,2}}(?<![.!?])|[{UNSPACED}]{{1,6}}")


@dataclass(frozen=True, slots=True)
class Parts:
    """A reply's prose or parsed JSON, and the arguments of its calls by tool."""

    body: Any
    calls: dict[str, list[Any]]

    @classmethod
    def of(cls, reply: Reply) -> Parts:
        calls = defaultdict(list)
        for call in reply.tool_calls:
            calls[call.name].append(_parsed(call.arguments))
        return cls(_parsed(reply.text.strip()), dict(calls))

    @property
    def text(self) -> str:
        """What is embedded. JSON's keys are left out, since they would make any two alike."""
        calls = [f"{name} {_readable(self.calls[name])}" for name in sorted(self.calls)]
        return "\n".join(filter(None, [_readable(self.body), *calls]))


@dataclass
class Walk:
    """Gathers the differences between two replies."""

    embedder: Embedder
    findings: list[Finding] = field(default_factory=list)
    reworded: bool = False
    passages: list[tuple[str, str, str]] = field(default_factory=list)
    """The path and both texts of each reworded field that is long enough to have a subject."""
    _read: int = 0

    async def replies(self, old: Parts, new: Parts) -> None:
        if old.calls.keys() != new.calls.keys():
            names = (", ".join(sorted(side.calls)) or "no tool" for side in (old, new))
            self.findings.append(Change.TOOL.between(f"calls {next(names)}", next(names)))
        for name in sorted(old.calls.keys() & new.calls.keys()):
            await self._lists(name, old.calls[name], new.calls[name])
        if isinstance(old.body, str) != isinstance(new.body, str):
            await self._prose("", _readable(old.body), _readable(new.body))
            kind = Change.ADDED if isinstance(old.body, str) else Change.DROPPED
            self.findings.append(kind.found(f"{kind}: the JSON structure"))
        else:
            await self._values("", old.body, new.body)

    async def _values(self, path: str, old: Any, new: Any) -> None:
        if _canonical(old) == _canonical(new):
            return
        if self._read > MOST_READ:
            self.findings.append(UNREAD)
        elif isinstance(old, dict) and isinstance(new, dict):
            for key in old | new:
                inner = f"{path}.{key}" if path else key
                if key in old and key in new:
                    await self._values(inner, old[key], new[key])
                else:
                    kind = Change.DROPPED if key in old else Change.ADDED
                    self.findings.append(kind.found(f"{kind}: the field {inner}"))
        elif isinstance(old, list) and isinstance(new, list):
            await self._lists(path, old, new)
        elif isinstance(old, str) and isinstance(new, str):
            if _relabelled(old, new, in_field=bool(path)):
                self._add(path, Change.VALUE.between(old, new))
            else:
                await self._prose(path, old, new)
        elif _readable(old).lower() != _readable(new).lower():
            self._add(path, Change.VALUE.between(dump_json(old), dump_json(new)))

    async def _lists(self, path: str, old: list[Any], new: list[Any]) -> None:
        """Order does not count: equal items cancel out, and the rest pair with their likest."""
        gone, come = surplus(old, new, _canonical), surplus(new, old, _canonical)
        if all(isinstance(item, str) and not _LABEL.fullmatch(item) for item in [*gone, *come]):
            await self._prose(path, _readable(old), _readable(new))
            return
        words = [frozenset(_readable(item).lower().split()) for item in come]
        while gone and come:
            item = gone.pop()
            own = frozenset(_readable(item).lower().split())
            near = range(len(come))[: -MOST_COMPARED - 1 : -1]
            at = max(near, key=lambda index: overlap(own, words[index]))
            del words[at]
            await self._values(path, item, come.pop(at))
        for kind, items in ((Change.DROPPED, gone), (Change.ADDED, come)):
            if items:
                self._add(path, kind.found(f"{kind}: {excerpt(dump_json(items)[1:-1])}"))

    async def _prose(self, path: str, old: str, new: str) -> None:
        difference = await prose_difference(old, new, self.embedder)
        self.reworded |= difference.reworded
        self._read += difference.read
        if path and difference.reworded and min(len(old), len(new)) >= _PASSAGE:
            self.passages.append((path, old, new))
        for finding in difference.findings:
            self._add(path, finding)

    def _add(self, path: str, finding: Finding) -> None:
        message = f"{path}: {finding.message}" if path else finding.message
        self.findings.append(
            replace(finding, message=message, about=(*finding.about, *_FIELD.findall(path)))
        )


def _relabelled(old: str, new: str, *, in_field: bool) -> bool:
    """Whether a label, such as an enum's value or a classifier's whole reply, became another."""
    if not (_LABEL.fullmatch(old) and _LABEL.fullmatch(new)):
        return in_field and bool(old.strip()) != bool(new.strip())
    if " " not in old + new:
        spellings = {re.sub(r"(?<=\w)[_-]", "", label.lower()) for label in (old, new)}
        figures = all([a.said for a in amounts(label)] == [label] for label in (old, new))
        return len(spellings) > 1 and not figures
    one, other = Statement(old), Statement(new)
    return in_field and not (one.concepts & other.concepts or one.amounts or other.amounts)


def _parsed(text: str) -> Any:
    start, end = unfenced(text) or (0, len(text))
    try:
        return parse_json(text[start:end]) if text[start:end].lstrip()[:1] in "{[" else text
    except JsonError:
        return text


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _texts(value[key])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    else:
        yield value if isinstance(value, str) else dump_json(value)


def _readable(value: Any) -> str:
    return "\n\n".join(_texts(value))


def _canonical(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if whole else value, sort_keys=True)
