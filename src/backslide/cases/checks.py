"""A case's own checks, those of its turns, and the one that a dataset's answer stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from backslide.cases.columns import exported
from backslide.cases.expect import Expect, Scope, is_blank
from backslide.cases.fields import CaseFields
from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core.cells import structure
from backslide.core.files import Data
from backslide.core.jsontext import first_of, text_or_json
from backslide.core.names import field_name
from backslide.core.types import Case, Turn

ANSWERS = ("answer", "truth", "ground_truth", "reference", "target", "gold", "completion")
"""Names that may mean the right answer, though other things go by them too."""
_RIGHT_ANSWER = re.compile(
    r"(expected|ideal)(calls|(output|answer|response|completion)s?)?"
    r"|(reference|correct|gold|outputs?)(answer|output)s?|groundtruths?"
)
"""Names that can only mean the right answer, without their underscores."""
_ANSWER_KEYS = (*ANSWERS, "output", "response", "content", "text")
_LONGEST_SHORT_ANSWER = 6


def with_checks(case: Case, fields: CaseFields, data: Data, scope: Scope) -> Case:
    scope = scope.under(data.at(["expect"], fields.expect))
    values = {"id": case.id, "category": case.category, "query": case.query, **case.variables}
    where = case.where if case.line or not scope.unfilled else data.where()
    expect = scope.filled(values, where)
    of_turns = [field_name(name) for turn in fields.turns for name in turn.expect]

    def over(inherited: Expect, settings: Data) -> Expect:
        return replace(scope, expect=inherited, unfilled=()).under(settings).filled(values, where)

    if scope.strict and not scope.as_written and case.variables:
        own = [*map(field_name, fields.expect or ()), *of_turns, *dict(scope.unfilled)]
        if check := _check_of_the_answer(case, data, expect, own, scope):
            expect = over(expect, data.at((), check))
    turns = []
    opening = len(case.turns) - len(fields.turns)  # A `query` beside `turns` is the first turn.
    for place, turn in enumerate(case.turns, -opening):
        written = fields.turns[place].expect if place >= 0 else {}
        inherited = _of_a_turn(expect, is_last=place == len(fields.turns) - 1)
        turns.append(
            Turn(turn.query, over(inherited, data.at(["turns", place, "expect"], written)))
        )
    return replace(case, expect=expect, turns=tuple(turns), asked=scope.asked.union(of_turns))


def _of_a_turn(expect: Expect, *, is_last: bool) -> Expect:
    """The case's checks for one turn. Those that ask for something apply only to the last."""
    checks, left_out = all_checks(), {"calls"}
    if not is_last:
        left_out |= {name for name in expect if name in checks and checks[name].of_the_answer}
        left_out |= {"refusal"} if getattr(expect.get("refusal"), "required", False) else set()
    return {name: setting for name, setting in expect.items() if name not in left_out}


def _check_of_the_answer(
    case: Case, data: Data, expect: Expect, own: list[str], scope: Scope
) -> Expect:
    """The check that a dataset's answer stands for. An answer that nothing reads is an error.

    `own` are the checks whose settings come from this case, which may be reading its answer.
    """
    if "answers" in scope.asked or any(not all_checks()[name].is_ours for name in expect):
        return {}
    given = {**case.variables, "outputs": data.value.get("outputs")}
    column, value = _right_answer(given, as_json="json" in expect or "schema" in expect)
    if column in scope.variables:
        return {}
    if column and not _ask_for_an_answer(expect) and (check := _check_for(column, value)):
        scope.say(
            f'{case.file}: read "{column}" as the right answer, and checked it by {min(check)}.'
        )
        scope.used.add(column)
        return check
    if column.startswith("ideal") and column not in map(field_name, data.value):
        column = ""  # A conversation's last message need not be meant as the right answer.
    unread = (name for name in ANSWERS if name not in scope.used and name not in scope.variables)
    column = column or next((name for name in unread if not is_blank(given.get(name))), "")
    can_run = case.query or case.messages or not scope.needs_query
    if column and can_run and not _ask_for_an_answer(own):
        raise data.error(
            (),
            f'nothing would check the replies against "{column}". If it is the right answer, set '
            f'`answers` (for up to six words), `agrees_with`, `contains` or `equals` to "{{{{ '
            f'{column} }}}}". To leave it unchecked, put `answers: false` under `expect`.',
        )
    return {}


def _ask_for_an_answer(names: Iterable[str]) -> bool:
    return any(name in all_checks() and all_checks()[name].of_the_answer for name in names)


def _check_for(column: str, value: Any) -> Expect:
    """The check that compares a reply with this answer, if that takes no judge."""
    value = structure(value.strip()) if isinstance(value, str) else value
    if column == "ideal_calls":
        return {"calls": {"include": value}}
    if any(isinstance(one, dict | list) for one in as_list(value)):
        return {"equals": value}
    answers = [text_or_json(one) for one in as_list(value)]
    are_short = all(0 < len(str(one).split()) <= _LONGEST_SHORT_ANSWER for one in answers)
    return {"answers": answers} if answers and are_short else {}


def _right_answer(record: Mapping[str, Any], *, as_json: bool) -> tuple[str, Any]:
    """The field that holds a record's right answer, at any depth, and that answer.

    Unless the reply is wanted `as_json`, `{"answer": "brass"}` stands for "brass".
    """
    for name, written in record.items():
        value, bare = exported(written), re.sub(r"[\W_]", "", name).lower()
        holder = value if isinstance(value, dict) and not as_json else {}
        is_wrapper = bare.endswith("outputs") or len(holder.keys() - {"role"}) == 1
        inner = first_of(holder, *_ANSWER_KEYS) if is_wrapper else None
        if inner is not None and (bare == "outputs" or _RIGHT_ANSWER.fullmatch(bare)):
            return name, inner
        if _RIGHT_ANSWER.fullmatch(bare) and not is_blank(value):
            return name, value
        if isinstance(value, dict) and (found := _right_answer(value, as_json=as_json))[0]:
            return name, found[1]
    return "", None
