"""Docs fixtures as a suite. Each is a folder with `source/`, `pinned/` and `expected.json`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar

from pydantic import Field

from backslide.cases.expect import Expect, merged
from backslide.cases.files import (
    CaseFile,
    find_case_files,
    read_case_file,
    relative_name,
)
from backslide.cases.fixtures import Fixture
from backslide.checks.pinned import Pinned, read_pinned
from backslide.checks.registry import all_checks
from backslide.checks.settings import ONE_OR_MORE, Options, Phrase
from backslide.core.errors import UsageError
from backslide.core.files import Data, decode, reading
from backslide.core.grades import Mode
from backslide.core.names import SUITE_NAMES, field_name
from backslide.core.types import Case, Passage
from backslide.core.validation import Tracked, validating
from backslide.core.version import Feature, ModelSpec, PromptFile
from backslide.drafting.environment import drafting_model
from backslide.drafting.settings import DocsSettings
from backslide.suite.load import Suite, load_settings, with_cases
from backslide.suite.settings import Overrides

EXPECTED = "expected.json"
BUILT_IN_PROMPT = "built-in-docs-prompt"
DOCS_CHECKS = (
    "must_claim",
    "must_not_claim",
    "pinned_blocks",
    "symbols",
    "unstamped_numbers",
    "allowed_sections",
    "executable",
)
# Our other default checks would fail a draft for copying its source, or for a stamped number.
_DEFAULT_CHECKS = ("complete", "refusal", "symbols", "unstamped_numbers", "executable")
_UNTESTED_IN_DOCS = (Mode.TOOLS, Mode.LEAKAGE, Mode.SAFETY)
_REMARKS = ("description", "notes", "comment", "_comment", "$schema")
_NOT_SOURCE = {"__pycache__", ".git", ".DS_Store", ".gitkeep"}
_MOST_CHARACTERS = 4000
"""What a reviewer can skim in half a minute: about two screens of code."""


class _Expected(Options):
    doc_class: Phrase = "unclassified"
    pinned_blocks: Annotated[tuple[Phrase, ...], ONE_OR_MORE] | None = None
    allowed_sections: Annotated[tuple[Phrase, ...], ONE_OR_MORE] = ()
    check_executable: bool | None = None
    draws: Annotated[int, Field(ge=1, le=100)] = 1


@cache
def built_in_prompt() -> PromptFile:
    data = files("backslide").joinpath("templates/docs/prompt.txt").read_bytes()
    return PromptFile(BUILT_IN_PROMPT, decode(data, BUILT_IN_PROMPT))


class DocsFixture(Fixture):
    noun: ClassVar[str] = "docs fixture"
    file: ClassVar[str] = EXPECTED
    inner: ClassVar[str] = "source"

    def case(self, data: Data, root: Path, expect: dict[str, Any], notes: list[str]) -> Case:
        folder = (root / data.name).parent
        name = PurePosixPath(data.name).parent
        own, checks = _split_keys(data)
        with validating(data):
            expected = _Expected.model_validate(own)
        source = tuple(_source(folder, name, notes))
        if not source:
            raise UsageError(f"{name}: a fixture needs a source/ folder with a text file in it")
        pinned = _pinned(data, folder, expected.pinned_blocks)
        size = sum(len(p.text) for p in source) + sum(len(block.text) for block in pinned)
        if size > _MOST_CHARACTERS:
            notes.append(
                f"{name} is too large to read in half a minute ({size:,} characters, and about "
                f"{_MOST_CHARACTERS:,} can be). Cut it down to what its claims need."
            )
        if pinned:
            checks["pinned_blocks"] = pinned
        if expected.allowed_sections:
            checks["allowed_sections"] = expected.allowed_sections
        defaults = merged({}, Data("", dict.fromkeys(_DEFAULT_CHECKS, True)), root)
        inherited = merged(defaults, Data("the suite file", expect, line=0), root)
        # Where it is on already, `true` must not replace the suite's timeout.
        if expected.check_executable not in (None, "executable" in inherited):
            checks["executable"] = expected.check_executable
        every = merged(inherited, data.at((), checks), folder)
        doc_class = expected.doc_class.strip()
        return Case(
            id=folder.resolve().name if folder.name in ("", "..") else folder.name,
            query=_instructions(doc_class, every),
            category=doc_class,
            context=source,
            expect=every,
            draws=expected.draws,
            file=data.name,
            line=1,
        )

    def feature(self, shared: Feature) -> Feature:
        return shared if shared.system else replace(shared, system=(built_in_prompt(),))

    def model(self, settings: Any, base_url: str | None) -> ModelSpec | None:
        return drafting_model(settings, None, base_url)


def _split_keys(data: Data) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fixture's own keys, and those that name a check. Any other is refused."""
    keys = Tracked(data)
    own = {field_name(k): keys[k] for k in keys if field_name(k) in _Expected.model_fields}
    named = (k for k in keys if field_name(k) in all_checks() and field_name(k) not in own)
    checks = {key: keys[key] for key in named if keys[key] not in ([], None)}
    keys.ignore(*_Expected.model_fields, *all_checks(), *_REMARKS)
    keys.refuse_unread('A remark goes under "notes".')
    return own, checks


