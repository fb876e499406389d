"""What a case inherits: its file's checks and variables, and through those the suite's."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError

from backslide.cases.references import SCHEME, referenced
from backslide.cases.untrusted import forbidden_in_a_log
from backslide.checks.registry import all_checks
from backslide.checks.settings import Text, as_list
from backslide.core import placeholders
from backslide.core.errors import UsageError, unknown
from backslide.core.files import DOCUMENTS, Data, read_data, read_text
from backslide.core.jsontext import as_text
from backslide.core.names import field_name
from backslide.core.validation import validating

Expect = Mapping[str, Any]
_TAKE_PATHS = ("schema", "pinned_blocks")
_WORDS_FOR_TRUTH = {"yes": True, "on": True, "true": True, "no": False, "off": False}
_FORBID = ("never_say", "not_matches", "must_not_claim", "secrets")
_READ_TEXT = ("contains", "equals", "matches", "must_claim", "schema", "calls")
"""For these checks, double braces that name no variable may be the text to look for."""


@dataclass(frozen=True, slots=True)
class Scope:
    """What the cases of one file inherit, and how they are to be read."""

    root: Path
    expect: Expect
    tool_results: Mapping[str, Any] = field(default_factory=dict)
    placed: Collection[str] = ()
    """The variables that the file's templates use, which are never taken for misspelt fields."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The variables that every case has, unless it gives its own."""
    strict: bool = True
    """False for a production log, whose fields set no checks and are never taken for typos."""
    in_a_log: bool = False
    """The file is not one of the suite's own, so the checks that it asks for are restricted."""
    unfilled: tuple[tuple[str, Data], ...] = ()
    """Each check whose setting has a placeholder for the case to fill, with that setting."""
    asked: frozenset[str] = frozenset()
    """The checks that were named, even if only to turn them off."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column that the suite names for a field."""
    needs_query: bool = True
    """False where a template writes the user's message from other variables."""
    for_application: bool = False
    """The model is an application, which is offered every variable."""
    judged: bool = False
    """The suite names a judge."""
    as_written: bool = False
    """Checks stay as they were typed and no file is opened. For reading an old commit's cases."""
    notes: dict[str, None] = field(default_factory=dict)
    """Collects what the user is told of how the cases were read."""
    used: set[str] = field(default_factory=set)
    """Collects the variables that were read as a field or by a check."""

    @property
    def variables(self) -> set[str]:
        """The names that a prompt or a check's setting takes."""
        filled = placeholders.names_in([setting.value for _, setting in self.unfilled])
        return {*self.placed, *filled}

    def say(self, note: str) -> None:
        self.notes[note] = None

    def under(self, own: Data) -> Scope:
        """With the checks of this `expect` laid over these."""
        if not own.value:
            return self
        if self.as_written:
            typed = {field_name(key): value for key, value in own.value.items()}
            return replace(self, expect={**self.expect, **typed})
        ready, unfilled = {}, list(self.unfilled)
        for written, raw in own.value.items():
            name = _check_at(written, own)
            adds_up = all_checks()[name].adds_up
            if self.in_a_log and (what := forbidden_in_a_log(name, raw)):
                advice = 'Set it in the suite file, or list this file under "cases" there.'
                raise own.error([written], f"{name}: a log cannot {what}. {advice}")
            if raw is False or not adds_up:
                unfilled = [one for one in unfilled if one[0] != name]
            if not any(placeholders.names_in(raw)):
                ready[written] = raw
                continue
            for part in as_list(raw) if adds_up else [raw]:
                is_item = adds_up and not placeholders.stands_alone(part)
                unfilled.append((name, own.at([written], [part] if is_item else part)))
        expect = merged(self.expect, own.at((), ready), self.root)
        asked = self.asked.union(map(field_name, own.value))
        return replace(self, expect=expect, unfilled=tuple(unfilled), asked=asked)

    def filled(self, values: Mapping[str, Any], where: str) -> Expect:
        """The checks of the case at `where`, which has these values."""
        expect = self.expect
        for check, setting in self.unfilled:
            try:
                own = Data(where, self._filled(check, setting, values, where), line=0)
                # Only the suite's own words name a file. A variable's value is text.
                expect = merged(expect, own, self.root, files=str(setting.value).startswith(SCHEME))
            except UsageError:
                if self.strict:
                    raise
        return expect

    def _filled(self, check: str, setting: Data, values: Mapping[str, Any], where: str) -> Expect:
        """The check with its setting for one case, or nothing if the case has no value for it."""
        names = sorted(placeholders.names_in(raw := setting.value))
        self.used.update(names)
        if name := next((name for name in names if name not in values), None):
            in_text = check in _READ_TEXT and not placeholders.stands_alone(raw)
            if check not in _FORBID and not in_text:
                raise UsageError(
                    f'{where}: {check} takes "{name}" ({setting.where()}), which this case does '
                    f"not have. It has: {', '.join(values)}."
                )
            self.say(
                f"{setting.where()}: in {check}, {{{{ {name} }}}} is taken as it stands for cases "
                "that have no such variable."
            )
            return {check: raw}
        if name := next((name for name in names if is_blank(values[name])), None):
            self.say(f'Cases with an empty "{name}" are not checked by {check}.')
            return {}
        try:
            raw = placeholders.fill(raw, values, pattern=check.endswith("matches"))
        except ValueError as error:
            raise UsageError(f"{where}: {check}: {error}") from None
        # A variable that is false is the answer "false", and turns no check off.
        return {check: as_text(raw) if isinstance(raw, bool) else raw}


