"""A test's assertions, read before any call, and sorted into our checks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from backslide.checks.settings import as_list
from backslide.core.errors import UsageError, nearest
from backslide.core.files import DOCUMENTS
from backslide.programs.workers import Code
from backslide.promptfoo.config import Config
from backslide.promptfoo.files import is_file, refuse_slips, unsupported, where
from backslide.promptfoo.kinds import KINDS, NOT_SUPPORTED
from backslide.promptfoo.models import Provider
from backslide.promptfoo.scripts import code_file, transform_code
from backslide.promptfoo.tests import Test


@dataclass(frozen=True, slots=True)
class Assertion:
    kind: str
    negated: bool = False
    value: Any = field(default=None)
    threshold: float | None = None
    weight: float = 1
    code: Code | None = None
    """A file that is the assertion, or that gives its value."""
    transform: Code | None = None
    context_transform: Code | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    judge: Provider | None = field(default=None, repr=False)
    rubric_prompt: Any = None
    inner: tuple[Assertion, ...] = ()


@dataclass(frozen=True, slots=True)
class Graded:
    """The setting of one of our checks: some of a test's assertions, or with a threshold all."""

    assertions: tuple[Assertion, ...]
    threshold: float | None
    transform: Code | None
    test: Mapping[str, Any] = field(repr=False)
    config: Config = field(repr=False)


def checks_of(test: Test, config: Config) -> dict[str, Graded]:
    assertions = tuple(_read(test.assertions, test, config))
    written = test.options.get("transform") or test.options.get("postprocess")
    transform = _transform(written, config)
    groups: dict[str, list[Assertion]] = {}
    for one in assertions:
        check = KINDS[one.kind] if test.threshold is None else "promptfoo.score"
        groups.setdefault(check, []).append(one)
    if transform and not assertions:  # It can still fail.
        groups["promptfoo.text"] = []
    threshold = _number(test.threshold, "threshold", test.written)
    return {
        name: Graded(tuple(own), threshold, transform, test.written, config)
        for name, own in groups.items()
    }


def _read(listed: Sequence[Any], test: Test, config: Config) -> Iterator[Assertion]:
    for one in listed:
        if isinstance(one, list) or (is_file(one) and one.lower().endswith(DOCUMENTS)):
            inner = one if isinstance(one, list) else as_list(config.files.data(one))
            yield from _read(inner, test, config)
        elif isinstance(one, dict) and isinstance(one.get("type"), str):
            yield _assertion(one, test, config)
        else:
            raise UsageError(f"{where(one, test.written)}: an assertion needs a type")


def _assertion(one: Mapping[str, Any], test: Test, config: Config) -> Assertion:
    refuse_slips(one, ("value", "threshold", "transform", "assert"), cutoff=0.8)
    kind, value, code = one["type"].removeprefix("not-"), one.get("value"), None
    if kind not in KINDS:
        likely = None if kind in NOT_SUPPORTED else nearest(kind, KINDS, 0.8)
        what = f'the assertion "{one["type"]}"' + (f' (did you mean "{likely}"?)' if likely else "")
        raise unsupported(what, one["type"], one, test.written)
    if is_file(value) and (code := code_file(value, "get_assert")):
        config.scripts.require(code, config.files, value)
    elif is_file(value):
        is_data = value.lower().endswith(DOCUMENTS)
        value = config.files.data(value) if is_data else config.files.text(value).strip()
    if kind in ("javascript", "python") and not code:
        config.scripts.require(
            Code("python" if kind == "python" else "javascript"), config.files, ""
        )
    inner = tuple(_read(one.get("assert") or [], test, config))
    if kind == "assert-set" and not inner:
        raise UsageError(f'{where(one, test.written)}: an assert-set needs a list under "assert"')
    judge = one.get("provider") or test.options.get("provider")
    rubric_prompt = one.get("rubricPrompt") or test.options.get("rubricPrompt")
    if is_file(rubric_prompt):
        read = config.files.data if rubric_prompt.lower().endswith(DOCUMENTS) else config.files.text
        rubric_prompt = read(rubric_prompt)
    return Assertion(
        kind,
        negated=kind != one["type"],
        value=value,
        threshold=_number(one.get("threshold"), "threshold", one),
        weight=_number(one.get("weight", 1), "weight", one) or 0,
        code=code,
        transform=_transform(one.get("transform"), config),
        context_transform=_transform(one.get("contextTransform"), config),
        config=one.get("config") or {},
        judge=config.judge(judge) if KINDS[kind] == "promptfoo.judge" else None,
        rubric_prompt=rubric_prompt,
        inner=inner,
    )


def _transform(written: Any, config: Config) -> Code | None:
    if not written:
        return None
    config.scripts.require(code := transform_code(written), config.files, written)
    return code


def _number(value: Any, name: str, holder: Any) -> float | None:
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise UsageError(f"{where(holder)}: {name} should be a number") from None
