"""Recorded exchanges, as cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from backslide.cases.columns import OUTPUTS
from backslide.cases.files import find_case_files, read_case_file
from backslide.checks.given import Given
from backslide.core.errors import UsageError
from backslide.core.names import field_name
from backslide.core.types import Case
from backslide.core.version import Feature
from backslide.prompts.requests import context_text
from backslide.suite.load import Suite, with_cases


def as_recorded(case: Case, suite: Suite) -> Case:
    """The exchange as checks see it, with the suite's prompt and tools if it has none."""
    feature = suite.feature_of(case.file)
    template, expect = feature.user.text if feature.user else "", case.expect
    if not case.query and case.recorded and not Given(case, case.recorded).is_recorded:
        # The suite's prompt is not all that the model was given, so nothing can be called invented.
        expect = {name: setting for name, setting in expect.items() if name != "grounded"}
    return replace(
        case,
        expect=expect,
        system=case.system or "\n\n".join(prompt.text for prompt in feature.system),
        user="\n\n".join(filter(None, [template, context_text(case), case.query])),
        tools=feature.offered if case.tools is None else case.tools,
    )


def holds_outputs(path: Path) -> bool:
    """Whether a JSON or YAML file lists replies, even if one of its cases would not load."""
    try:
        file = read_case_file(path.parent, path.name)
    except UsageError:
        return False
    rows = (record.value for record in file.records)
    cases = (row for row in rows if isinstance(row, dict) and "role" not in row)
    return any(field_name(str(key)) in ("output", *OUTPUTS) for case in cases for key in case)


def own_case_files(suite: Suite) -> list[str]:
    return find_case_files(suite.root, suite.settings.case_patterns, required=False)


def with_recorded(suite: Suite, names: Sequence[str]) -> Suite:
    """The suite with these files' cases. An id that an earlier file has too becomes `id@file`."""
    cases: dict[str, Case] = {}
    features: dict[str, Feature] = {}
    files, notes, trusted = {}, [], own_case_files(suite)
    for name in names:
        file = read_case_file(suite.root, name)
        if next(file.cases(replace(suite.scope, strict=False, as_written=True)), None) is None:
            notes.append(f"{name} holds no cases.")
            continue
        scope = replace(suite.scope, in_a_log=name not in trusted)
        own = with_cases(replace(suite, scope=scope), [file])
        files[name] = file.settings
        notes += own.scope.notes
        features |= own.features
        for case in own.cases:
            while case.id in cases:
                case = replace(case, id=f"{case.id}@{name}")
            cases[case.id] = case
    if not cases:
        raise UsageError(f"{', '.join(names)}: there are no cases")
    found = tuple(cases.values())
    return replace(
        suite, files=files, features=features, cases=found, notes=tuple(dict.fromkeys(notes))
    )
