"""A config's tests: from any source, with its defaults and scenarios, and multiplied out."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from backslide.cases.references import SCHEME
from backslide.checks.settings import as_list
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, Data, json_lines
from backslide.core.hashes import digest
from backslide.programs.workers import NotRun, Thrown
from backslide.promptfoo.config import Config, variables_of
from backslide.promptfoo.files import Files, Keys, is_file, located, place_of, unsupported, where
from backslide.promptfoo.scripts import code_file
from backslide.promptfoo.sheets import rows_of

_INHERITED = {
    "threshold": (float,),
    "provider": (str, dict),
    "providers": (list, str),
    "prompts": (list, str),
}
ADVICE = 'Assertions go under "assert", and anything else of yours under "vars" or "metadata".'


@dataclass(frozen=True, slots=True)
class Test:
    written: Mapping[str, Any]
    """Its keys, with its scenario's and those that it inherits from today's `defaultTest`."""
    variables: Mapping[str, Any]
    options: Mapping[str, Any]
    """Both leave out `defaultTest`'s. Each side adds its own, since they often hold a prompt."""
    assertions: list[Any]
    place: Data
    unread: str
    """The error for a key that was not read, if any. The test runs, but the run is incomplete."""
    picks: Mapping[str, int] = field(default_factory=dict)
    """Which item it takes of each list that `transformVars` leaves."""
    picked: Mapping[str, Any] = field(default_factory=dict)
    """Those of the items that the config itself lists, which are part of its name."""

    @property
    def name(self) -> str:
        """Exceptions name its cases by this, so it must not change between releases."""
        words = re.findall(r"\w+", str(self.written.get("description") or "test").lower())
        return f"{'-'.join(words)[:40]}-{self.inputs[:6]}"

    @property
    def inputs(self) -> str:
        return digest(self.given)

    @property
    def given(self) -> dict[str, Any]:
        """Its variables as the config gives them, with one item for each list."""
        return {**self.variables, **self.picked}

    def options_in(self, config: Config) -> Keys:
        return Keys({**config.options, **self.options})


def tests_of(config: Config) -> list[Test]:
    keys = config.keys
    plain = list(_read(keys.typed("tests", str, list, dict) or [], config))
    if keys.get("tests") and not plain:
        raise UsageError(f"{where(keys.place('tests'))}: there are no tests")
    scenarios = keys.typed("scenarios", str, list) or []
    layers: list[Sequence[Any]] = [[test] for test in plain or ([] if scenarios else [{}])]
    for scenario in map(Keys, _read(scenarios, config)):
        parts = (scenario.typed(key, str, list, dict) or [{}] for key in ("config", "tests"))
        layers += itertools.product(*(_read(part, config) for part in parts))
        scenario.refuse_unread()
    return [one for own in layers for one in _expanded(_merged(own, config), config)]


def _read(written: Any, config: Config) -> Iterator[Any]:
    for one in as_list(written):
        if isinstance(one, list):
            yield from _read(one, config)
        elif isinstance(one, dict) and not (isinstance(one.get("path"), str) and "vars" not in one):
            yield one
        elif isinstance(one, dict):
            source = Keys(one)
            yield from _from_file(source["path"], config, source.get("config"))
            source.refuse_unread()
        elif not isinstance(one, str) or re.match(r"(?!file:)\w+://", one):
            raise unsupported(f'the source of tests "{one}"', one, written, config.keys.place())
        elif not (names := config.files.matching(one)):
            raise UsageError(f"{where(one)}: {one}: no file matches")
        else:
            for name in names:
                yield from _from_file(name, config)


