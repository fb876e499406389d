"""The files that `backslide init` offers. Nothing here writes."""

from __future__ import annotations

import itertools
import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jinja2

from backslide.cases.columns import QUESTIONS
from backslide.cases.files import relative_name
from backslide.core.errors import UsageError
from backslide.core.files import read_text
from backslide.core.git import top_level
from backslide.core.jinja import TAG
from backslide.core.names import SAMPLE_CATEGORY, SUITE_NAMES
from backslide.core.plugins import Example
from backslide.core.providers import DEFAULT_MODEL, FORMS, OFFERED, PROVIDERS, RUN_FROM_FILES
from backslide.core.tree import Tree
from backslide.core.types import Case
from backslide.core.version import ModelSpec, Prompt, PromptFile
from backslide.core.yamltext import yaml_value
from backslide.prompts.read import read_prompt
from backslide.prompts.templates import fill, placed_by, strays
from backslide.starter.finding import EntryPoint, environment_of, parameters, title_of
from backslide.suite.load import Suite
from backslide.suite.schema import SCHEMA_NAME, schema_text
from backslide.suite.sections.model import renamed

_TEMPLATES = Path(__file__).parents[1] / "templates"
_ADAPTER = "backslide_adapter"
SAMPLE_PROMPT = "prompts/system.txt"
_GIVEN_BY_EVERY_CASE = ("id", "category", "query", "context")
_NOT_FOR_VARIABLES = ("expect", "output")
_AS_A_LIST = re.compile(r"\[\d+\]|\s*\|\s*(join|first|last|sort|unique|list)\b")
_AS_A_NUMBER = re.compile(r"\s*([<>*/]|[-+]\s*\d|\|\s*(round|abs|int|float)\b)|:[,.\d]+[df%]")


@dataclass
class Starter:
    """Each file's text by its path, and what the user should know of them."""

    files: dict[Path, str]
    notes: list[str] = field(default_factory=list)


def prompt_suite(
    root: Path, prompt: str | None, model: str | None, url: str | None, template: str = ""
) -> Starter:
    """A suite around `prompt`, or else around a sample prompt."""
    spec: ModelSpec | None = _model(model, url)
    if prompt is None and not (root / SAMPLE_PROMPT).exists():
        starter = Starter({root / SAMPLE_PROMPT: _rendered("suite/prompt.txt")})
        cases = _rendered("suite/sample-cases.yaml")
        return _with_suite(root, starter, cases, prompt=SAMPLE_PROMPT, model=spec)
    files = _own_prompt(prompt or SAMPLE_PROMPT, root, template)
    syntaxes = {stray.template for stray in strays(files, frozenset())}
    if not template and len(syntaxes) == 1 and not any(map(placed_by, files)):
        files = _own_prompt(files[0].name, root, template := syntaxes.pop())
    if not (model or url) and files[0].front and files[0].front.model.split(":")[0] in OFFERED:
        spec = None
    cases, notes = _own_cases(files)
    values = {"prompt": files[0].name, "template": template, "model": spec}
    return _with_suite(root, Starter({}, notes), cases, **values)


def application_suite(root: Path, entry: EntryPoint, files: Mapping[str, str]) -> Starter:
    """A suite whose model is the project itself, behind an adapter that calls this function."""
    path, asked = entry.path, "messages" if entry.question.endswith("essages") else "query"
    values: dict[str, Any] = {"entry": entry, "function": title_of(entry.function), "asked": asked}
    if path.suffix == ".py":
        top = next(f for f in path.parents if not (f.name and (root / f / "__init__.py").exists()))
        values["folders"] = [str(folder) for folder in (top, *top.parents) if folder.name]
        values["module"] = ".".join(path.relative_to(top).with_suffix("").parts)
        name, model = f"{_ADAPTER}.py", f"python:{_ADAPTER}:answer"
    else:
        values["parameters"] = parameters(entry.function)
        values["by_name"] = re.match(r"[^(]*\(\s*\{", entry.function.text)
        name = f"{_ADAPTER}.mts" if "ts" in path.suffix else f"{_ADAPTER}.mjs"
        model = f"command:npx tsx {name}" if "ts" in path.suffix else f"command:node {name}"
    adapter = _rendered(f"suite/adapter.{'py' if path.suffix == '.py' else 'js'}", **values)
    note = f"read {name} first: each case runs {entry.name}, with its real tools."
    return _with_suite(
        root,
        Starter({root / name: adapter}, [note]),
        _rendered("suite/own-cases.yaml", questions=["query"], variables={}),
        application=model,
        environment=environment_of(root, path, files),
        variables={name.lower(): value for name, value in entry.others.items()},
    )


def example_suite(
    root: Path, example: Example, prompt: str | None, model: str | None, url: str | None
) -> Starter:
    """A plugin's example, with the user's prompt and model where they are given."""
    source = _TEMPLATES / example.name
    paths = (p for p in sorted(source.rglob("*")) if p.is_file() and "__pycache__" not in p.parts)
    starter = Starter({root / path.relative_to(source): read_text(path) for path in paths})
    suite = starter.files.pop(root / SUITE_NAMES[0])
    if prompt:
        del starter.files[root / "prompt.txt"]
        suite = _with_line(suite, "prompt:", yaml_value(_own_prompt(prompt, root)[0].name))
    elif (root / "prompt.txt").exists():
        starter.notes.append("the suite uses the prompt.txt that was here. Is that right?")
    address = f"\n  base_url: {yaml_value(url)}" if url else ""
    suite = _with_line(suite, "  name:", yaml_value(_model(model, url).name) + address)
    return _with_schema(root, suite, starter)


