"""What a test and `defaultTest` have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from backslide.checks.settings import as_list
from backslide.core.errors import UsageError
from backslide.promptfoo.files import Files, not_read, slips, where
from backslide.promptfoo.kinds import KINDS, NOT_SUPPORTED

_CHECKING = ("assert", "threshold", "options")
_HOLD_ANYTHING = ("assert", "vars", "metadata", "providerOutput")


def slips_in(test: Mapping[str, Any]) -> Iterator[str]:
    """Its keys that lose a check: a misspelt one, or any other that holds assertions."""
    misplaced = [key for key in test if key not in _HOLD_ANYTHING and are_assertions(test[key])]
    for key in misplaced:
        yield not_read(key, "assert", test)
    if not misplaced:
        yield from slips(test, _CHECKING, cutoff=0.75)


def are_assertions(value: Any) -> bool:
    kinds = (str(one.get("type")) for one in as_list(value) if isinstance(one, dict))
    return any(kind.removeprefix("not-") in (*KINDS, *NOT_SUPPORTED) for kind in kinds)


def defaults_of(config: Mapping[str, Any], files: Files) -> Mapping[str, Any]:
    written = config.get("defaultTest") or {}
    written = files.data(written) if isinstance(written, str) else written
    if slip := next(slips_in(written), None):
        raise UsageError(slip)
    return {**written, "vars": variables_of(written, files)}


def variables_of(test: Mapping[str, Any], files: Files) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for one in as_list(test.get("vars") or {}):
        for part in map(files.data, files.matching(one)) if isinstance(one, str) else [one]:
            if not isinstance(part, dict):
                raise UsageError(
                    f"{where(one, test)}: vars should be a mapping of names and values"
                )
            found |= part
    return found
