"""The files that `backslide init` offers. Nothing here writes."""

from __future__ import annotations

import itertools
import os
import posixpath
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jinja2

from backslide.core.errors import UsageError
from backslide.core.files import read_text
from backslide.core.git import top_level
from backslide.core.types import Case
from backslide.core.version import ModelSpec, PromptFile
from backslide.core.yamltext import yaml_value
from backslide.suite.casefiles import relative_name
from backslide.suite.load import Suite
from backslide.suite.records import FIELDS
from backslide.suite.samples import sample_values
from backslide.suite.schema import SCHEMA_NAME, schema_text
from backslide.suite.sections.model import renamed
from backslide.suite.settings import SUITE_NAMES
from backslide.suite.templates import fill

_TEMPLATES = Path(__file__).parents[1] / "templates"
_SAMPLE_PROMPT = "prompts/system.txt"
_SMALL_MODELS = {"OPENAI": "openai:gpt-4.1-mini", "ANTHROPIC": "anthropic:claude-haiku-4-5"}
_GIVEN_BY_EVERY_CASE = ("id", "category", "query", "context")
_SINGLE_BRACES = re.compile(r"(?<!\{)\{([A-Za-z_]\w*)\}(?!\})")


@dataclass
class Starter:
    """Each file's text by its path, and what the user should know of them."""

    files: dict[Path, str]
    notes: list[str] = field(default_factory=list)


def prompt_suite(root: Path, prompt: Path | None, model: str | None, url: str | None) -> Starter:
    """A suite around `prompt`, or else around a sample prompt."""
    if prompt is None and (root / _SAMPLE_PROMPT).exists():
        prompt = Path(_SAMPLE_PROMPT)
    # A folder that is already there may hold anything, and all that it holds would be read.
    names = itertools.chain(["cases"], (f"cases-{number}" for number in itertools.count(2)))
    folder = next(name for name in names if not os.path.lexists(root / name))
    cases = f"{folder}/examples.yaml"
    if prompt is None:
        name = _SAMPLE_PROMPT
        starter = Starter({root / name: _rendered("suite/prompt.txt")})
        starter.files[root / cases] = _rendered("suite/sample-cases.yaml")
    else:
        own = _own_prompt(prompt, root)
        name, starter = own.path, _own_cases(own, root, cases)
    values = {"prompt": name, "model": _model(model, url), "cases": f"{folder}/"}
    return _with_suite(root, _rendered("suite/suite.yaml", **values), starter)


def docs_suite(root: Path, prompt: Path | None, model: str | None, url: str | None) -> Starter:
    """The example of a docs suite, with the user's prompt and model where they are given."""
    source = _TEMPLATES / "docs"
    paths = (p for p in sorted(source.rglob("*")) if p.is_file() and "__pycache__" not in p.parts)
    files = {root / path.relative_to(source): read_text(path) for path in paths}
    suite = files.pop(root / SUITE_NAMES[0])
    notes = []
    if prompt:
        del files[root / "prompt.txt"]
        suite = _with_line(suite, "prompt:", yaml_value(_own_prompt(prompt, root).path))
    elif (root / "prompt.txt").exists():
        notes.append("the suite drafts with the prompt.txt that was here. Check that it should.")
    spec = _model(model, url)
    address = f"\n  base_url: {yaml_value(url)}" if url else ""
    suite = _with_line(suite, "  name:", yaml_value(spec.name) + address)
    return _with_suite(root, suite, Starter(files, notes))


def workflows(suite: Suite, keys: list[str], *, docs: bool) -> Starter:
    """GitHub's workflows for a suite. `keys` are the variables that hold its keys."""
    root = suite.root
    top = top_level(root) or root
    folder = root.resolve().relative_to(top.resolve()).as_posix()
    name = "-".join(["backslide", *re.findall(r"[A-Za-z0-9]+", folder)])
    values = {"name": name, "folder": folder, "keys": keys, "docs": docs}
    values["inputs"] = [posixpath.normpath(posixpath.join(folder, n)) for n in _inputs(suite)]
    place = top / ".github" / "workflows"
    return Starter(
        {
            place / f"{name}.yml": _rendered("github/pull-request.yml", **values),
            place / f"{name}-daily.yml": _rendered("github/daily.yml", **values),
        }
    )


def _inputs(suite: Suite) -> list[str]:
    """Patterns for the suite file, its prompts and its cases."""
    prompts = (file.path for f in (suite.shared, *suite.features.values()) for file in f.files)
    cases = (
        f"{name}/**" if (suite.root / name).is_dir() else name
        for name in suite.settings.case_patterns
    )
    return list(dict.fromkeys([(suite.path or Path(SUITE_NAMES[0])).name, *prompts, *cases]))


def _own_prompt(path: Path, root: Path) -> PromptFile:
    name = relative_name(path, root) if path.is_absolute() else path.as_posix()
    if not (text := read_text(path)).strip():
        raise UsageError(f"{name}: the prompt is empty")
    return PromptFile(name, text)


def _own_cases(prompt: PromptFile, root: Path, name: str) -> Starter:
    samples = sample_values(prompt)
    variables = {key: value for key, value in samples.items() if key not in _GIVEN_BY_EVERY_CASE}
    if taken := next((key for key in variables if key in FIELDS), None):
        raise UsageError(
            f'{prompt.path}: "{taken}" is a field of a case, so no case can set {{{{ {taken} }}}}. '
            f"Rename the variable, to my_{taken} say."
        )
    values = {"variables": variables, "context": "context" in samples, "prompt": prompt.path}
    starter = Starter({root / name: _rendered("suite/own-cases.yaml", **values)})
    if variables:
        starter.notes.append(
            f"{name} has stand-ins for {', '.join(variables)}: put in real values."
        )
    try:
        fill(prompt, samples, Case("greeting", file=name))
    except UsageError as error:
        starter.notes.append(f"mend this before the first run: {error}")
    if braces := _SINGLE_BRACES.search(prompt.text):
        starter.notes.append(
            f"{braces[0]} in {prompt.path} is sent as it stands. A variable is written "
            f"{{{{ {braces[1]} }}}}."
        )
    return starter


def _model(name: str | None, url: str | None) -> ModelSpec:
    """The model that was named, or else a small one of the vendor whose key or address is set."""
    if url and not url.startswith(("http://", "https://", "$")):
        raise UsageError("--base-url must be an http:// or https:// address")
    found = (
        model
        for setting in ("API_KEY", "BASE_URL")
        for vendor, model in _SMALL_MODELS.items()
        if os.environ.get(f"{vendor}_{setting}") and not url
    )
    return replace(renamed(None, name or next(found, _SMALL_MODELS["OPENAI"])), base_url=url)


def _with_suite(root: Path, suite: str, starter: Starter) -> Starter:
    """Adds the suite file, and the schema that its first line points editors to."""
    first = {root / SUITE_NAMES[0]: f"# yaml-language-server: $schema={SCHEMA_NAME}\n{suite}"}
    return replace(starter, files=first | starter.files | {root / SCHEMA_NAME: schema_text()})


def _with_line(text: str, start: str, value: str) -> str:
    return re.sub(f"(?m)^{start}.*", lambda _: f"{start} {value}", text, count=1)


def _rendered(template: str, /, **values: Any) -> str:
    # Prompts and workflows both use double braces, so these templates use angle brackets.
    environment = jinja2.Environment(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["yaml"] = yaml_value
    return environment.get_template(f"{template}.jinja").render(values)
