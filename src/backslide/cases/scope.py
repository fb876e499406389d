"""What the cases of one file inherit, and what is learnt while they are read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from backslide.cases.expect import Expect, check_at, merged
from backslide.cases.references import SCHEME
from backslide.cases.untrusted import forbidden_in_a_log
from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core import placeholders
from backslide.core.errors import UsageError
from backslide.core.files import Data, Steps
from backslide.core.jsontext import as_text
from backslide.core.names import field_name

_FORBID = ("never_say", "not_matches", "must_not_claim", "secrets")
_READ_TEXT = ("contains", "equals", "matches", "must_claim", "schema", "calls")
"""With these, double braces that name no variable can be the very text that is looked for."""


@dataclass(frozen=True, slots=True)
class _Unfilled:
    """A setting that each case fills in."""

    check: str
    raw: Any
    data: Data
    steps: Steps


@dataclass(slots=True)
class Remarks:
    """What is to be said of how the cases were read, and the variables that were put to use."""

    notes: dict[str, None] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    def say(self, note: str) -> None:
        self.notes[note] = None


@dataclass(frozen=True, slots=True)
class Scope:
    root: Path
    expect: Expect
    tool_results: Mapping[str, Any] | None = None
    placed: Collection[str] = ()
    """The variables that the file's templates use, which are never taken for slips."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The variables that every case has, unless it gives its own."""
    strict: bool = True
    """False for a production log. It is data: its other fields are not ours to judge or obey."""
    in_a_log: bool = False
    """The file is not one of the suite's own, so the checks that it asks for are restricted."""
    waiting: tuple[_Unfilled, ...] = ()
    turned_off: frozenset[str] = frozenset()
    asked: frozenset[str] = frozenset()
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column that the suite names for a field."""
    needs_query: bool = True
    """False where a template writes the user's message from other variables."""
    judged: bool = False
    """The suite names a judge."""
    as_written: bool = False
    """Checks stay as they were typed and no file is opened: for a look at another commit."""
    remarks: Remarks = field(default_factory=Remarks)

    @property
    def variables(self) -> set[str]:
        """The names that a prompt or a check's setting takes."""
        filled = (name for one in self.waiting for name in placeholders.names_in(one.raw))
        return {*self.placed, *filled}

    def under(self, own: Mapping[str, Any], data: Data, at: Steps) -> Scope:
        """With the settings `own`, which stand at `at` in `data`, laid over these."""
        if not own:
            return self
        if self.as_written:
            typed = {field_name(key): value for key, value in own.items()}
            return replace(self, expect={**self.expect, **typed})
        ready, waiting, checks = {}, list(self.waiting), all_checks()
        for written, raw in own.items():
            name = check_at(written, data, at)
            if self.in_a_log and (what := forbidden_in_a_log(name, raw)):
                advice = 'Set it in the suite file, or list this file under "cases" there.'
                raise data.error([*at, written], f"{name}: a log cannot {what}. {advice}")
            if raw is False or not checks[name].adds_up:
                waiting = [one for one in waiting if one.check != name]
            if not any(placeholders.names_in(raw)):
                ready[written] = raw
                continue
            for part in as_list(raw) if checks[name].adds_up else [raw]:
                is_item = checks[name].adds_up and not placeholders.stands_alone(part)
                waiting.append(_Unfilled(name, [part] if is_item else part, data, [*at, written]))
        expect = merged(self.expect, ready, data, at, self.root)
        off = self.turned_off | {field_name(name) for name, raw in own.items() if raw is False}
        asked = self.asked.union(map(field_name, own))
        return replace(self, expect=expect, waiting=tuple(waiting), turned_off=off, asked=asked)

    def filled(self, values: Mapping[str, Any], where: str) -> Expect:
        """The checks of the case at `where`, which has these values."""
        expect = self.expect
        for one in self.waiting:
            try:
                own = self._filled(one, values, where)
                # Only the suite's own words name a file. A variable's value is text.
                files = str(one.raw).startswith(SCHEME)
                expect = merged(expect, own, Data(where, own, line=0), (), self.root, files=files)
            except UsageError:
                if self.strict:
                    raise
        return expect

    def _filled(self, one: _Unfilled, values: Mapping[str, Any], where: str) -> dict[str, Any]:
        """The check with its setting for one case, or nothing if the case has no value for it."""
        names, check = sorted(placeholders.names_in(one.raw)), one.check
        self.remarks.used.update(names)
        if name := next((name for name in names if name not in values), None):
            in_text = check in _READ_TEXT and not placeholders.stands_alone(one.raw)
            if check not in _FORBID and not in_text:
                raise UsageError(
                    f'{where}: {check} takes "{name}" ({one.data.where(one.steps)}), which this '
                    f"case does not have. It has: {', '.join(values)}."
                )
            self.remarks.say(
                f"{one.data.where(one.steps)}: in {check}, {{{{ {name} }}}} is taken as it "
                "stands for cases that have no such variable."
            )
            return {check: one.raw}
        if name := next((n for n in names if values[n] is None or not str(values[n]).strip()), ""):
            self.remarks.say(f'Cases with an empty "{name}" are not checked by {check}.')
            return {}
        try:
            raw = placeholders.fill(one.raw, values, pattern=check.endswith("matches"))
        except ValueError as error:
            raise UsageError(f"{where}: {check}: {error}") from None
        # A variable that is false is the answer "false", and turns no check off.
        return {check: as_text(raw) if isinstance(raw, bool) else raw}
