"""Pinned blocks: text that a draft must copy exactly."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from backslide.checks.registry import check
from backslide.checks.settings import NOT_TRUE, ONE_OR_MORE, root_of
from backslide.core.errors import UsageError
from backslide.core.files import read_text
from backslide.core.grades import Mode
from backslide.core.normal import Reading
from backslide.core.types import Case, Finding, Reply
from backslide.text.markdown import as_html, line_starts
from backslide.text.words import excerpt

_PATH = re.compile(r"[^\s:]+\.[A-Za-z]\w{0,8}")
_LINE_END = re.compile(r"\r\n?|\n")
_STAND_IN = "\ue000"
_MARKUP = re.compile(rf"<!--.*?(?:-->|\Z)|<(/?)([a-z][\w-]*+)([^<>]*+)>|{_STAND_IN}", re.I | re.S)
_HIDES = re.compile(
    r"^(?:script|style|template|noscript|del|s|strike|details(?!\s+open))(?![\w-])"
    r"|\shidden\b|display\s*:\s*none|visibility\s*:\s*hidden",
    re.IGNORECASE,
)
_EMPTY_TAGS = {"br", "hr", "img", "input", "link", "meta", "source"}
_DIFF_LINES, _DIFF_WIDTH = 40, 500


@dataclass(frozen=True, slots=True)
class Pinned:
    """A block, without the empty lines around it. One that is not Markdown may stand in a fence."""

    name: str
    text: str
    markdown: bool = True

    def spans(self, output: str) -> list[tuple[int, int]]:
        """Where the block stands whole, whatever the line endings."""
        body = r"(?:\r\n?|\n)".join(map(re.escape, self.text.split("\n")))
        before = r"(?<![0-9A-Za-z])" if self.text[0].isalnum() else ""
        after = r"(?![0-9A-Za-z])" if self.text[-1].isalnum() else ""
        return [found.span() for found in re.finditer(before + body + after, output)]


def read_pinned(path: Path, name: str) -> Pinned:
    text = read_text(path, name).strip("\n")
    if not text.strip():
        raise UsageError(f"{name}: is empty, and would match any reply")
    return Pinned(name, text, path.suffix.lower() in (".md", ".markdown", ".mdx"))


def _block(raw: Any, info: ValidationInfo) -> Pinned:
    if isinstance(raw, Pinned):
        return raw
    if not isinstance(raw, str) or not raw.strip():
        raise ValueError("each block is the path of a file, or else its text")
    root = root_of(info)
    spaced_path = len(raw) < 200 and raw.isprintable() and (root / raw).is_file()
    if not (_PATH.fullmatch(raw) or spaced_path):
        return Pinned(f'"{excerpt(raw, 40)}"', _LINE_END.sub("\n", raw).strip("\n"))
    try:
        return read_pinned(root / raw, raw)
    except UsageError as error:
        raise ValueError(str(error)) from None


Block = Annotated[Pinned, PlainValidator(_block, json_schema_input_type=str)]
Blocks = Annotated[tuple[Block, ...], ONE_OR_MORE, NOT_TRUE]


@check(mode=Mode.INSTRUCTION, adds_up=True)
def pinned_blocks(case: Case, reply: Reply, blocks: Blocks) -> Iterator[Finding]:
    """Each block (a file, or its text) is copied byte for byte, where a reader sees it."""
    for block in blocks:
        if not (spans := block.spans(reply.text)):
            yield _changed(block, reply.text)
        elif not _visible(block, reply.text, spans):
            message = f"{block.name} is copied, but hidden in a comment, a tag or a code block"
            yield Finding(message, *spans[0], "pinned block hidden")


def unpinned(case: Case, text: str) -> str:
    """The text with its intact pinned blocks blanked out, so that offsets still hold."""
    # Line feeds are the blank, since spaces would indent what follows into a code block.
    for block in sorted(case.expect.get("pinned_blocks", ()), key=lambda b: -len(b.text)):
        text = _filled(text, block.spans(text), "\n")
    return text


def _filled(text: str, spans: list[tuple[int, int]], filler: str) -> str:
    return Reading(text).edited((start, end, filler * (end - start)) for start, end in spans).text


def _visible(block: Pinned, output: str, spans: list[tuple[int, int]]) -> bool:
    """Whether a browser would show the block, judged by a stand-in character in its place."""
    page = as_html(_filled(output.replace(_STAND_IN, " "), spans, _STAND_IN))
    hiding: list[str] = []  # The open tags that hide, and those of the same name within them.
    for mark in _MARKUP.finditer(page):
        closes, tag, attributes = mark[1], (mark[2] or "").lower(), mark[3]
        if mark[0] == _STAND_IN and not hiding:
            return True
        if closes and tag in hiding:
            hiding.remove(tag)
        elif tag and not closes and tag not in _EMPTY_TAGS:
            is_code = tag == "code" and block.markdown
            hiding += [tag] if is_code or tag in hiding or _HIDES.search(tag + attributes) else []
    return False


def _changed(block: Pinned, output: str) -> Finding:
    """The diff against the lines of the output that share the most words with the block."""
    wanted, lines = block.text.split("\n"), _LINE_END.split(output)
    words = set(block.text.split())
    scores = [len(words.intersection(line.split())) for line in lines]
    totals = [0, *accumulate(scores + [0] * len(wanted))]
    windows = [totals[at + len(wanted)] - totals[at] for at in range(len(lines))]
    first = max(range(len(lines)), key=lambda at: (windows[at], bool(scores[at])))
    near = lines[first : first + len(wanted)] if windows[first] * 2 >= len(words) else []
    diff = list(difflib.unified_diff(wanted, near, block.name, "draft", n=1, lineterm=""))
    shown = "\n".join(_spelled_out(line[:_DIFF_WIDTH]) for line in diff[:_DIFF_LINES])
    if not near:
        return Finding(f"{block.name} is missing:\n{shown}", cause="pinned block missing")
    starts = line_starts(output)
    span = starts[first], starts[first + len(near) - 1] + len(near[-1])
    return Finding(f"{block.name} was changed:\n{shown}", *span, "pinned block changed")


def _spelled_out(line: str) -> str:
    """A line of a diff in which trailing and unusual spaces can be seen."""
    text = line[:1] + line[1:].rstrip(" ")
    seen = (c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return "".join(seen) + "·" * (len(line) - len(text))
