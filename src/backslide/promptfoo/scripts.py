"""The JavaScript and Python in a config, and the workers that run it for one side."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
from collections.abc import Mapping
from typing import Any

from backslide.cases.references import SCHEME
from backslide.programs.workdir import Workdir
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


class Scripts:
    """A worker starts when it is first needed, so a suite with no JavaScript needs no Node."""

    def __init__(
        self, tree: Workdir, python: str | None, files: Files | None = None, seconds: float = 0
    ) -> None:
        self._tree, self._files, self._seconds = tree, files, seconds or SECONDS
        self._python = python or os.environ.get("PROMPTFOO_PYTHON") or shutil.which("python3")
        self._workers: dict[tuple[Language, str], Worker] = {}

    def require(self, code: Code, written: str) -> Code:
        """Raises a UsageError if the code could not be run, and runs none of it."""
        self.worker(code)
        if code.path and self._files:
            self._files.bytes_of(code.path, written)
        return code

    def transform(self, written: str | None) -> Code | None:
        """The code of a transform, if there is one: a file, or else JavaScript."""
        if not written:
            return None
        file = code_file(written, "get_transform") if is_file(written) else None
        return self.require(file or inline("javascript", written, is_body="\n" in written), written)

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