def _from_file(name: str, config: Config, settings: Any = None) -> Iterator[Any]:
    files, scripts = config.files, config.scripts
    ending = name.lower().partition("#")[0].rpartition(".")[2]
    if code := code_file(name, "generate_tests"):
        arguments = {} if settings is None else {"config": settings}
        try:
            made = scripts.call(scripts.require(code, name), **arguments)
        except (Thrown, NotRun) as error:
            raise UsageError(f"{where(name)}: {code} gave no tests: {error}") from None
        yield from _read(located(Data(code.path, made)), config)
    elif ending in ("csv", "xlsx", "xls"):
        yield from rows_of(name, files, config.used)
    elif ending == "jsonl":
        text = files.text(name)
        yield from map(located, json_lines(text, text.data.name))
    elif name.lower().endswith(DOCUMENTS):
        yield from _read(files.data(name) or [], config)
    else:
        raise unsupported(f'the source of tests "{name}"', name)


def _merged(own: Sequence[Any], config: Config) -> Test:
    """Merge a test with its scenario's settings, if it has any, and with `defaultTest`."""
    layers = [Keys(layer) for layer in own]
    inherited: dict[str, Any] = {}
    for layer in (config.defaults, *layers):
        inherited |= {k: layer.typed(k, *kinds) for k, kinds in _INHERITED.items() if k in layer}
        if layer.get("assertScoringFunction"):
            raise unsupported("`assertScoringFunction`", layer.place("assertScoringFunction"))
    options = {key: value for layer in layers for key, value in layer.part("options").items()}
    lists = [as_list(layer.get("assert") or []) for layer in (config.defaults, *layers)]
    if {**config.options, **options}.get("disableDefaultAsserts"):
        del lists[0]
    variables = {n: v for layer in layers for n, v in variables_of(layer, config.files).items()}
    config.defaults.refuse_unread(ADVICE)
    unread = ""
    try:
        for layer in layers:
            layer.ignore("providerOutput", *_INHERITED)
            layer.refuse_unread(ADVICE)
    except UsageError as error:
        unread = str(error)
    written = {key: value for layer in own for key, value in layer.items()} | inherited
    place = place_of(*reversed(own)) or Data(config.path.name, None)
    return Test(written, variables, options, [*itertools.chain(*lists)], place, unread)


def _expanded(test: Test, config: Config) -> Iterator[Test]:
    """A list of strings, or a glob, makes a test of each item. The first list varies slowest."""
    options, variables = test.options_in(config), {**config.variables, **test.variables}
    listed = choices = choices_in(variables, config.files)
    if change := config.scripts.transform(options.typed("transformVars", str)):
        with suppress(Thrown, NotRun, ValueError):  # Each side reports it as the test's error.
            choices = choices_in(transformed(variables, options, config), config.files)
    choices = {} if options.get("disableVarExpansion") else choices
    for indexes in itertools.product(*(range(len(items)) for items in choices.values())):
        picks = dict(zip(choices, indexes, strict=True))
        picked = {name: choices[name][index] for name, index in picks.items()}
        if change:
            own = {name: item for name, item in picked.items() if item in listed.get(name, ())}
            yield replace(test, picks=picks, picked=own)
        else:
            yield replace(test, variables={**test.variables, **picked})


def transformed(variables: dict[str, Any], options: Keys, config: Config) -> dict[str, Any]:
    """The variables after `transformVars`. Raises Thrown, NotRun or ValueError."""
    code = config.scripts.transform(options.typed("transformVars", str))
    changed = config.scripts.call(code, vars=variables, context={"prompt": {}}) if code else {}
    if not isinstance(changed, dict):
        raise ValueError("transformVars returned no object")
    return variables | changed


def choices_in(variables: Mapping[str, Any], files: Files) -> dict[str, list[Any]]:
    """The variables that stand for several values, each with those values."""
    choices: dict[str, list[Any]] = {}
    for name, value in variables.items():
        if is_file(value) and (matches := files.matching(value)) != [value]:
            # Backwards, so that the tests have the numbers that promptfoo gives them.
            choices[name] = matches[::-1] or [value.removeprefix(SCHEME)]
        elif isinstance(value, list) and value and isinstance(value[0], str):
            choices[name] = value
    return choices
