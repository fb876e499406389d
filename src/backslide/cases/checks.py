"""A case's own checks, those of its turns, and the one that a dataset's answer stands for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from backslide.cases import datasets
from backslide.cases.expect import Expect
from backslide.cases.fields import CaseFields
from backslide.cases.scope import Scope
from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core.cells import structure
from backslide.core.errors import UsageError
from backslide.core.files import Data, Steps
from backslide.core.jsontext import text_or_json
from backslide.core.names import field_name
from backslide.core.types import Case, Turn

_LONGEST_SHORT_ANSWER = 6


def with_checks(
    case: Case, fields: CaseFields, record: Mapping[str, Any], data: Data, at: Steps, scope: Scope
) -> Case:
    own = scope.under(fields.expect or {}, data, [*at, "expect"])
    values = {"id": case.id, "category": case.category, "query": case.query, **case.variables}
    where = case.where if case.line or not own.waiting else data.where(at)
    expect = own.filled(values, where)

    def over(inherited: Expect, settings: Mapping[str, Any], steps: Steps) -> Expect:
        inner = replace(own, expect=inherited, waiting=()).under(settings, data, steps)
        return inner.filled(values, where)

    if scope.strict and not scope.as_written:
        expect = over(expect, _check_of_the_answer(case, record, expect, own), at)
    turns = []
    opening = len(case.turns) - len(fields.turns)  # A `query` beside `turns` is the first turn.
    for place, turn in enumerate(case.turns):
        written = fields.turns[place - opening].expect if place >= opening else {}
        inherited = _of_a_turn(expect, is_last=place == len(case.turns) - 1)
        steps = [*at, "turns", place - opening, "expect"]
        turns.append(Turn(turn.query, over(inherited, written, steps)))
    asked = own.asked.union(field_name(name) for turn in fields.turns for name in turn.expect)
    return replace(case, expect=expect, turns=tuple(turns), asked=asked)


def _of_a_turn(expect: Expect, *, is_last: bool) -> Expect:
    """The case's checks for one turn. Those that ask for something apply only to the last."""
    checks, left_out = all_checks(), {"calls"}
    if not is_last:
        left_out |= {name for name in expect if name in checks and checks[name].of_the_answer}
        left_out |= {"refusal"} if getattr(expect.get("refusal"), "required", False) else set()
    return {name: setting for name, setting in expect.items() if name not in left_out}


def _check_of_the_answer(
    case: Case, record: Mapping[str, Any], expect: Expect, scope: Scope
) -> dict[str, Any]:
    """The check that a dataset's own answer stands for, where nothing else makes use of it."""
    given = {**case.variables, "outputs": record.get("outputs")}
    found = datasets.right_answer(given, as_json="json" in expect or "schema" in expect)
    if not found or found[0] in scope.variables or "answers" in scope.turned_off:
        return {}
    if any(all_checks()[name].of_the_answer or not all_checks()[name].is_ours for name in expect):
        return {}
    column, value = found
    value = structure(value.strip()) if isinstance(value, str) else value
    answers = [text_or_json(one) for one in as_list(value)]
    setting: Any
    if column == "ideal_calls":
        check, setting = "calls", {"include": value}
    elif any(isinstance(one, dict | list) for one in as_list(value)):
        check, setting = "equals", value
    elif answers and all(0 < len(str(one).split()) <= _LONGEST_SHORT_ANSWER for one in answers):
        check, setting = "answers", answers
    elif column == "ideal" and column not in map(field_name, record):
        return {}  # A conversation's long last message need not be meant as the right answer.
    else:
        raise UsageError(
            f'{case.where}: nothing would check the right answer under "{column}", as it is too '
            f'long for `answers`. Set `agrees_with`, `contains` or `equals` to "{{{{ {column} }}}}"'
            ", or leave it unchecked with `answers: false`."
        )
    note = f'{case.file}: read "{column}" as the right answer, and checked it by {check}.'
    scope.remarks.say(note)
    scope.remarks.used.add(column)
    return {check: setting}
