"""A prompt's instructions, and the version without one of them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from backslide.core.version import Feature, PromptFile, Version
from backslide.text.markdown import parse
from backslide.text.pieces import pieces

_NO_INSTRUCTION = re.compile(
    r"\{%.*?%\}|\{\{\s*(?:query|context)\b[^{}]*\}\}|(?<=:)\s*\{\{[^{}]*\}\}\Z", re.DOTALL
)
"""Template statements, and placeholders that hand the model its input."""
_MARKUP = re.compile(r"\{%.*?%\}|\{\{.*?\}\}|</?[\w-]+>", re.DOTALL)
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
        return self.file.text.count("\n", 0, self.start) + 1

    def applied(self, version: Version) -> Version:
        """The version that has lost the instruction."""
        shorter = replace(self.file, text=self._without())

        def without(feature: Feature) -> Feature:
            system = tuple(shorter if file == self.file else file for file in feature.system)
            user = shorter if feature.user == self.file else feature.user
            return replace(feature, system=system, user=user)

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

    def block_of(piece: Removal) -> object:
        return id(blocks[piece.line]) if piece.line in blocks else piece

    for _, group in groupby((Removal(file, *span) for span in pieces(file.text)), block_of):
        first, *rest = group
        whole = replace(first, end=rest[-1].end) if rest else first
        words = _MARKUP.sub("", whole.text)
        heading = whole.line in blocks and blocks[whole.line].type != "fence"
        if _LETTER.search(words) and not heading and not _CAPTION.fullmatch(words):
            yield whole
