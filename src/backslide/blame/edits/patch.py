"""The difference between today's files and an edited tree, as a patch that `git apply` takes."""

from __future__ import annotations

import codecs
import re
import shlex
import shutil
import tempfile
from difflib import SequenceMatcher
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import writing
from backslide.core.git import git, top_level
from backslide.core.tree import Tree

_BOM = codecs.BOM_UTF8.decode()
_ENDING = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_PLAIN_DIFF = ("--no-index", "--binary", "--no-prefix", "--no-color", "--no-renames", "--unified=3")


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