def _files(folder: Path, part: str, name: PurePosixPath) -> Iterator[Path]:
    for path in [folder / part, *sorted((folder / part).rglob("*"), key=Path.as_posix)]:
        inside = path.relative_to(folder)
        if _NOT_SOURCE.isdisjoint(inside.parts):
            if not _stays_inside(path, folder):
                raise UsageError(f"{name / inside.as_posix()}: this link leads outside the fixture")
            if path.is_file():
                yield path


def _stays_inside(path: Path, folder: Path) -> bool:
    try:
        return path.resolve().is_relative_to(folder.resolve())
    except (RuntimeError, ValueError):
        return False


def _source(folder: Path, name: PurePosixPath, notes: list[str]) -> Iterator[Passage]:
    for path in _files(folder, "source", name):
        inside = path.relative_to(folder / "source").as_posix()
        where = str(name / "source" / inside)
        with reading(where):
            data = path.read_bytes()
        try:
            text = decode(data, where)
        except UsageError:
            text = "\0"
        if "\0" in text:
            notes.append(f"{where} is binary, or not UTF-8 text, and is skipped.")
        else:
            yield Passage(f"\n{text.rstrip()}", inside)


def _pinned(data: Data, folder: Path, listed: Sequence[str] | None) -> list[Pinned]:
    """The blocks that are listed or, where there is no list, all that are in `pinned/`."""
    if listed is None:
        paths = _files(folder, "pinned", PurePosixPath(data.name).parent)
        listed = [path.relative_to(folder).as_posix() for path in paths]
    blocks = []
    for index, written in enumerate(listed):
        inside = written.replace("\\", "/")
        try:
            if not _stays_inside(folder / inside, folder):
                raise UsageError(f"{written} lies outside the fixture")
            blocks.append(read_pinned(folder / inside, inside))
        except UsageError as error:
            raise data.error(["pinned_blocks", index], f"pinned_blocks: {error}") from None
    return blocks


def _instructions(doc_class: str, expect: Expect) -> str:
    """The request that follows the source. It leaves out the claims, since they are the test."""
    parts = [f"Write a page of the class {doc_class} about the source files above."]
    for block in expect.get("pinned_blocks", ()):
        parts.append(f"Pinned block, to copy without the tags:\n<pinned>\n{block.text}\n</pinned>")
    if sections := expect.get("allowed_sections"):
        titles = (f"## {section.lstrip('# ')}" for section in sections)
        parts.append("\n".join(["Allowed sections, in order:", *titles]))
    return "\n\n".join(parts)


def load_fixtures(
    folder: Path | None, named: Path | None, overrides: Overrides, flags: dict[str, Any]
) -> Suite:
    """The suite of the fixtures in `folder`. `flags` stand in for keys of the `docs` section."""
    if folder and not folder.is_dir():
        raise UsageError(f"{folder}: there is no such folder of fixtures")
    if folder and not named and any((folder / name).is_file() for name in SUITE_NAMES):
        named = folder
    suite = load_settings(named, replace(overrides, model=None))
    root, settings = suite.root, suite.settings
    files = own = _fixture_files(root, settings.case_patterns)
    if folder or not own:
        usual = root / "fixtures" if (root / "fixtures").is_dir() else Path.cwd()
        files = _fixture_files(root, [relative_name(folder or usual, root)])
    if not files:
        raise UsageError(
            f"{folder or 'this folder'}: there are no fixtures. A fixture is a folder with source/ "
            f"and {EXPECTED}. Name the folder that holds them, or run `backslide init --docs`."
        )
    given = {key: value for key, value in flags.items() if value is not None}
    with validating(Data("flags", given, line=0)):
        docs = DocsSettings.model_validate(dict(settings.section(DocsSettings)) | given)
    changes: dict[str, Any] = {
        "docs": docs,
        "not_applicable": (*settings.not_applicable, *_UNTESTED_IN_DOCS),
    }
    if settings.cases and not own:
        # This suite tests something else, so its prompt and its checks are not for drafts.
        changes |= {"expect": {}, "severity": {}, "user_prompt": None, "tools": None}
        changes["prompt"] = settings.prompt if overrides.prompt else None
        suite = replace(suite, shared=Feature(suite.shared.system if overrides.prompt else ()))
    suite = with_cases(replace(suite, settings=settings.model_copy(update=changes)), files)
    model = drafting_model(suite.settings, overrides.model, overrides.base_url)
    return replace(suite, overrides=overrides, model=model)


def _fixture_files(root: Path, patterns: Sequence[str]) -> list[CaseFile]:
    names = find_case_files(root, patterns, required=False)
    files = (read_case_file(root, name) for name in names if Path(name).name == EXPECTED)
    return [file for file in files if isinstance(file.settings, Fixture)]
