"""How far one reply has moved from another: in its prose or fields, and in its tool calls."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from backslide.checks.registry import Scored
from backslide.core.grades import Severity
from backslide.core.jsontext import dump_json
from backslide.core.types import Finding, Reply
from backslide.drift.alignment import MOST_COMPARED, MOST_READ, TooMuch, shared_words, uncancelled
from backslide.drift.contradictions import agreement
from backslide.drift.kinds import Drift, placed
from backslide.drift.parts import Part, Parts, is_prose, joined, span_in, text_of
from backslide.drift.prose import compare_prose
from backslide.drift.reader import Reader
from backslide.drift.settings import Focus
from backslide.suite.sections.drift import Sensitivity
from backslide.text.amounts import amounts
from backslide.text.sentences import Span
from backslide.text.statements import Statement, overlap, substance
from backslide.text.words import equal_ends, equal_run, excerpt

_EXCLAMATION = re.compile(r"[!！](?![=\[])")
_LONG, _ONE_TOPIC = 500, 2 / 3
"""Texts of so many characters that share so much of their words are not worth embedding."""
_MORE_EXCLAMATIONS, _NOTICEABLE_CHARACTERS = 2, 80
_PASSAGE = 30
_MOST_PLACED = 50
"""Findings that get a span of their own. Each costs a pass over the JSON."""
_UNREAD = Drift.UNREAD.found(
    "too much differs to be compared sentence by sentence: read both replies", Severity.HIGH
)
"""The finding for replies too large to compare, which must not pass as unchanged."""


async def measure(before: Reply, after: Reply, own: Sensitivity, reader: Reader) -> Scored:
    """The score is the similarity. Each finding's cause is its kind, and the gravest is first."""
    if before.said == after.said:
        return Scored(1.0)
    focus = Focus.model_construct(None, **{"scored": True} | dict(own))
    if (key := (before.said, after.said, focus)) not in reader.measured:
        reader.measured[key] = await _Walk(reader, focus).scored(before, after)
    return reader.measured[key]


def _changed_manner(old: str, new: str) -> Iterator[Finding]:
    before, after = len(substance(old)), len(substance(new))
    if abs(after - before) > max(min(before, after), _NOTICEABLE_CHARACTERS):
        yield Drift.LENGTH.found(f"length: {len(old):,} -> {len(new):,} characters")
    before, after = (len(_EXCLAMATION.findall(text)) for text in (old, new))
    if after - before > _MORE_EXCLAMATIONS:
        yield Drift.EXCLAMATIONS.found(f"exclamation marks: {before} -> {after}")


