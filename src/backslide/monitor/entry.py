"""Finds what users asked an application, in a log of the calls that it made to its models.

The application is asked one known question. Its steps show which call carries a user's words,
and what it writes around them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from backslide.cases.records import case_from
from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.types import Message
from backslide.engine.engine import Engine
from backslide.engine.side import LiveSide
from backslide.monitor.exchanges import Exchange
from backslide.monitor.logs import Unscored

QUESTION = "what can you help me with today"
"""In lower case and unpunctuated, so that code which tidies its input leaves it as it is."""
_OPENING_WORDS = 40
_WORDS = re.compile(r"\s*\S+\s*")


def is_model_call(one: Exchange) -> bool:
    """Whether the log holds what a model was sent, and not what the application was asked."""
    logged = one.record
    return bool(
        logged.get("model") or one.call.trace or (one.case.system and "query" not in logged)
    )


class FirstStep:
    """The first step whose last message is the user's, and holds the question."""

    def __init__(self, steps: Sequence[Sequence[Message]], at: int, *, takes_history: bool) -> None:
        self._at, self._takes_history = at, takes_history
        texts = (" ".join(m.content for m in s if m.sets_rules or m is s[-1]) for s in steps)
        self._openings = [text.partition(QUESTION)[0].split()[:_OPENING_WORDS] for text in texts]
        self._examples = sum(not message.sets_rules for message in steps[at][:-1])
        before, _, after = steps[at][-1].content.partition(QUESTION)
        # A template may hold a date or retrieved text. Then only the nearest word is fixed.
        starts = [re.escape(before), *(f".*{re.escape(w)}" for w in _WORDS.findall(before)[-1:])]
        ends = [re.escape(after), *(f"{re.escape(w)}.*" for w in _WORDS.findall(after)[:1])]
        self._wrappers = [re.compile(f"(?s){start}(.+?){end}") for start in starts for end in ends]

    def asked(self, one: Exchange) -> Exchange | Unscored:
        """The exchange as its user saw it, without the application's own text and tool calls."""
        case = one.case
        words = f"{case.system or ''} {case.query}".split()
        fits = [_fit(opening, words) for opening in self._openings]
        if fits[self._at] < max(0, *fits) or not (query := self._unwrapped(case.query)):
            return Unscored("a later step of the application, or one that it no longer sends")
        earlier = [
            {"role": m.role, "content": self._unwrapped(m.content) or m.content}
            for m in [m for m in case.messages if not m.sets_rules][self._examples :]
            if m.role in ("user", "assistant") and m.content
        ]
        if earlier and not self._takes_history:
            return Unscored("a later turn, since the application takes no `messages`")
        record = {"query": query, "messages": earlier, "output": one.reply.text}
        return one._replace(record=record, case=replace(case, query=query))

    def _unwrapped(self, text: str) -> str:
        return next((found[1] for one in self._wrappers if (found := one.fullmatch(text))), "")


def _fit(opening: Sequence[str], words: Sequence[str]) -> int:
    """How many more of a step's opening words a logged call has than it lacks."""
    blocks = SequenceMatcher(None, opening, words[: len(opening)]).get_matching_blocks()
    return 2 * sum(block.size for block in blocks) - len(opening)


async def find_entry(engine: Engine) -> FirstStep:
    """Runs the application once. Raises a UsageError if none of its steps holds the question."""
    suite, record = engine.suite, {"id": "promote", "query": QUESTION}
    side = LiveSide(engine, suite.version)
    case = case_from(Data("promote", record, line=0), suite.scope)
    side.prepare([case])
    drawn = await side.unchecked(case, 0, model := side.model(case))
    replies = (turn.reply for turn in drawn.turns if turn.reply)
    steps = [step.messages for reply in replies for step in reply.steps if step.messages]
    for at, messages in enumerate(steps):
        if messages[-1].role == "user" and QUESTION in messages[-1].content:
            return FirstStep(steps, at, takes_history=engine.caller.client(model).takes("messages"))
    why = drawn.error or "no call to a model had that in a user's message"
    raise UsageError(
        f'to find the queries among its calls, {model.name} was asked "{QUESTION}", but {why}. '
        "Or log its queries with `Recorder`, and promote that log."
    )
