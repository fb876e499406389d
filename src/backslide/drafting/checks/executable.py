"""A draft's Python blocks, and whether they run."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from backslide.checks.registry import check
from backslide.checks.settings import Options
from backslide.core.grades import Mode
from backslide.core.types import Case, Finding, Reply
from backslide.drafting.checks.sections import draft_blocks, fenced_whole
from backslide.drafting.source import python_tree

_PYTHON = re.compile(
    r"(?:\{code(?:-cell|-block)?\}\s*|\{?\s*\.?(?:language-)?)"
    r"(?:i?python[\d.]*|py3?|pycon)(?![a-z])",
    re.IGNORECASE,
)
_ONLY_PYTHON = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_PROMPT = re.compile(r"^[ \t]*+(?:>>>|\.\.\.)(?: (.*))?$", re.MULTILINE)
_MOST_BLOCKS = 30


class ExecutableOptions(Options):
    timeout: Annotated[float, Field(gt=0, description="Seconds that one block may take.")] = 10


@check(mode=Mode.FORMAT, service="backslide.drafting.sandbox.service")
async def executable(
    case: Case, reply: Reply, options: ExecutableOptions, sandbox: Any
) -> list[Finding]:
    """Each Python block runs alone on the standard library, in a sandbox, within 10 seconds."""
    if fenced := fenced_whole(reply.text):
        return [fenced]
    blocks = list(python_blocks(reply.text))
    if len(blocks) > _MOST_BLOCKS:
        message = f"{len(blocks)} Python blocks; at most {_MOST_BLOCKS} are run"
        return [Finding(message, cause="too many Python blocks")]
    findings = []
    for index, (code, start, end) in enumerate(blocks, 1):
        if failure := await sandbox.failure(code, options.timeout):
            message = f"Python block {index} of {len(blocks)} {failure}"
            findings.append(Finding(message, start, end, "a Python block does not run"))
    return findings


def python_blocks(text: str) -> Iterator[tuple[str, int, int]]:
    """The code and span of each block that is labelled as Python, or plainly is Python."""
    for token, start, end in draft_blocks(text):
        if token.type not in ("fence", "code_block"):
            continue
        code, label = textwrap.dedent(token.content), token.info.strip()
        session = code.lstrip().startswith(">>>")
        if _PYTHON.match(label) or (not label and (session or _is_python(code))):
            code = "\n".join(_PROMPT.findall(code)) if session else code
            yield code, start, end


def _is_python(code: str) -> bool:
    tree = python_tree(code)
    return tree is not None and any(
        isinstance(node, _ONLY_PYTHON) or (isinstance(node, ast.Name) and node.id == "print")
        for node in ast.walk(tree)
    )
