"""The JavaScript and Python in a config, and the workers that run it for one side."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
from collections.abc import Mapping
from typing import Any

from backslide.cases.references import SCHEME
from backslide.programs.trees import Tree
from backslide.programs.workers import Code, Language, Worker
from backslide.promptfoo.files import Files, is_file

_FILE = re.compile(r"(?P<path>.+\.(?:(?P<python>py)|[cm]?[jt]s))(?::(?P<name>[\w$.]+))?")
_STRING = re.compile(r"""(["'`])(?:\\.|(?!\1).)*\1""")
SECONDS = 60


def code_file(reference: str, python_name: str = "") -> Code | None:
    """The function that `file://x.js` or `x.py:name` names. Python has no default export."""
    if not (match := _FILE.fullmatch(reference.removeprefix(SCHEME))):
        return None
    if match["python"]:
        return Code("python", path=match["path"], name=match["name"] or python_name)
    return Code("javascript", path=match["path"], name=match["name"] or "")


def inline(language: Language, text: str, *, is_body: bool = False) -> Code:
    """One line is an expression. Several are a function's body, which needs its `return`."""
    if is_body or "\n" in text.rstrip():
        return Code(language, text)
    expression = text.strip().rstrip(";")
    start = 0
    if language == "javascript" and re.match(r"(?:const|let|var)\s", expression):
        start = _STRING.sub(lambda match: " " * len(match[0]), expression).rfind(";") + 1
    return Code(language, f"{expression[:start]}return {expression[start:]}")


def transform_code(written: str, python_name: str = "get_transform") -> Code:
    file = code_file(written, python_name) if is_file(written) else None
    return file or inline("javascript", written, is_body="\n" in written)


class Scripts:
    """A worker starts when it is first needed, so a suite with no JavaScript needs no Node."""

    def __init__(self, tree: Tree, python: str | None = None, seconds: float = 0) -> None:
        self._tree, self._seconds = tree, seconds or SECONDS
        self._python = python or os.environ.get("PROMPTFOO_PYTHON") or shutil.which("python3")
        self._workers: dict[tuple[Language, str], Worker] = {}

    def require(self, code: Code, files: Files, written: str) -> None:
        """Raise a UsageError if the code could not be run, and run none of it."""
        self.worker(code)
        if code.path and files.content(code.path) is None:
            files.bytes_of(written if written.endswith(code.path) else code.path)

    def worker(self, code: Code) -> Worker:
        """Python files import their neighbours by bare names, so each folder has its own."""
        folder = posixpath.dirname(code.path) if code.language == "python" else ""
        key = code.language, folder
        if key not in self._workers:
            self._workers[key] = Worker(code.language, self._tree, self._seconds, self._python)
        return self._workers[key]

    def call(self, code: Code, **arguments: Any) -> Any:
        """Raises Thrown or NotRun."""
        return self.worker(code).call(code, arguments)

    async def run(self, code: Code, arguments: Mapping[str, Any]) -> Any:
        return (await self.worker(code).run(code, arguments)).value

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()
