"""Notes on the parts of a suite that have no effect."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set

from backslide.cases.records import ANSWERS
from backslide.checks.registry import all_checks
from backslide.checks.tools import idle_bans
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS
from backslide.core.names import SAMPLE_CATEGORY
from backslide.core.types import Case
from backslide.core.version import Feature, PromptFile
from backslide.prompts.requests import placed
from backslide.prompts.templates import strays
from backslide.text.words import some_of

_FRONT_MATTER = re.compile(r"---\n\w+:.*?\n---\n", re.DOTALL)


def notes_on_unused(
    cases: Sequence[Case], features: Sequence[Feature], used: Set[str], is_application: bool
) -> Iterator[str]:
    """Notes on what looks tested but is not. `used` are the variables that checks read."""
    files = [file for feature in features for file in feature.files]
    for name in sorted({file.name for file in files if not (file.text.strip() or file.message)}):
        yield f"{name} is empty."
    for name in sorted({file.name for file in files if _looks_structured(file)}):
        yield f"{name} is sent whole, as plain text. For one string of it, write FILE::KEY."
    if {case.category for case in cases} == {SAMPLE_CATEGORY}:
        yield (
            "These are only the sample cases of `init`, and a pass on them shows little. Write "
            "your own, or make them with `backslide promote --from LOG` or `backslide generate`."
        )
    for name in dict.fromkeys(case.file for case in cases if case.recorded):
        yield (
            f'{name} holds replies, under "output" or "response". `run` and `compare` draw new '
            f"ones, and do not use them. To check them: backslide check {name}"
        )
    if is_application:
        return  # It is given every variable.
    tools = [tool for feature in features for tool in feature.offered]
    tools += [tool for case in cases for tool in case.tools or ()]
    for case, problem in idle_bans((case for case in cases if not case.recorded), tools):
        raise UsageError(f"{case.where}: {problem}")  # A misspelt tool would remove a guard.
    found = (stray for one in features for stray in strays(one.files, placed(one)))
    if stray := next(found, None):
        advice = f"To fill it, set `template: {stray.template}`."
        yield f"{stray.where}: {stray.written} is sent as it stands. {advice}"
    yield from _unused_fields(cases, {*used}.union(*map(placed, features)))


def _unused_fields(cases: Sequence[Case], used: Set[str]) -> Iterator[str]:
    given = {name for case in cases for name, value in case.variables.items() if value != ""}
    given |= {"system" for case in cases if case.system and not case.recorded}
    if not (unused := sorted(given - used)):
        return
    listed = some_of(unused, 10)
    if any(not all_checks()[name].is_ours for case in cases for name in case.expect):
        yield f"No prompt uses these fields of the cases, so only your checks see them: {listed}."
        return
    note = (
        f"No prompt uses these fields of the cases, so they are neither sent nor checked: {listed}."
    )
    if answer := next((name for name in unused if name in (*ANSWERS, "ideal", "label")), None):
        checks = "`label`" if answer == "label" else "`equals`, `contains` or `agrees_with`"
        note += f' To check replies against {answer}, set {checks} to "{{{{ {answer} }}}}".'
    yield note


def _looks_structured(file: PromptFile) -> bool:
    plain = not (file.source or file.template)
    return plain and (file.path.lower().endswith(DOCUMENTS) or bool(_FRONT_MATTER.match(file.text)))