class _Walk:
    """Goes through two replies part by part, and gathers their differences."""

    def __init__(self, reader: Reader, focus: Focus) -> None:
        self._reader, self._focus, self._leeway = reader, focus, dict(focus.leeway)
        self._findings: list[Finding] = []
        self._reworded = 0
        """How many characters were reworded."""
        self._passages: list[tuple[str, str, str, Part | None]] = []
        """The path, both texts and new value of each reworded field that has a topic of its own."""

    async def scored(self, before: Reply, after: Reply) -> Scored:
        focus, reader = self._focus, self._reader
        ignored = focus.endings | reader.settings.endings
        old, new = (Parts.of(reply, ignored, focus.blind) for reply in (before, after))
        await self._replies(old, new)
        self._findings += _changed_manner(old.text, new.text)
        whole = [("", old.text, new.text, None)] if self._reworded else []
        for path, was, now, part in (*whole, *self._passages):
            is_wanted = focus.only is None or (path, Drift.SIMILARITY, "") in focus.only
            if is_wanted and (found := await self._dissimilar(path, was, now)):
                self._findings.append(_in_field(path, placed(found, part.span() if part else None)))
        distinct: dict[str, Finding] = {}
        changed = _differing(before.transcript, after.transcript)
        for finding in sorted(self._findings, key=lambda finding: -finding.rank):
            if focus.only is None or finding.subject in focus.only:
                marked = placed(finding, changed) if finding.start is None else finding
                marked = replace(marked, call=new.call_at(marked.start or 0))
                distinct.setdefault(marked.message, marked)
        similarity = await reader.embedder.similarity(old.text, new.text) if focus.scored else None
        return Scored(similarity, list(distinct.values()))

    async def _dissimilar(self, path: str, old: str, new: str) -> Finding | None:
        """A finding for a low similarity. Unless the user set bands, texts that agree pass."""
        reader, similarity = self._reader, self._reader.embedder.similarity
        bands = self._focus.thresholds(reader.settings.thresholds())
        # The fields that stayed as they were must not hide one that now says something else.
        bands = {Severity.HIGH: bands[Severity.HIGH]} if path else bands
        exact = any(band for own in (self._focus, reader.settings) for _, band in own.bands)
        if not exact and min(len(old), len(new)) > _LONG and shared_words(old, new) > _ONE_TOPIC:
            return None
        if (score := max(0, await similarity(old, new))) >= max(bands.values()):
            return None
        # An added pleasantry can halve the similarity of a short reply, and changes nothing.
        old, new = substance(old), substance(new)
        best = max(score, await similarity(old, new))
        if not (band := next((band for band, below in bands.items() if best < below), None)):
            return None
        message = f"similarity {round(10_000 * score) // 100 / 100:.2f}, below {bands[band]:g}"
        if exact or not (agreed := await agreement(old, new, reader)):
            return Drift.SIMILARITY.found(message, band)
        severity, why = agreed
        return Drift.SIMILARITY.found(f"{message}, but {why}", severity) if severity else None

    async def _replies(self, old: Parts, new: Parts) -> None:
        self._findings += _changed_calls(old, new)
        was, now = old.body.format, new.body.format
        if was == "prose" != now:
            self._add("", Drift.ADDED.found(f"added: the {now} structure", of="format"))
        elif was != now:
            self._add(
                "", Drift.DROPPED.found(f"dropped: the {was} structure", Severity.HIGH, "format")
            )
        try:
            for name in sorted({*old.tools} & {*new.tools}):
                await self._lists(name, old.arguments(name), new.arguments(name))
            if was != now and "prose" in (was, now):
                await self._prose("", [old.body], [new.body])
            else:
                await self._values("", old.body, new.body)
        except TooMuch:
            self._findings.append(_UNREAD)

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
        else:
            are_numbers = all(isinstance(part.value, int | float) for part in (old, new))
            if not (are_numbers and abs(old.value - new.value) <= self._leeway.get(path, -1)):
                was, now = dump_json(old.value), dump_json(new.value)
                self._add(path, Drift.VALUE.between(was, now, was), new)

    async def _fields(self, path: str, old: Part, new: Part) -> None:
        for key in old.value | new.value:
            inner = joined(path, key)
            if key not in new.value:
                finding = Drift.DROPPED.found(f"dropped: the field {inner}", Severity.HIGH, inner)
                self._add("", replace(finding, about=(key,)), new)
            elif key not in old.value:
                finding = Drift.ADDED.found(f"added: the field {inner}", of=inner)
                self._add("", finding, new.child(key))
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
        if self._reworded > MOST_READ:
            raise TooMuch
        texts = text_of(old), text_of(new)
        only = self._focus.only and [one for one in self._focus.only if one[0] == path]
        findings, reworded = await compare_prose(*texts, self._reader, only)
        self._reworded += reworded
        if path and reworded and min(map(len, texts)) >= _PASSAGE:
            self._passages.append((path, *texts, new[0]))
        for finding in findings:
            part = (finding.start or 0, finding.end) if finding.end else _differing(*texts)
            span = None if path and len(self._findings) >= _MOST_PLACED else span_in(new, *part)
            self._add(path, placed(replace(finding, start=None, end=None), span))

    def _add(self, path: str, finding: Finding, at: Part | None = None) -> None:
        span = at.span() if at and len(self._findings) < _MOST_PLACED else None
        self._findings.append(_in_field(path, placed(finding, span)))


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


def _in_field(path: str, finding: Finding) -> Finding:
    named = replace(finding, message=f"{path}: {finding.message}") if path else finding
    about = (*finding.about, *filter(None, path.split(".")[-1:]))
    return replace(named, about=about, subject=(path, *finding.subject[1:]))


def _differing(old: str, new: str) -> Span:
    """The stretch of the new text from its first difference to its last, in whole words."""
    start, tail = equal_ends(old, new)
    end = len(new) - tail
    while 0 < start < len(new) and new[start - 1 : start + 1].isalnum():
        start -= 1
    while 0 < end < len(new) and new[end - 1 : end + 1].isalnum():
        end += 1
    return start, end