def workflows(suite: Suite, keys: list[str], example: Example | None) -> Starter:
    """GitHub's workflows for a suite. `keys` are the variables that hold its keys."""
    root = suite.root
    top = top_level(root) or root
    folder = root.resolve().relative_to(top.resolve()).as_posix()
    name = "-".join(["backslide", *re.findall(r"[A-Za-z0-9]+", folder)])
    values: dict[str, Any] = {"name": name, "folder": folder, "keys": keys, "example": example}
    values["application"] = bool(suite.model and suite.model.provider in RUN_FROM_FILES)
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
    prompts = (file.path for f in suite.every_feature for file in f.files)
    cases = (
        f"{name}/**" if (suite.root / name).is_dir() else name
        for name in suite.settings.case_patterns
    )
    return list(dict.fromkeys([(suite.path or Path(SUITE_NAMES[0])).name, *prompts, *cases]))


def _own_prompt(written: str, root: Path, template: str = "") -> Prompt:
    name = relative_name(Path(written), root) if Path(written).is_absolute() else written
    files = read_prompt(Path(name).as_posix(), Tree(root).text, template)
    if not any(file.text.strip() for file in files):
        raise UsageError(f"{name}: the prompt is empty")
    return files


def _own_cases(files: Prompt) -> tuple[str, list[str]]:
    """The text of a case file that fills this prompt, and notes on it."""
    prompt, last = files[0], files[-1]
    samples = {key: value for file in files for key, value in sample_values(file).items()}
    if taken := next((key for key in _NOT_FOR_VARIABLES if key in samples), None):
        raise UsageError(
            f'{prompt.name}: "{taken}" is a field of a case, so no case can fill it. '
            f"Rename the variable, to my_{taken} say."
        )
    questions = [key for key in sum(QUESTIONS, ()) if isinstance(samples.get(key), str)][:1]
    ends_with_user = last.message.role == "user" if last.message else "user" in last.text
    if "query" in samples or not (prompt.is_chat and samples and ends_with_user):
        questions.insert(0, "query")
    given = (*_GIVEN_BY_EVERY_CASE, *questions, *(prompt.front.defaults if prompt.front else ()))
    variables = {key: value for key, value in samples.items() if key not in given}
    notes = [f"the cases have stand-ins for {', '.join(variables)}."] if variables else []
    try:
        for file in files:
            fill(file, samples, Case("greeting", file="the sample cases"))
    except UsageError as error:
        notes.append(f"mend this before the first run: {error}")
    values = {"variables": variables, "questions": questions, "context": "context" in samples}
    return _rendered("suite/own-cases.yaml", prompt=prompt.name, **values), notes


def _model(name: str | None, url: str | None) -> ModelSpec:
    """The model that was named, or else a small one of the vendor whose key or address is set."""
    if url and not url.startswith(("http://", "https://", "$")):
        raise UsageError("--base-url must be an http:// or https:// address")
    by_key = (one.starter for one in PROVIDERS.values() if os.environ.get(one.key_env))
    by_address = (one.starter for one in PROVIDERS.values() if os.environ.get(one.url_env))
    usual = DEFAULT_MODEL if url else next(filter(None, [*by_key, *by_address]), DEFAULT_MODEL)
    return replace(renamed(None, name or usual), base_url=url)


def _with_suite(root: Path, starter: Starter, cases: str, **values: Any) -> Starter:
    # A folder that is already there may hold anything, and all that it holds would be read.
    names = itertools.chain(["cases"], (f"cases-{number}" for number in itertools.count(2)))
    folder = next(name for name in names if not os.path.lexists(root / name))
    starter.files[root / folder / "examples.yaml"] = cases
    judge = (values.get("model") or _model(None, None)).name
    suite = _rendered("suite/suite.yaml", judge=judge, forms=FORMS, cases=f"{folder}/", **values)
    return _with_schema(root, suite, starter)


def _with_schema(root: Path, suite: str, starter: Starter) -> Starter:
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
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["yaml"] = yaml_value
    return environment.get_template(f"{template}.jinja").render(values, category=SAMPLE_CATEGORY)


def sample_values(prompt: PromptFile) -> dict[str, Any]:
    """A stand-in for each variable, shaped by its use. Raises a UsageError for a bad template."""
    code = "\n".join([*TAG.findall(prompt.text), *prompt.fields]).lower()
    code = re.sub(r"""\[["'](\w+)["']\]""", r".\1", code)
    code = re.sub(r"\.(items|keys|values|get)\(", ".key ", code)
    for item, items in reversed(re.findall(r"for (\w+) in ([\w.]+)", code)):
        code = re.sub(rf"(?<![\w.]){item}\b", f"{items}[0]", code)
    return {name: _sample(name, code) for name in sorted(placed_by(prompt))}


def _sample(path: str, code: str) -> Any:
    """A value for a variable, or for a part of one such as `order.items[0]`."""
    after = re.findall(rf"(?<![\w.]){re.escape(path)}(?!\w)(?=(.*))", code)
    if keys := [found[1] for rest in after if (found := re.match(r"\.(\w++)(?!\()", rest))]:
        return {key: _sample(f"{path}.{key}", code) for key in keys}
    if any(map(_AS_A_LIST.match, after)):
        return [_sample(f"{path}[0]", code)]
    name = path.rpartition(".")[2].partition("[")[0].replace("_", " ")
    return 1 if any(map(_AS_A_NUMBER.match, after)) else f"example {name}"
