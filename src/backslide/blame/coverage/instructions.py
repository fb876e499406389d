"""The instructions of a prompt or an application's steps, and the version without each."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from backslide.blame.edits.edit import line_finder
from backslide.core.jinja import TAG
from backslide.core.version import Feature, PromptFile, Version
from backslide.engine.outcome import Outcome
from backslide.text.markdown import parse
from backslide.text.sentences import pieces

_NO_INSTRUCTION = re.compile(
    r"\{%.*?%\}|\{\{~?\s*(?:query|context|role|media|history|else|[#/>])\b[^{}]*\}\}"
    r"|\$?\{(?:query|context)\}|(?<=:)\s*\$?\{\{?[\w .]*\}?\}\Z",
    re.DOTALL,
)
"""Template statements, and placeholders that hand the model its input."""
_MARKUP = re.compile(r"\{%.*?%\}|\{\{.*?\}\}|\$?\{[\w.]+\}|</?[\w-]+>", re.DOTALL)
_FILLED_IN = re.compile(r"\{%.*?%\}|\{\{.*?\}\}|\$?\{[\w.]+\}|\n\s+")
_LETTER = re.compile(r"[^\W\d_]")
_CAPTION = re.compile(r"[\W_]*(?:\w+\s+)?\w+[*_]*:[*_\s]*")
"""A word or two that introduce what follows, such as `Rules:`."""


@dataclass(frozen=True, slots=True)
class Removal:
    """One instruction of a prompt file."""

    file: PromptFile
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def line(self) -> int:
        """In the user's file."""
        return self.file.line(self.start)

    @property
    def wording(self) -> list[str]:
        """The parts that an application sends as they are written, whatever it fills in."""
        parts = [part.strip() for part in _FILLED_IN.split(self.text)]
        return [part for part in parts if len(part.split()) > 2] or [max(parts, key=len)]

    def on_the_wire(self, version: Version) -> Version:
        """The version whose application has the instruction taken out of its steps by the tap."""
        rewrites = tuple((part, "") for part in self.wording)
        return replace(version, model=replace(version.model, rewrites=rewrites))

    def applied(self, version: Version) -> Version:
        """The version that has lost the instruction."""
        shorter = replace(self.file, text=self._without())

        def cut(file: PromptFile) -> PromptFile:
            includes = tuple((name, cut(included)) for name, included in file.includes)
            return shorter if file == self.file else replace(file, includes=includes)

        def without(feature: Feature) -> Feature:
            user = feature.user and cut(feature.user)
            return replace(feature, system=tuple(map(cut, feature.system)), user=user)

        features = {name: without(feature) for name, feature in version.features.items()}
        label = "without an instruction"
        return replace(version, label=label, shared=without(version.shared), features=features)

    def _without(self) -> str:
        """The file's text without the instruction. The input that it introduces stays."""
        before, after = self.file.text[: self.start], self.file.text[self.end :]
        if kept := "".join(_NO_INSTRUCTION.findall(self.text)).strip():
            return before + kept + after
        head, tail = before.rstrip(), after.lstrip()
        gaps = after[: len(after) - len(tail)], before[len(head) :]
        if head and tail:
            return head + max(gaps, key=lambda gap: gap.count("\n")) + tail
        return head + gaps[0] if head else tail


def removals(file: PromptFile) -> Iterator[Removal]:
    """Each sentence or line that says something. A fenced example is one instruction.

    Headings, captions and lines that only place a variable are not instructions.
    """
    blocks = {
        line: token
        for token in parse(file.text, inline=False)
        if token.map and (token.type == "fence" or token.markup.startswith("#"))
        for line in range(token.map[0] + 1, token.map[1] + 1)
    }
    line_at = line_finder(file.text)
    comments = [tag.span() for tag in TAG.finditer(file.text) if tag[0].startswith(("{#", "{{!"))]
    spans = (s for s in pieces(file.text) if not any(a <= s[0] and s[1] <= b for a, b in comments))
    # The pieces of one block go together. Any other piece is a group by itself.
    for block, group in groupby(spans, lambda span: blocks.get(line_at(span[0]), span)):
        own = list(group)
        removal = Removal(file, own[0][0], own[-1][1])
        words = _MARKUP.sub("", removal.text)
        is_heading = getattr(block, "type", "fence") != "fence"
        if _LETTER.search(words) and not is_heading and not _CAPTION.fullmatch(words):
            yield removal


def prompts_in(outcome: Outcome) -> Iterator[str]:
    """The system prompts of each step or, where it has none, its first message."""
    for step in outcome.reply.steps if outcome.reply else ():
        rules = [message for message in step.messages if message.sets_rules]
        yield from (message.content for message in rules or step.messages[:1])


def instructions_sent(outcomes: Iterable[Outcome]) -> list[Removal]:
    """Each instruction once. Its file is the first prompt that held it, named by a number.

    Applications also put the query, documents and the time in a prompt. So where other cases send
    a part of a prompt too, the sentences that only one case sends are left out.
    """
    senders: dict[str, set[str]] = defaultdict(set)
    prompts: dict[str, list[Removal]] = {}
    for outcome in outcomes:
        case = outcome.case
        for text in dict.fromkeys(prompts_in(outcome)):
            if text not in prompts:
                prompts[text] = list(removals(PromptFile("", text)))
            inputs = "\n".join([case.query, *(passage.text for passage in case.context)])
            for one in prompts[text]:
                if one.text not in inputs:
                    senders[one.text].add(case.id)
    found: dict[str, Removal] = {}
    files: dict[str, PromptFile] = {}
    for text, own in prompts.items():
        shared = [one for one in own if len(senders[one.text]) > 1]
        for one in shared or own:
            if senders[one.text] and one.text not in found:
                file = files.setdefault(text, PromptFile(f"sent prompt {len(files) + 1}", text))
                found[one.text] = Removal(file, one.start, one.end)
    return list(found.values())
