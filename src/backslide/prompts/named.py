"""`FILE::NAME`: one string or chat of a file that holds other things too."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from backslide.core.errors import UsageError, nearest
from backslide.core.files import DOCUMENTS, Data, Steps, parse_data
from backslide.core.version import Prompt, PromptFile, Read
from backslide.core.yamltext import scalars
from backslide.prompts.chats import messages_in, with_text
from backslide.prompts.code import CodeSource, Unreadable
from backslide.prompts.templates import how_to_run

_TOML_STRING = re.compile(
    r"""\#[^\n]*|\"\"\"((?:\\.|.)*?)\"\"\"|'''(.*?)'''|"((?:\\.|[^"\\])*+)"|'([^']*)'""", re.DOTALL
)

CODE = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
_OTHER_CODE = (
    *(".ipynb", ".go", ".rs", ".java", ".kt", ".scala", ".cs", ".swift", ".dart", ".rb", ".php"),
    *(".ex", ".exs", ".c", ".cc", ".cpp", ".h", ".lua", ".r", ".sh", ".ps1", ".vue", ".svelte"),
)
PROMPT_LIKE = re.compile(r"prompt|system|instruction|template|persona|backstory", re.IGNORECASE)
_FEWEST_WORDS, _MANY_WORDS = 2, 8


class _Toml(Data):
    def line_of(self, steps: Steps = ()) -> int:
        """TOML's parser keeps no lines, so each key is sought after the one before."""
        at = 0
        for key in (*self.steps, *steps):
            written = re.compile(rf"""(?<![\w-]){re.escape(str(key))}["']?\s*[=.\]]""")
            at = found.start() if (found := written.search(self.text, at)) else at
        return self.text.count("\n", 0, at) + 1


class Document:
    """The values of a YAML, JSON or TOML file, by their keys."""

    def __init__(self, text: str, name: str) -> None:
        self._text, self._is_toml = text, name.lower().endswith(".toml")
        parts = _parts(_parse_toml(text, name) if self._is_toml else parse_data(text, name))
        self._named = {".".join(map(str, part.steps)): part for part in parts}

    def names(self) -> list[str]:
        return list(self._named)

    def data(self, name: str) -> Data:
        return self._named[name]

    def literals(self) -> Iterator[tuple[int, int]]:
        if self._is_toml:
            return (m.span(m.lastindex) for m in _TOML_STRING.finditer(self._text) if m.lastindex)
        spans = {self._inside(*written[1:]) for written in scalars(self._text)}
        return (span for span in sorted(spans) if span[0] < span[1])

    def _inside(self, start: int, end: int, quote: str) -> tuple[int, int]:
        if quote in ("|", ">"):
            first = self._text.find("\n", start) + 1 or end
            return first, first + len(self._text[first:end].rstrip())
        return (self._text.index(quote, start) + 1, end - 1) if quote else (start, end)


def _parse_toml(text: str, name: str) -> Data:
    try:
        return _Toml(name, tomllib.loads(text), text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise UsageError(f"{name}:{line[1] if line else 1}: invalid TOML: {error}") from None


def _parts(data: Data) -> Iterator[Data]:
    entries = data.value.items() if isinstance(data.value, dict) else ()
    for part in data.items or [data.at([key], value) for key, value in entries]:
        yield part
        yield from _parts(part)


Source = CodeSource | Document


class Absent(UsageError):
    """A prompt's file, or its name in that file, is not there."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


@lru_cache(maxsize=8)
def source_of(text: str, name: str) -> Source | None:
    """None for a file that has no names in it. Raises a UsageError if it does not parse."""
    if name.lower().endswith(CODE):
        return CodeSource(text, name)
    return Document(text, name) if name.lower().endswith((*DOCUMENTS, ".toml")) else None


def read(whole: PromptFile, _: Read) -> Prompt:
    path, key = whole.path, whole.key
    is_code = path.lower().endswith((*CODE, *_OTHER_CODE))
    if not (key or is_code or (path.lower().endswith(".toml") and not whole.template)):
        return ()
    if (source := source_of(whole.text, path)) is None:
        raise UsageError(
            f"{whole.name}: a prompt is read by name only from Python, JavaScript, TypeScript, "
            f"YAML, JSON and TOML. Move it to a file of its own. {how_to_run(path)}"
        )
    if not key:
        listed = ", ".join(f"{path}::{name}" for name in list(candidates(source))[:10])
        advice = f"Name the prompt in it: {listed}" if listed else "No prompt was found in it."
        raise UsageError(
            f"{path} is {'source code' if is_code else 'TOML'}. {advice}\n{how_to_run(path)}"
        )
    try:
        data = source.data(_full_name(source, whole))
    except Unreadable as error:
        problem = f"{key} cannot be read without running it: {error}"
        raise UsageError(f"{path}:{error.line}: {problem}. {how_to_run(path)}") from None
    blank = replace(whole, form="source", source=whole.text, first_line=data.line_of())
    if isinstance(data.value, str) and data.value not in getattr(data.value, "fields", ()):
        return (with_text(blank, data.value),)
    if chat := messages_in(blank, data):
        return chat
    problem = f"{key} is not a string or a list of messages that this file spells out"
    raise data.error((), f"{problem}. {how_to_run(path)}")


def _full_name(source: Source, whole: PromptFile) -> str:
    """The full name of a prompt. `RULES` will do for `Bot.RULES`, if only one name ends so."""
    key, names = re.sub(r"""\[['"]?(.*?)['"]?\]""", r".\1", whole.key), source.names()
    found = [key] if key in names else [name for name in names if name.endswith(f".{key}")]
    if len(found) > 1:
        raise UsageError(f"{whole.name} could be {' or '.join(found[:5])}. Write one of those.")
    if not found:
        by_lower = {name.lower(): name for name in names}
        known = [by_lower[near]] if (near := nearest(key, by_lower, 0.8)) else candidates(source)
        advice = f" It has: {', '.join(list(known)[:10])}" if known else ""
        raise Absent(whole.name, f'{whole.path} has no "{whole.key}".{advice}')
    return found[0]


def candidates(source: Source) -> dict[str, str]:
    """The text of each value that could be a prompt, by name, the likeliest first."""
    found = {}
    for name in source.names():
        with suppress(Unreadable, UsageError):
            value = source.data(name).value
            if isinstance(value, list) and all(isinstance(one, dict) for one in value):
                value = "\n".join(str(one.get("content", "")) for one in value if "role" in one)
            least = _FEWEST_WORDS if PROMPT_LIKE.search(name) else _MANY_WORDS
            is_in_chat = re.sub(r"\.\d+\.content$", "", name) in found
            if isinstance(value, str) and len(value.split()) >= least and not is_in_chat:
                found[name] = value
    return dict(sorted(found.items(), key=lambda f: (not PROMPT_LIKE.search(f[0]), -len(f[1]))))
