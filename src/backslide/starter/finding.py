"""Finds what `init` can offer to test: a project's prompts, and its functions that ask a model."""

from __future__ import annotations

import importlib.util
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, read_text
from backslide.core.git import git_names, top_level
from backslide.core.names import snake_case
from backslide.programs.packages import installers
from backslide.prompts.code_tree import Node, called_name, parse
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

_SDK = re.compile(
    r"""(?:import|from|require)[ ("']+@?(openai|anthropic|langchain\w*|langgraph|litellm|ollama"""
    r"|agents|pydantic_ai|llama_index|groq|mistralai|cohere|boto3|ai-sdk|ai|google\W+(import )?gen)"
    r"(?:\b|ai|erative)|chat/completions|v1/messages"
)
_ASKS = re.compile(
    r"(completions?|messages|responses)\.(create|parse|stream)$|Runner\.run|agent\.run"
    r"|\b(a?invoke|run_sync|chat|a?completion|converse|generate_?content|send_?message)$"
    r"|\b(generate|stream)(Text|Object)$",
    re.IGNORECASE,
)
_POSTS = re.compile(r"[^(]*\([^(){]*(chat/completions|v1/messages)")
_QUESTION = re.compile("query|question|message|prompt|input|text|topic|ticket|content|msg")
_NO_QUESTION = re.compile("system|context|history|_(id|file|path|lang|type)$")
_AN_OBJECT = re.compile(r"\w+: *(?!List|Optional|Any)[A-Z]\w*+(?!\[\])|(client|config|llm|db)\b")
_FURTHEST_CALLER = 5
_PYTHON_LISTS = ("uv.lock", "poetry.lock", "requirements.txt", "pyproject.toml")
_NODE_LISTS = ("pnpm-lock.yaml", "yarn.lock", "package-lock.json", "package.json")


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


@dataclass(frozen=True, slots=True)
class EntryPoint:
    """A function that takes a user's question, and returns what a model made of it."""

    path: PurePosixPath
    owner: str
    """The class that it is a method of, if any."""
    function: Node
    question: str
    others: dict[str, Any]
    """A stand-in for each other parameter that has no default."""

    @property
    def name(self) -> str:
        return f"{self.path}::{'.'.join(filter(None, [self.owner, title_of(self.function)]))}"


def find_entries(files: Mapping[str, str]) -> tuple[list[EntryPoint], list[str]]:
    """The entries, the outermost first, and `file:line` of each call to a model."""

    @cache
    def calls_in(path: str) -> list[Node]:
        with suppress(UsageError):
            return [node for node in parse(files[path], path) if node.kind == "call"]
        return []

    files = {path: text for path, text in files.items() if path.lower().endswith(CODE)}
    own = ((path, call) for path in files if _SDK.search(files[path]) for call in calls_in(path))
    calls = [(path, call) for path, call in own if _asks_a_model(call)]
    places = [f"{path}:{call.line}" for path, call in calls]
    reached: dict[Node, EntryPoint | None] = {}
    for _ in range(_FURTHEST_CALLER):
        callers = {one: path for path, call in calls if (one := _function_around(call))}
        for function, path in callers.items():
            reached.pop(function, None)
            reached[function] = _entry(PurePosixPath(path), function)
        names = set(map(title_of, callers)) - {""}
        paths = (path for path, text in files.items() if any(name in text for name in names))
        calls = [(p, call) for p in paths for call in calls_in(p) if called_name(call) in names]
    return [entry for entry in reversed(reached.values()) if entry], places


def _asks_a_model(call: Node) -> bool:
    return bool(_ASKS.search(call.parts[0].text[-60:]) or _POSTS.match(call.text))


def title_of(function: Node) -> str:
    holder = function.parent if function.parent.kind == "assignment" else function
    return name.text if (name := holder.part("name")) else ""


def _function_around(node: Node) -> Node | None:
    """The outermost one."""
    found = None
    while node.parent is not node:
        found, node = node if node.kind == "function" else found, node.parent
    return found


def _entry(path: PurePosixPath, function: Node) -> EntryPoint | None:
    """None unless another file can call it with plain values, and gets something back."""
    title, owner, given = title_of(function), function, parameters(function)
    while owner.kind != "class" and owner.parent is not owner:
        owner = owner.parent
    if path.suffix == ".py":
        methods = (one for part in owner.parts for one in part.parts)
        makers = (one for one in methods if owner.kind == "class" and title_of(one) == "__init__")
        is_open = not any(_needed(parameters(maker)) for maker in makers)
    else:
        is_open = bool(re.search(rf"export(s\b[^;]*|[\w {{,]*)\b{title}\b", function.source))
    names = (name for name in given if _QUESTION.search(snake_case(name)))
    question = next((name for name in names if not _NO_QUESTION.search(snake_case(name))), "")
    needed = [name for name in _needed(given) if f"{name}?:" not in function.text]
    takes_objects = any(
        _AN_OBJECT.match(name + given[name]) for name in {*needed, question} if name
    )
    returns = re.search(r"\b(return|yield) |=>", function.text)
    if takes_objects or not (title and is_open and question and returns):
        return None
    others = {name: _stand_in(name, function.text) for name in needed if name != question}
    return EntryPoint(path, title_of(owner), function, question, others)


def parameters(function: Node) -> dict[str, str]:
    """Each parameter, or key of a JavaScript function's one object, with its type and default."""
    listed = found.parts if (found := function.part("parameters")) else []
    if listed and listed[0].text.startswith("{"):
        listed = listed[0].parts[0].parts
    named = (re.match(r"(?!(?:self|cls)\b)(\w+)(.*)", one.text, re.DOTALL) for one in listed)
    return {one[1]: one[2] for one in named if one}


def _needed(given: dict[str, str]) -> list[str]:
    return [name for name, rest in given.items() if not re.search(r"^\?|=(?!>)", rest)]


def _stand_in(name: str, code: str) -> Any:
    if "history" in name.lower() or re.search(rf"\b{name}: *([lL]ist|\w+\[\])", code):
        return []
    return 1 if re.search(rf"\b{name}: *(int|float|number)", code) else f"example {name}"


def environment_of(root: Path, path: PurePosixPath, files: Mapping[str, str]) -> dict[str, Any]:
    """A source file's `setup`, its `python` and whether its packages are installed already."""
    is_python = path.suffix == ".py"

    def nearest(*names: str) -> Iterator[PurePosixPath]:
        return (f / name for f in path.parents for name in names if (root / f / name).exists())

    setup = ""
    if listed := next(nearest(*(_PYTHON_LISTS if is_python else _NODE_LISTS)), None):
        _, install = next(installers([listed.name], only_python=is_python))
        setup = f"cd {listed.parent} && " * bool(listed.parent.name) + install
    if not is_python:
        return {"setup": setup, "is_installed": any(nearest("node_modules"))}
    if made := next(nearest(".venv/pyvenv.cfg", "venv/pyvenv.cfg", "env/pyvenv.cfg"), None):
        return {"setup": setup, "is_installed": True, "python": str(made.parent)}
    found = (_SDK.search(text) for name, text in files.items() if name.endswith(".py"))
    modules = (sdk[1] for sdk in found if sdk and (sdk[1] or "").isidentifier())
    return {"setup": setup, "is_installed": any(map(importlib.util.find_spec, modules))}
