"""`backslide init`."""

import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from backslide.core.errors import UsageError
from backslide.core.files import check_writable, write_text
from backslide.core.git import top_level
from backslide.core.providers import FORMS, PROVIDERS
from backslide.core.version import ModelSpec
from backslide.reports.terminal.screen import Screen
from backslide.starter.files import Starter, docs_suite, prompt_suite, workflows
from backslide.starter.finding import Found, find_prompts
from backslide.suite.load import Suite, load_suite
from backslide.suite.settings import find_suite
from backslide.targets.connect import connect
from backslide.targets.http import MissingKey
from backslide.text.words import excerpt

_LOCAL_MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
_MODEL_HELP = f"One of {FORMS}. Default: a small model of the vendor whose key is set."
_MOST_OFFERED = 9


def init(
    prompt: str | None = None,
    *,
    model: Annotated[str | None, Parameter(help=_MODEL_HELP)] = None,
    base_url: str | None = None,
    template: Literal["jinja", "format", "shell", "none"] | None = None,
    sample: bool = False,
    docs: bool = False,
    github: bool = False,
) -> int:
    """Write a suite to start from, in this folder. No file is ever overwritten.

    Example: `backslide init app/prompts.py::SYSTEM --github`

    Parameters
    ----------
    prompt
        A text file, a chat file, or FILE::NAME for a string in source. Default: one that is found
        under this folder, or else a sample.
    base_url
        The model's endpoint, if not the vendor's.
    template
        How the prompt's placeholders are written. Default: as they look.
    sample
        Start from a sample prompt, and look for none of yours.
    docs
        Start a suite for model-drafted documentation instead.
    github
        Add GitHub workflows for pull requests and a daily job, to a new suite or an existing one.
    """
    screen, root = Screen(), Path.cwd()
    existing = find_suite()
    if existing and github and not (prompt or model or base_url or docs):
        root = existing.parent
    elif existing and existing.parent == root:
        if not github:
            raise UsageError(
                f"{existing.name} is already here, and init never overwrites. Edit it, or start "
                "in another folder. `backslide init --github` adds workflows to it."
            )
        screen.line(("kept   ", "yellow"), f"{existing.name}: it is already there")
    elif docs:
        _write(screen, docs_suite(root, prompt, model, base_url))
    else:
        if not (prompt or sample):
            prompt = _chosen(screen, _usable(root, template or ""))
        _write(screen, prompt_suite(root, prompt, model, base_url, template or ""))
    suite = load_suite(root)
    docs = suite.fixtures == suite.cases
    steps = _docs_steps() if docs else _prompt_steps(suite)
    if github:
        keys = _keys(suite, docs=docs)
        _write(screen, workflows(suite, keys, docs=docs))
        steps.append("In each workflow, set BACKSLIDE_SOURCE to where pip gets Backslide from.")
        if keys:
            names = (" or " if docs else " and ").join(keys)
            steps.append(f"Add {names} to the GitHub repository's secrets.")
    screen.line()
    screen.line(("Next:", "bold"))
    for number, step in enumerate(steps, 1):
        screen.line(f"  {number}. {step}")
    return 0


def _usable(root: Path, template: str) -> list[Found]:
    """The likeliest prompts around which a suite can be made."""
    usable: list[Found] = []
    for found in find_prompts(root):
        with suppress(UsageError):
            prompt_suite(root, found.name, None, None, template)
            usable.append(found)
        if len(usable) == _MOST_OFFERED:
            break
    return usable


def _chosen(screen: Screen, found: list[Found]) -> str | None:
    """Asks, where there is someone to ask. None is the sample."""
    if not found:
        return None
    screen.line(("Prompts found:", "bold"))
    for number, one in enumerate(found, 1):
        screen.line(f"  {number}. {one.name}  ", (excerpt(" ".join(one.text.split()), 50), "dim"))
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        advice = ' For another, edit "prompt" in backslide.yaml.' if len(found) > 1 else ""
        screen.line(f"The suite tests {found[0].name}.{advice}\n")
        return found[0].name
    choices = {"": found[0].name, "0": None} | {str(n): f.name for n, f in enumerate(found, 1)}
    try:
        while (answer := input("Test which? 0 is a sample. [1] ").strip()) not in choices:
            screen.line(f"Type a number from 0 to {len(found)}.")
    except EOFError:
        raise UsageError("no prompt was chosen. Name one: backslide init PROMPT") from None
    return choices[answer]


def _write(screen: Screen, starter: Starter) -> None:
    new = [path for path in starter.files if not os.path.lexists(path)]
    for path in new:
        check_writable(path)
    for path, text in starter.files.items():
        name = Path(os.path.relpath(path)).as_posix()
        if path in new:
            write_text(path, text)
            screen.line(("wrote  ", "green"), name)
        else:
            screen.line(("kept   ", "yellow"), f"{name}: it is already there")
    for note in starter.notes:
        screen.line(("note: ", "cyan"), note)


def _prompt_steps(suite: Suite) -> list[str]:
    steps = [*_missing(suite), "Get a first verdict: backslide run"]
    if top_level(suite.root):
        return [*steps, "Commit, edit the prompt, and see what got worse: backslide compare"]
    return [
        *steps,
        "Keep a copy of the prompt, edit it, and see what got worse: "
        "backslide compare --baseline COPY\n     (In a git repository no copy is needed.)",
    ]


def _docs_steps() -> list[str]:
    return [
        "Try the fixtures, with no model: backslide docs --stub",
        "Set DOCS_BASE_URL, DOCS_API_KEY and DOCS_MODEL, and get a first verdict: backslide docs",
    ]


def _missing(suite: Suite) -> list[str]:
    """What stands between the user and a first call."""
    if suite.model is None:
        return []
    try:
        connect(suite.model, suite.root).prepare()
    except MissingKey as error:
        extra = "" if importlib.util.find_spec("xllamacpp") else ' (it needs the "local" extra)'
        return [
            f"{error}.\n     With no key, a small model can run on this machine{extra}:\n"
            f"     backslide run --model {_LOCAL_MODEL}"
        ]
    except UsageError as error:
        return [str(error)]
    return []


def _keys(suite: Suite, *, docs: bool) -> list[str]:
    """The variables that hold the keys of the suite's models."""
    judge = suite.settings.judge.model
    specs = (suite.model, suite.model and suite.model.fallback, judge and judge.spec)
    names = [name for spec in specs if spec for name in _variables(spec)]
    if docs:
        names.insert(0, "DOCS_API_KEY")
    return [name for name in dict.fromkeys(names) if name.isidentifier()]


def _variables(spec: ModelSpec) -> list[str]:
    provider = PROVIDERS[spec.provider]
    key = provider.key_env if spec.api_key_env is None else spec.api_key_env
    return [key, "" if spec.base_url else provider.needs_env]
