"""Finds a project's files, and the prompts in them, for `init` to offer."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, read_text
from backslide.core.git import git_names, top_level
from backslide.prompts.named import CODE, PROMPT_LIKE, candidates, source_of
from backslide.prompts.read import read_prompt

_CHATS = (".prompty", ".prompt", ".prompt.yml", ".prompt.yaml")
_TEXTS = (".txt", ".md", ".j2", ".jinja", ".jinja2")
_NOT_OURS = re.compile(
    r"(^|/)(\.|(node_modules|site-packages|venv|vendor|dist|build|docs?|tests?|__tests__)/|test_)"
    r"|[._-](test|spec|min|lock|schema)\.|(^|/)(readme|backslide)\b",
    re.IGNORECASE,
)
_NAMED_A_PROMPT = re.compile(
    r"prompt|instruction|persona\b|backstory|system(_?m|$|\b)", re.IGNORECASE
)
_ADDRESSES_A_MODEL = re.compile(r"\W*(you are|you're|act as|your (task|job|role))\b", re.IGNORECASE)
_WORTH_PARSING = re.compile(f"{PROMPT_LIKE.pattern}|you are|act as", re.IGNORECASE)
_LARGEST_FILE, _MOST_FILES, _FEWEST_WORDS = 300_000, 20_000, 3


def project_files(root: Path) -> dict[str, str]:
    """The text of each file that may hold a prompt or call a model."""
    texts = {}
    for path in _files(root):
        with suppress(UsageError, OSError):
            if (root / path).stat().st_size <= _LARGEST_FILE:
                texts[path] = read_text(root / path, path)
    return texts


def find_prompts(files: Mapping[str, str]) -> dict[str, str]:
    """The text of each, by the name that `prompt` takes, the likeliest first. No code is run."""
    found: list[tuple[str, str]] = []
    for path, text in files.items():
        with suppress(UsageError, RecursionError):
            found += _prompts_in(path, text)
    return dict(sorted((one for one in found if len(one[1].split()) >= _FEWEST_WORDS), key=_rank))


def _rank(found: tuple[str, str]) -> tuple[bool, bool, int]:
    name, text = found
    is_system = bool(re.search("system|instruction", name, re.IGNORECASE))
    return not _ADDRESSES_A_MODEL.match(text), not is_system, -len(text)


def _files(root: Path) -> list[str]:
    if top_level(root):
        names = git_names(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    else:
        names = []
        for folder, inner, files in os.walk(root):
            inner[:] = [name for name in inner if not _NOT_OURS.search(f"{name}/")]
            names += [Path(folder, name).relative_to(root).as_posix() for name in files]
            if len(names) > _MOST_FILES:
                break
    endings = (*CODE, *DOCUMENTS, *_CHATS, *_TEXTS)
    ours = (name for name in names if name.lower().endswith(endings) and not _NOT_OURS.search(name))
    return sorted(set(ours))[:_MOST_FILES]


def _prompts_in(path: str, text: str) -> Iterator[tuple[str, str]]:
    ending = path.lower()
    if ending.endswith(_TEXTS):
        stem = str(PurePosixPath(path).with_suffix(""))
        if _NAMED_A_PROMPT.search(stem) or _ADDRESSES_A_MODEL.match(text):
            yield path, text
        return
    if not (ending.endswith(_CHATS) or _WORTH_PARSING.search(text)):
        return
    if not (is_code := ending.endswith(CODE)):
        files = read_prompt(path, {path: text}.get, "none")
        if ending.endswith(_CHATS) or files[0].is_chat:
            yield path, "\n".join(file.text for file in files)
            return
    source = source_of(text, path)
    for name, value in (candidates(source) if source else {}).items():
        if _NAMED_A_PROMPT.search(name) or (is_code and _ADDRESSES_A_MODEL.match(value)):
            yield f"{path}::{name}", value
