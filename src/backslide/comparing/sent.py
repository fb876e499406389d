"""What changed in what is sent to a model: in the prompts, the tools and the requests.

Each distinct difference in the requests is given once. Two kinds are left out: what follows from a
model's earlier reply, and what differs between two runs of one side, such as the time.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import lru_cache, partial
from typing import NamedTuple

from backslide.comparing.screening import Screening
from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json
from backslide.core.types import Case, Message, Step
from backslide.core.version import Feature
from backslide.engine.ledger import Ledger, LineKind
from backslide.engine.outcome import Outcome
from backslide.engine.side import LiveSide
from backslide.results.comparison import PromptChange, Sent
from backslide.results.steps import StepsCompared, steps_of
from backslide.suite.baseline import Sides

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.MULTILINE)
_WORD = re.compile(r"\w+(?:[-:.+]\w+)*|\S")
_MOST_RERUNS, _MOST_COMPARED_EXACTLY = 3, 500
_ROLES = {"system": "system prompt", "developer": "system prompt", "tool": "tool result"}
_FOLLOW_FROM_REPLIES = ("assistant message", "tool result", "call")


class _Rewording(NamedTuple):
    """Some words that differ, and the `lead` that comes just before them."""

    part: str
    lead: tuple[str, ...]
    removed: tuple[str, ...]
    added: tuple[str, ...]

    @property
    def spot(self) -> object:
        """Equal for two changes in one place, whatever their words."""
        return self.part, self.lead, len(self.removed), len(self.added)


_Difference = tuple[Sent, tuple[_Rewording, ...]]


async def sent_differences(screening: Screening) -> tuple[Sent, ...]:
    """The commonest first. Each is quoted from its first case."""
    baseline, variant = screening.sides
    assert isinstance(baseline, LiveSide) and isinstance(variant, LiveSide)
    found: dict[tuple[_Rewording, ...], tuple[Sent, dict[str, None]]] = {}
    varying: set[object] = set()
    tested: set[object] = set()
    reruns = 0
    for case in (case for case in screening.cases if case.id in screening.changed):
        old, new = screening.first(case)
        differences = list(_between(_steps(baseline, case, old), _steps(variant, case, new)))
        spots = {change.spot for _, changes in differences for change in changes}
        if spots - tested and new.reply and new.reply.steps and reruns < _MOST_RERUNS:
            reruns, tested = reruns + 1, tested | spots
            for side, first in ((baseline, old), (variant, new)):
                again = await side.turns(case, 0, again=True)
                steps = [step for turn in again if turn.reply for step in _steps(side, case, turn)]
                own = _between(_steps(side, case, first), steps)
                varying |= {change.spot for _, changes in own for change in changes}
        for sent, changes in differences:
            if steady := tuple(c._replace(lead=()) for c in changes if c.spot not in varying):
                sent = sent if new.reply and new.reply.steps else replace(sent, step=None)
                sent = _without(sent, [c for c in changes if c.spot in varying])
                found.setdefault(steady, (sent, {}))[1][case.id] = None
    every = (replace(sent, cases=tuple(cases)) for sent, cases in found.values())
    return tuple(sorted(every, key=lambda sent: -len(sent.cases)))


def _without(sent: Sent, varying: Sequence[_Rewording]) -> Sent:
    """Put dots for words that vary from run to run, and drop sentences that are then equal."""
    words = {word for change in varying for word in (*change.removed, *change.added)}
    old, new = (
        _SENTENCE.findall(_WORD.sub(lambda word: "…" if word[0] in words else word[0], text))
        for text in (sent.before, sent.after)
    )
    before, after = (
        " ".join(s for s in own if s not in other) for own, other in ((old, new), (new, old))
    )
    return replace(sent, before=before, after=after) if words else sent


def steps_compared(ledger: Ledger) -> tuple[StepsCompared, ...]:
    """For each case that got worse, the steps of the pair that showed it."""
    worse = (line for line in ledger.lines if line.regressed or line.kind is LineKind.FLAG)
    compared = (
        StepsCompared(case, *(steps_of(one.reply, with_texts=True) for one in pair))
        for case, pair in {line.case.id: line.pair for line in worse}.items()
    )
    return tuple(one for one in compared if one.baseline or one.variant)


def _steps(side: LiveSide, case: Case, outcome: Outcome) -> Sequence[Step]:
    """A request to a model counts as one step."""
    if (model := side.model(case)).is_application:
        return outcome.reply.steps if outcome.reply else ()
    request = side.request(case)
    messages = (Message("system", request.system), *request.messages)
    return [Step(model.name, messages=messages, tools=request.tools, params=model.params)]


def _between(olds: Sequence[Step], news: Sequence[Step]) -> Iterator[_Difference]:
    written: set[str] = set()
    for number, old, new in _matched(olds, news) if olds and news else ():
        before, after = _parts(old), _parts(new)
        if not (old and new):  # One side made a call that the other did not.
            before, after = ({"call": parts.get("model", "")} for parts in (before, after))
        for part in before | after:
            if written and part in _FOLLOW_FROM_REPLIES:
                continue
            for sent, changes in _differences(part, before.get(part, ""), after.get(part, "")):
                own = (c for c in changes if not (written and written >= {*c.removed, *c.added}))
                yield replace(sent, step=number), tuple(own)
        said = [step.reply.transcript if step and step.reply else "" for step in (old, new)]
        if old and new and said[0] != said[1]:
            written.update(_WORD.findall(" ".join(said)))


def _matched(
    olds: Sequence[Step], news: Sequence[Step]
) -> Iterator[tuple[int, Step | None, Step | None]]:
    """The steps that differ, each with the one that is most like it: they may run in any order."""
    left, unmatched = [(_parts(step).items(), step) for step in olds], []
    for number, new in enumerate(news, 1):
        parts = _parts(new).items()
        if twin := next((one for one in left if one[0] == parts), None):
            left.remove(twin)
        else:
            unmatched.append((number, parts, new))
    for number, parts, new in unmatched:
        if nearest := max(left, key=lambda one: len(one[0] & parts), default=None):
            left.remove(nearest)
        yield number, nearest[1] if nearest else None, new
    yield from ((olds.index(old) + 1, old, None) for _, old in left)


def _parts(step: Step | None) -> dict[str, str]:
    """A request as texts, by what a report calls them. The ids of tool calls are left out."""
    if step is None:
        return {}
    parts = {"model": step.model}
    parts["parameters"] = "\n".join(f"{k}: {dump_json(v)}" for k, v in sorted(step.params.items()))
    for tool in step.tools:
        parts[f"tool {tool.name}"] = f"{tool.description}\n{dump_json(tool.parameters)}"
    for message in step.messages:
        calls = (f"{call.name}({call.arguments})" for call in message.tool_calls)
        files = (f"[{file.media_type} {digest(file)[:8]}]" for file in message.attachments)
        part = _ROLES.get(message.role, f"{message.role} message")
        parts[part] = "\n".join(filter(None, [parts.get(part), message.content, *calls, *files]))
    return parts


@lru_cache(maxsize=256)
def _differences(part: str, before: str, after: str) -> list[_Difference]:
    """Each run of sentences that differs, with the words that do."""
    if before == after:
        return []
    found = []
    for _, removed, added in _unequal(_SENTENCE.findall(before), _SENTENCE.findall(after)):
        sent = Sent(" ".join(removed), " ".join(added), (), part)
        words = _unequal(_WORD.findall(sent.before), _WORD.findall(sent.after))
        if changes := tuple(_Rewording(part, *each) for each in words):
            found.append((sent, changes))
    spacing = Sent(dump_json(before), dump_json(after), (), f"{part} (white space)")
    return found or [(spacing, (_Rewording(part, (), (" ",), (" ",)),))]


def _unequal(old: list[str], new: list[str]) -> Iterator[tuple[tuple[str, ...], ...]]:
    """For each stretch that differs: the two pieces before it, and its old and new pieces."""
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _MOST_COMPARED_EXACTLY)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            yield tuple(old[:start][-2:]), tuple(old[start:end]), tuple(new[new_start:new_end])


def prompt_changes(sides: Sides) -> tuple[PromptChange, ...]:
    """The prompt files that differ. Files with different names are matched in order."""
    old, new = sides.baseline.prompts, sides.variant.prompts
    gone = [path for path in old if path not in new]
    changes = []
    for path, text in new.items():
        before = old[path] if path in old else old[gone.pop(0)] if gone else ""
        if before != text:
            changes.append(PromptChange(path, before, text))
    return (*changes, *(PromptChange(path, old[path], "") for path in gone))


def tool_changes(sides: Sides) -> tuple[PromptChange, ...]:
    """The tools whose definitions differ, each as a text."""
    changes = []
    for case in {case.feature or case.file: case for case in sides.cases}.values():
        old, new = (_tool_texts(side.feature(case)) for side in (sides.baseline, sides.variant))
        for name in old | new:
            if (before := old.get(name, "")) != (after := new.get(name, "")):
                changes.append(PromptChange(f"tool {name}", before, after))
    return tuple(dict.fromkeys(changes))


def _tool_texts(feature: Feature) -> dict[str, str]:
    indented = partial(json.dumps, indent=2, ensure_ascii=False)
    return {
        tool.name: f"{tool.description}\n{indented(tool.parameters)}" for tool in feature.offered
    }
