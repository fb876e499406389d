"""`backslide init`."""

import importlib.util
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import make_dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from backslide.core.errors import UsageError
from backslide.core.files import check_writable, write_text
from backslide.core.git import top_level
from backslide.core.plugins import Example, plugins
from backslide.core.providers import FORMS, PROVIDERS
from backslide.core.version import ModelSpec
from backslide.reports.terminal.screen import Screen
from backslide.starter.files import (
    Starter,
    application_suite,
    example_suite,
    prompt_suite,
    workflows,
)
from backslide.starter.finding import EntryPoint, find_entries, find_prompts, project_files
from backslide.suite.load import Suite, load_suite
from backslide.suite.settings import find_suite
from backslide.targets.client import connect
from backslide.targets.http import MissingKey
from backslide.text.words import excerpt, some_of

_LOCAL_MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
_MODEL_HELP = f"One of {FORMS}. Default: a small model of the vendor whose key is set."
_MOST_OFFERED = 9
_EXAMPLES = [plugin.example for plugin in plugins() if plugin.example]
_ExampleFlags: Any = make_dataclass(
    "ExampleFlags",
    [(one.name, Annotated[bool, Parameter(help=one.summary)], False) for one in _EXAMPLES],
    namespace={"__module__": __name__},  # Or cyclopts takes it for one of Python's own classes.
)


def init(
    prompt: str | None = None,
    *,
    model: Annotated[str | None, Parameter(help=_MODEL_HELP)] = None,
    base_url: str | None = None,
    template: Literal["jinja", "format", "shell", "percent", "none"] | None = None,
    sample: bool = False,
    examples: Annotated[_ExampleFlags | None, Parameter(name="*")] = None,
    github: bool = False,
) -> int:
    """Write a suite to start from, in this folder. No file is ever overwritten.

    Example: `backslide init app/prompts.py::SYSTEM --github`

    Parameters
    ----------
    prompt
        A text file, a chat file, or FILE::NAME for a string in source or for a function that asks
        a model. Default: one that is found under this folder, or else a sample.
    base_url
        The model's endpoint, if not the vendor's.
    template
        How the prompt's placeholders are written. Default: as they look.
    sample
        Start from a sample prompt, and look for none of yours.
    github
        Add GitHub workflows for pull requests and a daily job, to a new suite or an existing one.
    """
    screen, root = Screen(), Path.cwd()
    example = next((one for one in _EXAMPLES if getattr(examples, one.name, False)), None)
    existing = find_suite()
    if existing and github and not (prompt or model or base_url or example):
        root = existing.parent
    elif existing and existing.parent == root:
        if not github:
            raise UsageError(
                f"{existing.name} is already here, and init never overwrites. Edit it, or start "
                "in another folder. `backslide init --github` adds workflows to it."
            )
        screen.line(("kept   ", "yellow"), f"{existing.name}: it is already there")
    elif example:
        _write(screen, example_suite(root, example, prompt, model, base_url))
    else:
        around = partial(prompt_suite, root, model=model, url=base_url, template=template or "")
        files = project_files(root) if not sample and "::" in (prompt or "::") else {}
        entries, calls = find_entries({} if model or base_url else files)
        if not (prompt or sample):
            prompt = _chosen(screen, _offers(entries, files, around), calls)
        entry = next((entry for entry in entries if entry.name == prompt), None)
        _write(screen, application_suite(root, entry, files) if entry else around(prompt))
    suite = load_suite(root)
    for note in suite.notes:
        screen.line(("note: ", "cyan"), note)
    example = (example or _EXAMPLES[0]) if suite.fixtures == suite.cases else None
    steps = [*example.steps] if example else _prompt_steps(suite)
    if github:
        keys = _keys(suite, example)
        _write(screen, workflows(suite, keys, example))
        steps.append("In each workflow, set BACKSLIDE_SOURCE to where pip gets Backslide from.")
        if keys:
            names = (" or " if example else " and ").join(keys)
            steps.append(f"Add {names} to the GitHub repository's secrets.")
    screen.line()
    screen.line(("Next:", "bold"))
    for number, step in enumerate(steps, 1):
        screen.line(f"  {number}. {step}")
    return 0


def _offers(
    entries: list[EntryPoint], files: dict[str, str], around: Callable[[str], Starter]
) -> dict[str, str]:
    """The likeliest functions and prompts around which a suite can be made, with a few words."""
    offers = {entry.name: "your application" for entry in entries[: _MOST_OFFERED // 2]}
    for name, text in find_prompts(files).items():
        with suppress(UsageError):
            if len(offers) < _MOST_OFFERED and around(name):
                offers.setdefault(name, excerpt(" ".join(text.split()), 50))
    return offers


def _chosen(screen: Screen, offers: dict[str, str], calls: list[str]) -> str | None:
    """Asks, where there is a choice and someone to ask. None is the sample."""
    if calls:
        screen.line(f"A model is called at {some_of(calls)}.")
    if not (found := list(offers)):
        screen.line(
            ("Found no prompt, and no function that takes a question to a model. ", "bold"),
            "The suite tests a sample. For your own, name its `prompt` in backslide.yaml, or make "
            "your application the model.\n",
        )
        return None
    screen.line(("Found:", "bold"))
    for number, name in enumerate(found, 1):
        screen.line(f"  {number}. {name}  ", (offers[name], "dim"))
    if not (found[1:] and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        advice = " For another, delete the files below and run `backslide init NAME`."
        screen.line(f"The suite tests {found[0]}.{advice if found[1:] else ''}\n")
        return found[0]
    choices = {"": found[0], "0": None} | {str(n): name for n, name in enumerate(found, 1)}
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
    folder = "".join(suite.settings.case_patterns[:1]).rstrip("/")
    compare = "Commit, edit the prompt, and see what got worse: backslide compare"
    if not top_level(suite.root):
        compare = "Keep a copy of the prompt, edit it, and run: backslide compare --baseline COPY"
    return [
        *_missing(suite),
        "Get a first verdict: backslide run",
        "Make real cases from your program's calls, or from a log:\n"
        "       backslide record --to calls.jsonl -- COMMAND\n"
        f"       backslide promote --from calls.jsonl --sample 30 --to {folder}/traffic.yaml\n"
        "     And have a case written and proven for each instruction:\n"
        f"       backslide generate --to {folder}/generated.yaml",
        compare,
    ]


def _missing(suite: Suite) -> list[str]:
    """What stands between the user and a first call."""
    try:
        if suite.model and not suite.model.is_application:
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


def _keys(suite: Suite, example: Example | None) -> list[str]:
    """The variables that hold the keys of the suite's models."""
    judge = suite.settings.judge.model
    specs = (suite.model, suite.model and suite.model.fallback, judge and judge.spec)
    names = [example.key] if example else []
    for spec in (spec for spec in specs if isinstance(spec, ModelSpec)):
        provider = PROVIDERS[spec.provider]
        names.append(provider.key_env if spec.api_key_env is None else spec.api_key_env)
        names.append("" if spec.base_url else provider.needs_env)
    return [name for name in dict.fromkeys(names) if name.isidentifier()]
