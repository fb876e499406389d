"""`backslide init`."""

import importlib.util
import os
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import check_writable, write_text
from backslide.core.git import top_level
from backslide.reports.terminal.screen import Screen
from backslide.suite.load import Suite, load_suite
from backslide.suite.settings import find_suite
from backslide.suite.starter import Starter, docs_suite, prompt_suite, workflows
from backslide.targets.anthropic import ANTHROPIC
from backslide.targets.connect import connect
from backslide.targets.openai import OPENAI

_LOCAL_MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
_USUAL_KEYS = {"openai": OPENAI.key_env, "anthropic": ANTHROPIC.key_env}


def init(
    prompt: Path | None = None,
    *,
    model: str | None = None,
    base_url: str | None = None,
    docs: bool = False,
    github: bool = False,
) -> int:
    """Write a suite to start from, in this folder. No file is ever overwritten.

    Example: `backslide init prompts/support.txt --github`

    Parameters
    ----------
    prompt
        Your system prompt's file. Default: a sample prompt.
    model
        openai:NAME, anthropic:NAME, local:FILE_OR_REPOSITORY or python:module:function.
        Default: a small model of the vendor whose key is set.
    base_url
        The model's endpoint, if not the vendor's.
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
    else:
        _write(screen, (docs_suite if docs else prompt_suite)(root, prompt, model, base_url))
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
    except UsageError as error:
        if "needs a key" not in str(error):
            return [str(error)]
        extra = "" if importlib.util.find_spec("xllamacpp") else ' (it needs the "local" extra)'
        return [
            f"{error}.\n     With no key, a small model can run on this machine{extra}:\n"
            f"     backslide run --model {_LOCAL_MODEL}"
        ]
    return []


def _keys(suite: Suite, *, docs: bool) -> list[str]:
    """The variables that hold the keys of the suite's models."""
    judge = suite.settings.judge.model
    specs = (suite.model, suite.model and suite.model.fallback, judge and judge.spec)
    names = [
        _USUAL_KEYS.get(spec.provider, "") if spec.api_key_env is None else spec.api_key_env
        for spec in specs
        if spec
    ]
    return [name for name in dict.fromkeys(["DOCS_API_KEY"] * docs + names) if name.isidentifier()]
