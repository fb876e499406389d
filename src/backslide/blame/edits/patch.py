"""A patch that `git apply` takes."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher, unified_diff
from pathlib import Path

from backslide.blame.edits.rewrite import NoPatch
from backslide.core.files import reading
from backslide.core.git import top_level

_BOM = codecs.BOM_UTF8.decode()
_ENDING = re.compile(r"\r\n?|\n")
_SAVED_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_GIT_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def patch_folder(root: Path, names: Iterable[str]) -> Path:
    """The folder in which to apply a patch of these files: the current one, if it holds them.

    git passes over a file outside the current folder, and does not say so.
    """
    here = Path.cwd().resolve()
    inside = all((root / name).resolve().is_relative_to(here) for name in names)
    top = top_level(root)
    if inside and (top is None or here.is_relative_to(top.resolve())):
        return here
    return (top or root).resolve()


def git_patch(root: Path, texts: Mapping[str, str]) -> str:
    """The patch that gives these files of a suite these texts.

    Paths start at the repository's top, or where there is no repository at `patch_folder`.
    """
    top = (top_level(root) or patch_folder(root, texts)).resolve()
    lines: list[str] = []
    for name, text in texts.items():
        path = (root / name).resolve()
        if not path.is_relative_to(top):
            raise NoPatch(f"{name} is outside {top}, where a patch would be applied")
        with reading(name):
            old = path.read_bytes().decode() if path.exists() else None
        new = text if old is None else _saved_like(old, text)
        lines += _file_patch(path.relative_to(top).as_posix(), old, new)
    return "".join(lines)


def _saved_like(saved: str, text: str) -> str:
    """`text` with the saved file's byte-order mark and line endings."""
    body = saved.removeprefix(_BOM)
    kept, wanted = _SAVED_LINE.findall(body), _GIT_LINE.findall(text)
    endings = _ENDING.findall(body) or ["\n"]
    plain = [_ENDING.sub("\n", line) for line in kept]
    lines = []
    for tag, i, j, k, m in SequenceMatcher(None, plain, wanted, autojunk=False).get_opcodes():
        ending = endings[min(i, len(endings) - 1)]
        lines += kept[i:j] if tag == "equal" else [ln.replace("\n", ending) for ln in wanted[k:m]]
    return _BOM * saved.startswith(_BOM) + "".join(lines)


def _file_patch(name: str, old: str | None, new: str) -> Iterator[str]:
    left, right = (_quoted(f"{side}/{name}") for side in "ab")
    yield f"diff --git {left} {right}\n"
    if old is None:
        yield "new file mode 100644\n"
    before, after = _GIT_LINE.findall(old or ""), _GIT_LINE.findall(new)
    for line in unified_diff(before, after, "/dev/null" if old is None else left, right):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    if not re.search(r'[\s"\\]', path):
        return path
    return '"' + re.sub(r'[\t\n"\\]', lambda match: f"\\{ord(match[0]):03o}", path) + '"'
