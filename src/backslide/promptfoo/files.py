"""A config's files as one side has them, read as promptfoo reads them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard

import yaml

from backslide.cases.references import SCHEME
from backslide.core.errors import UsageError, nearest
from backslide.core.files import decode
from backslide.core.jsontext import scrub
from backslide.core.limits import MAX_ALIAS_VALUES, MAX_NESTING
from backslide.core.tree import Tree
from backslide.core.version import PromptFile
from backslide.promptfoo.values import number, parse

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class Written(str):
    """A string that knows its place in a file."""

    file: str = ""
    source: str = ""
    node: Any = None

    @property
    def line(self) -> int:
        return int(self.node.start_mark.line) + 1 if self.node else 1


class Mapped(dict[str, Any]):
    """A mapping that knows its place in a file."""

    file, line = "", 1


def where(*values: Any) -> str:
    """`file:line` of the first of these values that was read from a file."""
    known = (one for one in values if getattr(one, "file", ""))
    return next((f"{one.file}:{one.line}" for one in known), "the promptfoo config")


def unsupported(what: str, *values: Any) -> UsageError:
    return UsageError(f"{where(*values)}: {what} is not supported, so this suite cannot be run")


def is_file(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and value.startswith(SCHEME)


def template_file(text: str, key: str = "") -> PromptFile:
    """A template, with the way back to its lines."""
    if not isinstance(text, Written) or text.node is None:
        return PromptFile(getattr(text, "file", ""), str(text), key)
    return PromptFile(text.file, str(text), key, source=text.source, first_line=text.line)


class Files:
    """Paths start at the config's folder."""

    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree, self.folder = tree, folder

    def content(self, name: str) -> bytes | None:
        return self.tree.read(str(self.folder / name))

    def bytes_of(self, written: str) -> bytes:
        if (content := self.content(written.removeprefix(SCHEME))) is None:
            raise UsageError(
                f"{where(written)}: {written.removeprefix(SCHEME)}: there is no such file"
            )
        return content

    def text(self, written: str) -> Written:
        name = os.path.normpath(written.removeprefix(SCHEME)).replace(os.sep, "/")
        text = Written(decode(self.bytes_of(written), name))
        text.file = name
        return text

    def data(self, written: str) -> Any:
        """A YAML or JSON file, with each `$ref` replaced by what it names."""
        text = self.text(written)
        value = _parsed(text)
        return self._resolved(value, value, 0) if "$ref" in text else value

    def matching(self, written: str) -> list[str]:
        """The files of a glob, in order. Any other name stands for itself."""
        pattern = written.removeprefix(SCHEME)
        if not re.search(r"[*?]|\{.*,.*\}", pattern):
            return [written]
        patterns = (str(self.folder / one) for one in _alternatives(pattern))
        paths = {self.tree.root / name for one in patterns for name in self.tree.glob(one)}
        return sorted(
            SCHEME + Path(os.path.relpath(path, self.folder)).as_posix() for path in paths
        )

    def _resolved(self, value: Any, top: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise UsageError(f"{where(value, top)}: a $ref leads back to itself")
        if isinstance(value, list):
            value[:] = [self._resolved(item, top, depth + 1) for item in value]
        elif isinstance(value, dict) and isinstance(target := value.get("$ref"), str):
            name, _, pointer = target.partition("#")
            found = self.data(name) if name else top
            for step in filter(None, pointer.split("/")):
                step = step.replace("~1", "/").replace("~0", "~")
                try:
                    found = found[int(step) if isinstance(found, list) else step]
                except (LookupError, TypeError, ValueError):
                    if re.match("#/(?:\\$defs|definitions)/", target):
                        return value  # A JSON Schema's own.
                    raise UsageError(f"{where(target)}: $ref: nothing is at {target}") from None
            rest = {key: item for key, item in value.items() if key != "$ref"}
            found = self._resolved(found, top, depth + 1)
            return (
                found | self._resolved(rest, top, depth + 1)
                if rest and isinstance(found, dict)
                else found
            )
        elif isinstance(value, dict):
            value.update({key: self._resolved(item, top, depth + 1) for key, item in value.items()})
        return value


def _alternatives(pattern: str) -> Iterator[str]:
    if braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
        for one in braces[1].split(","):
            yield from _alternatives(pattern[: braces.start()] + one + pattern[braces.end() :])
    else:
        yield pattern


def _parsed(text: Written) -> Any:
    """As js-yaml reads: `no` and `12:30` are text, and `0123` is 123."""
    is_json = text.file.lower().endswith(".json")
    try:
        root = yaml.compose(text.replace("\t", " ") if is_json else str(text), _LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        try:
            return parse(text)
        except ValueError:
            problem = getattr(error, "problem", None) or error
            raise UsageError(
                f"{text.file}:{mark.line + 1 if mark else 1}: invalid YAML: {problem}"
            ) from None
    return _Builder(text).build(root, 0) if root else None


class _Builder:
    def __init__(self, text: Written) -> None:
        self._file, self._source = text.file, str(text)
        self._allowance = len(text) + MAX_ALIAS_VALUES

    def build(self, node: Any, depth: int) -> Any:
        self._allowance -= 1
        if depth > MAX_NESTING or self._allowance < 0:
            raise UsageError(f"{self._file}:{node.start_mark.line + 1}: this is nested too deeply")
        if node.id == "sequence":
            return [self.build(item, depth + 1) for item in node.value]
        if node.id == "mapping":
            return self._mapping(node, depth)
        if not node.style and (word := node.value.lower()) in _WORDS:
            return _WORDS[word]
        if not node.style and _NUMBER.fullmatch(node.value):
            return number(float(node.value))
        text = Written(scrub(node.value))
        text.file, text.source, text.node = self._file, self._source, node
        return text

    def _mapping(self, node: Any, depth: int) -> Mapped:
        own = Mapped()
        own.file, own.line = self._file, node.start_mark.line + 1
        for key, value in node.value:
            if key.id != "scalar":
                raise UsageError(
                    f"{where(own)}: a key must be text. Put quotes around a {{{{ value }}}}."
                )
            own[key.value] = self.build(value, depth + 1)
        merged = own.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            own.update({key: value for key, value in source.items() if key not in own})
        return own


def slips(written: Mapping[str, Any], keys: Sequence[str], cutoff: float) -> Iterator[str]:
    """promptfoo ignores a key that it does not know. A slip for one of these loses a check."""
    absent = {key.lower(): key for key in keys if key not in written}
    for key in written:
        if key not in keys and (meant := nearest(str(key), absent, cutoff)):
            yield not_read(key, absent[meant], written)


def not_read(key: str, meant: str, holder: Mapping[str, Any]) -> str:
    return f'{where(key, holder)}: "{key}" is not read. Did you mean "{meant}"?'


def refuse_slips(written: Mapping[str, Any], keys: Sequence[str], cutoff: float = 0.85) -> None:
    if slip := next(slips(written, keys, cutoff), None):
        raise UsageError(slip)
