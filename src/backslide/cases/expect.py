"""`expect`: each case inherits its file's checks, and each file the suite's."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError

from backslide.cases.references import referenced
from backslide.checks.registry import all_checks
from backslide.checks.settings import Text, as_list
from backslide.core.errors import UsageError, unknown
from backslide.core.files import DOCUMENTS, Data, Steps, read_data, read_text
from backslide.core.names import field_name
from backslide.core.validation import explained

Expect = Mapping[str, Any]
_TAKE_PATHS = ("schema", "pinned_blocks")
_WORDS_FOR_TRUTH = {"yes": True, "on": True, "true": True, "no": False, "off": False}


def default_expect(root: Path) -> Expect:
    """The checks that are on unless a suite turns them off."""
    checks = all_checks().values()
    return {check.name: check.validate(True, root) for check in checks if check.default}


def merged(
    inherited: Expect,
    own: Mapping[str, Any],
    data: Data,
    at: Steps,
    root: Path,
    *,
    files: bool = True,
) -> Expect:
    """Validate the settings `own`, which stand at `at` in `data`, and lay them over `inherited`."""
    checks, expect = all_checks(), dict(inherited)
    for written, raw in own.items():
        name = check_at(written, data, at)
        if raw is None:
            raise data.error([*at, written], f"{name}: has no value; false turns a check off")
        try:
            raw = _from_file(name, raw, root) if files else raw
            setting = False if raw is False else _validated(name, raw, root)
        except UsageError as error:
            raise data.error([*at, written], f"{name}: {error}") from None
        except ValidationError as errors:
            raise explained(errors, data, [*at, written]) from None
        if setting is False:
            expect.pop(name, None)
        elif checks[name].adds_up and name in expect:
            expect[name] = expect[name] + setting
        else:
            expect[name] = setting
    return expect


def check_at(written: str, data: Data, at: Steps) -> str:
    """The name of the check that this key of an `expect` means."""
    if field_name(written) not in all_checks():
        raise data.error([*at, written], unknown("check", written, all_checks()))
    return field_name(written)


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
