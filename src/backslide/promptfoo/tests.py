"""A config's tests: from any source, with its defaults and scenarios, and multiplied out."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from backslide.cases.references import SCHEME
from backslide.checks.settings import as_list
from backslide.core.errors import UsageError, nearest
from backslide.core.files import DOCUMENTS
from backslide.core.hashes import digest
from backslide.programs.workers import NotRun, Thrown
from backslide.promptfoo.config import Config
from backslide.promptfoo.defaults import are_assertions, slips_in, variables_of
from backslide.promptfoo.files import (
    Files,
    Mapped,
    is_file,
    not_read,
    unsupported,
    where,
)
from backslide.promptfoo.scripts import code_file
from backslide.promptfoo.sheets import rows_of
from backslide.promptfoo.values import parse


@dataclass(frozen=True, slots=True)
class Test:
    written: Mapping[str, Any]
    variables: Mapping[str, Any]
    """Its own. Each side adds its own defaults, since a prompt is often kept in one."""
    assertions: list[Any]
    options: Mapping[str, Any]
    """With today's defaults."""
    threshold: float | None
    provider: Any

    @property
    def name(self) -> str:
        """Waivers name its cases by this, so it is frozen."""
        words = re.findall(r"\w+", str(self.written.get("description") or "test").lower())
        return f"{'-'.join(words)[:40]}-{self.inputs[:6]}"

    @property
    def inputs(self) -> str:
        return digest(self.variables)

    @property
    def slips(self) -> Iterator[str]:
        """They make the run incomplete. The test's own status stays promptfoo's."""
        return slips_in(self.written)


def left_outside(config: Config, tests: Sequence[Test]) -> Iterator[str]:
    """Assertions at the config's top. Those that a test takes, as by an anchor, are read."""
    taken = [one for test in tests for one in test.assertions]
    for key, value in config.written.items():
        is_meant = nearest(str(key), ["assert"], 0.75) and are_assertions(value)
        if is_meant and not any(one in taken for one in as_list(value)):
            yield not_read(key, "defaultTest.assert", as_list(value)[0])


def tests_of(config: Config) -> list[Test]:
    defaults, files, written = config.defaults, config.files, config.written
    plain = list(_read(written.get("tests") or [], config))
    if written.get("tests") and not plain:
        raise UsageError(f"{where(*as_list(written['tests']))}: there are no tests")
    layers = [(test,) for test in plain or ([] if written.get("scenarios") else [{}])]
    for scenario in _read(written.get("scenarios") or [], config):
        settings = list(_read(scenario.get("config") or [{}], config))
        tests = list(_read(scenario.get("tests") or [{}], config))
        layers += itertools.product(settings, tests)  # type: ignore[arg-type]
    return [
        one for own in layers for one in _expanded(_merged(defaults, own, files), defaults, files)
    ]


def _read(written: Any, config: Config) -> Iterator[Mapping[str, Any]]:
    for one in as_list(written):
        if isinstance(one, list):
            yield from _read(one, config)
        elif isinstance(one, dict) and not (isinstance(one.get("path"), str) and "vars" not in one):
            yield one
        elif isinstance(one, dict):
            yield from _from_file(one["path"], config, one.get("config"))
        elif not isinstance(one, str) or re.match(r"(?!file:)\w+://", one):
            raise unsupported(f'the source of tests "{one}"', one)
        elif not (names := config.files.matching(one)):
            raise UsageError(f"{where(one)}: {one}: no file matches")
        else:
            for name in names:
                yield from _from_file(name, config)


def _from_file(name: str, config: Config, settings: Any = None) -> Iterator[Any]:
    files, scripts = config.files, config.scripts
    ending = name.lower().partition("#")[0].rpartition(".")[2]
    if code := code_file(name, "generate_tests"):
        scripts.require(code, files, name)
        try:
            made = scripts.call(code, **({} if settings is None else {"config": settings}))
        except (Thrown, NotRun) as error:
            raise UsageError(f"{where(name)}: {code} gave no tests: {error}") from None
        yield from (_placed(test, code.path, 1) for test in _read(made, config))
    elif ending in ("csv", "xlsx", "xls"):
        yield from rows_of(name, files, config.used)
    elif ending == "jsonl":
        text = files.text(name)
        for line, record in enumerate(text.split("\n"), 1):
            try:
                yield from [_placed(parse(record), text.file, line)] if record.strip() else ()
            except (ValueError, TypeError) as error:
                raise UsageError(f"{text.file}:{line}: invalid JSON: {error}") from None
    elif name.lower().endswith(DOCUMENTS):
        yield from _read(files.data(name) or [], config)
    else:
        raise unsupported(f'the source of tests "{name}"', name)


def _placed(test: Mapping[str, Any], file: str, line: int) -> Mapped:
    placed = Mapped(test)
    placed.file, placed.line = file, line
    return placed


def _merged(
    defaults: Mapping[str, Any], layers: tuple[Mapping[str, Any], ...], files: Files
) -> Test:
    written = Mapped({key: value for layer in layers for key, value in layer.items()})
    written.file, written.line = getattr(layers[-1], "file", ""), getattr(layers[-1], "line", 1)
    options = {
        k: v for layer in (defaults, *layers) for k, v in (layer.get("options") or {}).items()
    }
    if "storeOutputAs" in options:
        raise unsupported("`storeOutputAs`", options["storeOutputAs"], written)
    if scoring := {**defaults, **written}.get("assertScoringFunction"):
        raise unsupported("`assertScoringFunction`", scoring, written)
    asserting = layers if options.get("disableDefaultAsserts") else (defaults, *layers)
    return Test(
        written,
        {name: value for layer in layers for name, value in variables_of(layer, files).items()},
        [one for layer in asserting for one in as_list(layer.get("assert") or [])],
        options,
        written.get("threshold", defaults.get("threshold")),
        written.get("provider", defaults.get("provider")),
    )


def _expanded(test: Test, defaults: Mapping[str, Any], files: Files) -> Iterator[Test]:
    """A list of strings, or a glob, makes a test of each item. The first list varies slowest."""
    choices: dict[str, list[Any]] = {}
    for name, value in {**defaults["vars"], **test.variables}.items():
        if is_file(value) and (matches := files.matching(value)) != [value]:
            # Backwards, so that the tests have the numbers that promptfoo gives them.
            choices[name] = matches[::-1] or [value.removeprefix(SCHEME)]
        elif isinstance(value, list) and value and isinstance(value[0], str):
            choices[name] = value
    if not choices or test.options.get("disableVarExpansion"):
        yield test
        return
    for values in itertools.product(*choices.values()):
        yield replace(test, variables={**test.variables, **dict(zip(choices, values, strict=True))})
