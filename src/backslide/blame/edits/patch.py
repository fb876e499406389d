"""Writes text back as the user's files hold it, and the difference as a patch for `git apply`."""

from __future__ import annotations

import codecs
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate, product
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import writing
from backslide.core.git import git, top_level
from backslide.core.jsontext import dump_json
from backslide.core.locate import TOKEN, locate
from backslide.core.tree import Tree
from backslide.core.version import PromptFile
from backslide.prompts.read import read_prompt

_WORD = re.compile(r"\s*\S+")
_QUOTES: tuple[Callable[[str], str], ...] = (
    str,
    lambda line: dump_json(line)[1:-1],
    lambda line: re.sub(r"[\\']", r"\\\g<0>", line),
    lambda line: re.sub(r"[\\`$]", r"\\\g<0>", line),
    lambda line: line.replace("'", "''"),
)
_BOM = codecs.BOM_UTF8.decode()
_ENDING = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_PLAIN_DIFF = ("--no-index", "--binary", "--no-prefix", "--no-color", "--no-renames", "--unified=3")


def escapes(line: str) -> list[str]:
    """A line as each kind of string writes it, and then as each kind that doubles its braces."""
    return [quote(one) for one in (line, re.sub(r"[{}]", r"\g<0>\g<0>", line)) for quote in _QUOTES]


def with_text(tree: Tree, prompt: PromptFile, wanted: str) -> str | None:
    """The prompt's file, changed so that the prompt has the wanted words. None if no way works."""
    if not prompt.source:
        return wanted
    for text in dict.fromkeys(_rewritings(prompt.source, prompt.text, wanted, prompt.start)):
        edited = tree.edited({prompt.path: text.encode()})
        with suppress(UsageError):
            read = read_prompt(prompt.name, edited.text, prompt.template)
            if any(file.text.split() == wanted.split() for file in read):
                return text
    return None


def _rewritings(file: str, text: str, wanted: str, start: int) -> Iterator[str]:
    """The file with `text` changed to `wanted`, once for each way to escape and to break a line.

    Which way is right depends on the language and the quotes, so the caller reads each one back.
    """
    places = locate(text, file, start)
    found = (token for token in TOKEN.finditer(text) if token.start() in places)
    edges = {token.end(): places[token.start()] + len(token[0]) for token in found}
    edges[0] = next(iter(places.values()), -1)
    old, new = (_WORD.findall(one) for one in (text, wanted))
    ends = [edges.get(end, -1) for end in accumulate(map(len, old), initial=0)]
    matcher = SequenceMatcher(None, [word.strip() for word in old], [word.strip() for word in new])
    splices = [
        (ends[i], ends[j], "".join(new[k:m]) + (" " if j == 0 else ""))
        for tag, i, j, k, m in matcher.get_opcodes()
        if tag != "equal"
    ]
    if not all(0 <= begin <= end for begin, end, _ in splices):
        return  # Some of the words were not found in the file.
    for kind, style in product(range(len(escapes(""))), (0, 1)):
        edited = file
        for begin, end, words in sorted(splices, reverse=True):
            lines = (escapes(line)[kind] for line in words.split("\n"))
            edited = edited[:begin] + line_breaks(file, begin)[style].join(lines) + edited[end:]
        yield edited


def line_breaks(file: str, at: int) -> tuple[str, str]:
    """The ways to start a new line inside a string: a real one with this indent, or an escape."""
    line = file[file.rfind("\n", 0, at) + 1 : at]
    return "\n" + line[: len(line) - len(line.lstrip())], "\\n"


def write_patch(tree: Tree, path: Path) -> str:
    """Write the patch that turns today's files into the tree's. Returns the command to apply it."""
    files = {(tree.root / name).resolve(): content for name, content in tree.edits.items()}
    here, repository = Path.cwd().resolve(), top_level(tree.root)
    # git passes over a file outside the current folder, and does not say so.
    is_here = all(file.is_relative_to(here) for file in files)
    folder = here if is_here and (not repository or here.is_relative_to(tree.top)) else tree.top
    patch = _difference(files, tree.top if repository else folder)
    with writing(path):
        path.write_bytes(patch)
    if folder == here:
        return shlex.join(["git", "apply", str(path)])
    return shlex.join(["git", "-C", str(folder), "apply", str(path.resolve())])


def text_of_patch(path: Path) -> str:
    """Bytes that are no UTF-8 become surrogates, by which a report knows not to show it."""
    return path.read_bytes().decode(errors="surrogateescape")


def remove_old_patch(path: Path) -> None:
    """An earlier run's patch must not be taken for this one's. Any other file is left."""
    if path.is_file() and path.read_bytes().startswith(b"diff --git "):
        path.unlink()


def _difference(files: dict[Path, bytes | None], top: Path) -> bytes:
    with tempfile.TemporaryDirectory() as holder:
        for side in "ab":
            Path(holder, side).mkdir()
        for file, content in files.items():
            if not file.is_relative_to(top):
                raise UsageError(f"{file} is outside {top}, where a patch would be applied")
            old, new = (Path(holder, side, file.relative_to(top)) for side in "ab")
            for copy in (old, new):
                copy.parent.mkdir(parents=True, exist_ok=True)
                if file.is_file():
                    shutil.copy(file, copy)
            if content is None:
                new.unlink(missing_ok=True)
            else:
                new.write_bytes(content)
        options = ("-c", "core.autocrlf=false", "diff", "--no-ext-diff", "--no-textconv")
        if (patch := git(Path(holder), *options, *_PLAIN_DIFF, "a", "b", status=1)) is None:
            raise UsageError("git found no difference to write, or is not installed")
        return patch


def saved_like(saved: bytes | None, text: str) -> bytes:
    """`text`, with the byte-order mark and the line endings of the file that it replaces."""
    whole = (saved or b"").decode(errors="replace")
    mark = _BOM if whole.startswith(_BOM) else ""
    if "\r" not in whole:
        return (mark + text).encode()
    kept, wanted = _LINE.findall(whole.removeprefix(mark)), _LINE.findall(text)
    endings = _ENDING.findall(whole)
    plain = [_ENDING.sub("\n", line) for line in kept]
    lines = []
    for tag, i, j, k, m in SequenceMatcher(None, plain, wanted, autojunk=False).get_opcodes():
        ending = endings[min(i, len(endings) - 1)]
        lines += kept[i:j] if tag == "equal" else [ln.replace("\n", ending) for ln in wanted[k:m]]
    return (mark + "".join(lines)).encode()
