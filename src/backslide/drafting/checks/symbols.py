"""Names that a draft puts in inline code."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator
from functools import lru_cache

from backslide.checks.pinned import unpinned
from backslide.checks.registry import Undecided, check
from backslide.core.grades import Mode
from backslide.core.types import Case, Finding, Passage, Reply
from backslide.drafting.checks.sections import fenced_whole
from backslide.drafting.source import DOTTED, Name, Symbols
from backslide.text.markdown import ZERO_WIDTH, code_spans, parse, prose

_CODE_TAG = re.compile(r"<code>([^<]*+)</code>", re.IGNORECASE)
_NOT_NAMES = re.compile(r"""("[^"]*+"|'[^']*+'|(?<!\S)(?=\S*[/\\@])[^\s(]++)""")
_CALL = re.compile(r"\s*+(?:await )?\.?([^\W\d]\w++)\(.*\)\s*")
_IMPORT = re.compile(r"\s*+from ([\w.]++) import (\w[\w, ]*+)")
_CHAINED = re.compile(r"\s*+([A-Z]\w*+)\([^()]*+\)((?:\.[^\W\d]\w*+)++)")
_INSTANCE = re.compile(r"\b(\w++) ?= ?(?:\w++\.)*+([A-Z]\w*+)\(|\b([A-Z]\w*+)\([^()]*+\) as (\w++)")
_ENDINGS = re.compile(
    "py|pyi|pyc|ipynb|md|mdx|rst|txt|json|jsonl|ndjson|ya?ml|toml|ini|cfg|conf|env|lock|log|csv|tsv"
    "|xml|html?|css|[cm]?js|jsx|tsx?|go|rs|c|h|cpp|java|rb|php|sh|bat|ps1|sql|db|sqlite3?|zip|gz|tar"
    "|tgz|whl|pem|crt|pdf|png|jpe?g|svg|gif|exe|dll|so|bin|dat|bak|tmp|pid|sock|pkl|parquet|xlsx|in"
    "|proto|example|com|org|net|io|dev"
)
"""What file names and host names end in."""
_MOST_NAMES = 2000


@check(mode=Mode.FABRICATION)
def symbols(case: Case, reply: Reply) -> Iterator[Finding]:
    """Each dotted name or `call()` in inline code is in the source or the standard library."""
    if fenced := fenced_whole(reply.text):
        yield fenced
        return
    text = unpinned(case, reply.text)
    given = [value for value in case.variables.values() if isinstance(value, str)]
    source = _symbols(case.context or tuple(map(Passage, [case.query, *given])))
    instances = {m[1] or m[4]: m[2] or m[3] for m in _INSTANCE.finditer(reply.text)}
    seen: set[str] = set()
    for offset, code in _inline_code(text):
        for name, start, end in _names(code):
            if name in seen:
                continue
            seen.add(name)
            if len(seen) > _MOST_NAMES:
                raise Undecided(f"the draft has over {_MOST_NAMES:,} different names")
            parts = tuple(name.split("."))
            called = code[end : end + 1] == "("
            if len(parts) > 1 and not called and _is_file(parts, source):
                continue
            if not source.has(parts, instances.get(parts[0], "")):
                shown = f"{name[:120]}()" if called else name[:120]
                message = f"`{shown}` is not in the source"
                yield Finding(message, offset + start, offset + end, "invented symbol")


def _is_file(parts: Name, source: Symbols) -> bool:
    abbreviation = all(len(part) == 1 for part in parts)
    return abbreviation or (bool(_ENDINGS.fullmatch(parts[-1])) and not source.is_class(parts[-2]))


@lru_cache(maxsize=32)
def _symbols(context: tuple[Passage, ...]) -> Symbols:
    """A passage's id is its path. One that has none may hold its code in fences."""
    files: list[tuple[str | None, str]] = []
    for passage in context:
        if passage.id and "." in passage.id.strip("."):
            files.append((passage.id, passage.text))
        else:
            fences = [t.content for t in parse(passage.text, inline=False) if t.type == "fence"]
            files += [(None, code) for code in fences or [passage.text]]
    return Symbols(files)


def _inline_code(text: str) -> Iterator[tuple[int, str]]:
    """Each piece of inline code that a reader sees, with its offset."""
    yield from ((start, text[start:end]) for start, end in code_spans(text)) if "`" in text else ()
    for tag in _CODE_TAG.finditer(text):
        if prose(text, inline_code=True, blank=ZERO_WIDTH)[tag.start(1)] != ZERO_WIDTH:
            yield tag.start(1), tag[1]


def _names(code: str) -> Iterator[tuple[str, int, int]]:
    """The names that a piece of code says exist, each with its span."""
    code = _NOT_NAMES.sub(lambda found: " " * len(found[0]), code)
    if imported := _IMPORT.match(code):
        for word in re.finditer(r"(?:^|, ?)(\w+)", imported[2]):
            start = imported.start(2) + word.start(1)
            yield f"{imported[1].lstrip('.')}.{word[1]}".lstrip("."), start, start + len(word[1])
        return
    call = _CALL.fullmatch(code)
    if call and not keyword.iskeyword(call[1]):
        yield call[1], *call.span(1)
    if chained := _CHAINED.match(code):
        yield chained[1] + chained[2], chained.start(1), chained.end(2)
    for name in DOTTED.finditer(code):
        if not re.fullmatch(r"v\d+", name[0].partition(".")[0]):
            yield name[0], *name.span()
