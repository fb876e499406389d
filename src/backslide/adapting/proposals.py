"""Asks the writer for lines, and refuses those that would teach a prompt the tests' answers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from backslide.checks.registry import all_checks
from backslide.core.jsontext import map_leaves
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line
from backslide.engine.outcome import Outcome
from backslide.services.writer import Writer
from backslide.text.echoes import tokens

_TASK = """\
A prompt worked before a change, such as a move to another model. The change must stay, but some \
replies got worse. You are given the prompt, and examples of an input with the old reply, the new \
reply and its problem.

Propose up to six different lines, any one of which could be added to the prompt so that the \
problem goes away. Each is one short, general instruction. Quote no input and no answer. The lines \
under "tried" did not help.

Answer with JSON alone: {"lines": ["...", "..."]}"""
_MOST_LINES, _LONGEST_LINE = 24, 400
_COPIED_WORDS, _SHORTEST_QUERY, _SHORTEST_ID = 5, 3, 4
_FILE_OR_MASK = re.compile(r"(?<!\S)@\S|\*{3}")

Words = tuple[str, ...]


class Proposals:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.writer = Writer(engine.suite, engine.caller)
        self.writer.prepare()
        self.copies: set[str] = set()
        """The lines that were refused for copying a case."""
        self._particular: set[Words] = set()

    def refuse_copies_of(self, cases: Iterable[Iterable[Outcome]]) -> None:
        """Takes each case's outcomes. Words that several cases share are no one case's own."""
        counts = Counter(words for own in cases for words in set().union(*map(_copyable, own)))
        self._particular = {words for words, count in counts.items() if count == 1}

    async def lines(
        self, prompt: str, shown: Sequence[Line], tried: Sequence[str], draw: int
    ) -> list[str]:
        """The lines that may be tried, the shortest first."""
        data = {"prompt": prompt, "examples": list(map(_example, shown)), "tried": list(tried)}
        request = self.writer.request(_TASK, data)
        lines = await self.writer.propose(request, "lines", self._readable, draw)
        known = _runs(prompt, range(1, _COPIED_WORDS + 1))
        for line in lines:
            if (_runs(line, range(1, _COPIED_WORDS + 1)) - known) & self._particular:
                self.copies.add(line)
        usable = [line for line in dict.fromkeys(lines) if line not in self.copies]
        return sorted(usable[:_MOST_LINES], key=len)

    def _readable(self, item: Any) -> str | None:
        """One line of plain text. It may hold no secret, and bring in no file as `@name` can."""
        line = " ".join(item.split()) if isinstance(item, str) else ""
        is_text = 0 < len(line) <= _LONGEST_LINE and line.isprintable()
        is_safe = not _FILE_OR_MASK.search(line) and self._engine.redactor().text(line) == line
        return line if is_text and is_safe else None


def _example(line: Line) -> dict[str, str]:
    old, new = line.pair
    return {
        "input": new.case.query or new.case.user,
        "old_reply": "" if old is new else old.transcript,
        "new_reply": new.transcript,
        "problem": f"{line.result.name}: {line.result.reason}",
    }


def _copyable(outcome: Outcome) -> set[Words]:
    """A case's answers and ids, its query, and each run of several words in it or its reply."""
    case, answers = outcome.case, list[str]()
    for name, setting in case.expect.items():
        if all_checks()[name].of_the_answer:
            map_leaves(to_jsonable_python(setting, fallback=str), answers.append)
    passages = (passage.text for passage in case.context)
    given = "\n".join([case.query, *map(str, case.variables.values()), *passages])
    ids = (w for w in tokens(given) if len(w) >= _SHORTEST_ID and any(map(str.isdigit, w)))
    query = [case.query] if len(tokens(case.query)) >= _SHORTEST_QUERY else []
    short = {tuple(tokens(text)[:_COPIED_WORDS]) for text in (*answers, *ids, *query)}
    return short | _runs(given, [_COPIED_WORDS]) | _runs(outcome.transcript, [_COPIED_WORDS])


def _runs(text: str, lengths: Iterable[int]) -> set[Words]:
    words = tokens(text)
    return {tuple(words[at : at + n]) for n in lengths for at in range(len(words) - n + 1)}