def is_blank(value: Any) -> bool:
    return value is None or not str(value).strip()


def default_expect(root: Path) -> Expect:
    """The checks that are on unless a suite turns them off."""
    checks = all_checks().values()
    return {check.name: check.validate(True, root) for check in checks if check.default}


def merged(inherited: Expect, own: Data, root: Path, *, files: bool = True) -> Expect:
    """Validate the settings of this `expect`, and lay them over `inherited`."""
    expect = dict(inherited)
    for written, raw in own.value.items():
        name = _check_at(written, own)
        if raw is None:
            raise own.error([written], f"{name}: has no value; false turns a check off")
        with validating(own.at([written], raw)):
            try:
                raw = _from_file(name, raw, root) if files else raw
                setting = False if raw is False else _validated(name, raw, root)
            except UsageError as error:
                raise own.error([written], f"{name}: {error}") from None
        if setting is False:
            expect.pop(name, None)
        elif all_checks()[name].adds_up and name in expect:
            expect[name] = expect[name] + setting
        else:
            expect[name] = setting
    return expect


def _check_at(written: str, expect: Data) -> str:
    try:
        return _check_name(written)
    except ValueError as error:
        raise expect.error([written], str(error)) from None


def _from_file(name: str, raw: Any, root: Path) -> Any:
    """`file://` gives a check the file's data, its lines or its text."""
    if isinstance(raw, list) and all_checks()[name].adds_up:
        lists = (as_list(_from_file(name, i, root)) if referenced(i, root) else [i] for i in raw)
        return [item for listed in lists for item in listed]
    if (file := referenced(raw, root)) is None:
        return raw
    if name in _TAKE_PATHS:
        return file
    if file.lower().endswith(DOCUMENTS):
        return read_data(root / file, file).value
    text = read_text(root / file, file).strip()
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    return lines if all_checks()[name].adds_up else text


def _validated(name: str, raw: Any, root: Path) -> Any:
    check = all_checks()[name]
    try:
        return check.validate(raw, root)
    except ValidationError:
        # `language: no` is Norwegian, but `json: no` can only mean off.
        truth = _WORDS_FOR_TRUTH.get(raw.strip().lower()) if isinstance(raw, str) else None
        if truth is None:
            raise
        return truth and check.validate(True, root)


def _check_name(written: str) -> str:
    if field_name(written) not in all_checks():
        raise ValueError(unknown("check", written, all_checks()))
    return field_name(written)


CheckName = Annotated[Text, AfterValidator(_check_name)]
