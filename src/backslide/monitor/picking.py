"""Finds the exchanges of a log that `promote --from` is to make cases of.

A log of an application's calls holds its inner steps and templates too. So the application is
asked one known question, to see which call carries a user's words and what is written around them.
"""

from __future__ import annotations

import heapq
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from backslide.cases.records import case_from
from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.messages import UNSEEN, files_of
from backslide.core.policy import gates
from backslide.core.types import Message
from backslide.engine.engine import Engine
from backslide.engine.side import LiveSide
from backslide.monitor.exchanges import Exchange, Exchanges
from backslide.monitor.flags import flag_of
from backslide.monitor.logs import Unscored, find_logs, read
from backslide.monitor.records import OTHER_SPAN, is_redacted
from backslide.monitor.results import Flag
from backslide.monitor.topics import covering

QUESTION = "what can you help me with today"
"""In lower case and unpunctuated, so that code which tidies its input leaves it as it is."""
_OPENING_WORDS = 40
_WORDS = re.compile(r"\s*\S+\s*")
_Place = tuple[int, int, int]
"""The number of an exchange's log, its line, and its position in that line."""
_POOL, _LONGEST_TEXT = 6000, 2000
"""Topics are sought in a random sample of this size, where one of 0.1% still has six exchanges."""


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
    drawn = await side.turns(case, 0, model := side.model(case))
    replies = (turn.reply for turn in drawn if turn.reply)
    steps = [step.messages for reply in replies for step in reply.steps if step.messages]
    for at, messages in enumerate(steps):
        if messages[-1].role == "user" and QUESTION in messages[-1].content:
            return FirstStep(steps, at, takes_history=engine.caller.client(model).takes("messages"))
    why = drawn[-1].error or "no call to a model had that in a user's message"
    raise UsageError(
        f'to find the queries among its calls, {model.name} was asked "{QUESTION}", but {why}. '
        "Or log its queries with `Recorder`, and promote that log."
    )


class Picker:
    """Reads the logs twice, so that it holds only a few exchanges at a time."""

    def __init__(self, engine: Engine, logs: Iterable[Path], cases: Path) -> None:
        self._engine, self._logs = engine, find_logs(logs, engine.suite)
        for log in self._logs:
            if not log.path.is_file():
                raise UsageError(f"{log.name}: it is read twice, so this must be a plain file")
            if log.path.resolve() == cases.resolve():
                raise UsageError(f"{log.name} is read as a log. Name another file with --to.")
        self._categories: set[str] = set()
        self._entry: FirstStep | None = None
        self.read, self.skipped = 0, Counter[str]()

    async def see_application(self) -> None:
        """If the model is an application, find which of its calls carries the user's words."""
        model = self._engine.suite.model
        logged = (one for _, one in self._exchanges() if isinstance(one, Exchange))
        if model and model.is_tapped and any(map(is_model_call, logged)):
            self._entry = await find_entry(self._engine)

    def pick(self, ids: Collection[str], size: int) -> list[Flag]:
        """Those with these ids or flags, and `size` more that cover the traffic."""
        named: dict[str, list[_Place]] = {name: [] for name in ids}
        pool = heapq.nsmallest(max(_POOL, size), self._survey(named))
        if missing := next((name for name in ids if not named[name]), None):
            raise UsageError(f'no exchange that can be asked again has the id "{missing}"')
        if not pool:
            reasons = "; ".join(f"{count:,}: {why}" for why, count in self.skipped.most_common(3))
            raise UsageError(f"no exchange can be made a case. Skipped {reasons or 'nothing'}")
        topics = {place: "" for places in named.values() for place in places}
        if size:
            # A topic is named by words of its texts, so no secret may be among them.
            texts = self._engine.redactor().everything([text for *_, text in pool])
            topics |= {pool[at][1]: topic for at, topic in covering(texts, size).items()}
        again = self._exchanges({place[:2] for place in topics})
        found = {place: one for place, one in again if isinstance(one, Exchange)}
        return [self._masked(found[place], topic) for place, topic in topics.items()]

    def _masked(self, one: Exchange, topic: str) -> Flag:
        """The masked exchange. Its topic becomes its category, unless the log has its own."""
        engine, suite = self._engine, self._engine.suite
        if topic and not (one.record.get("category") and len(self._categories) > 1):
            one = one._replace(case=replace(one.case, category=topic))
        results = engine.checker.check_offline(one.case, one.reply)
        failures = [result for result in results if gates(result, suite.settings.gate.level)]
        return flag_of(engine, one, failures, results)

    def _survey(self, named: dict[str, list[_Place]]) -> Iterator[tuple[int, _Place, str]]:
        """The rank, place and text of each exchange that can be asked again."""
        for place, one in self._exchanges():
            self.read += 1
            if self._engine.progress and self.read % 500 == 0:
                self._engine.progress("reading", self.read, self.read)
            if isinstance(one, Unscored):
                self.skipped[one.reason] += 1
                continue
            inputs = (one.case.variables.get(name, "") for name in self._engine.suite.scope.placed)
            text = " ".join([one.case.query, *sorted(map(str, inputs))]).strip()
            if not text or is_redacted(text) or set(files_of(one.case)) - {UNSEEN}:
                self.skipped["no query, or one with an image or a PDF"] += 1
                continue
            self._categories.add(str(one.record.get("category")))
            yield one.stamp.rank, place, text[-_LONGEST_TEXT:]
            for name in named.keys() & {one.case.id, one.stamp.flag} if named else ():
                named[name].append(place)

    def _exchanges(
        self, lines: Collection[tuple[int, int]] = ()
    ) -> Iterator[tuple[_Place, Exchange | Unscored]]:
        """Those on these lines, or all."""
        for number, log in enumerate(self._logs):
            exchanges = Exchanges(self._engine.suite, log.name, need_times=False)
            for line, value in read(log):
                if not lines or (number, line) in lines:
                    found = (one for one in exchanges.within(value) if one != OTHER_SPAN)
                    for at, one in enumerate(found):
                        if self._entry and isinstance(one, Exchange) and is_model_call(one):
                            one = self._entry.asked(one)
                        yield (number, line, at), one
