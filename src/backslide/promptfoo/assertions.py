"""A test's assertions, read before any call, and sorted into our checks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from backslide.checks.settings import as_list
from backslide.core.errors import nearest
from backslide.programs.workers import Code
from backslide.promptfoo.checks import KINDS, NOT_SUPPORTED
from backslide.promptfoo.config import Config
from backslide.promptfoo.files import Keys, is_file, unsupported
from backslide.promptfoo.models import ListedProvider
from backslide.promptfoo.scripts import code_file
from backslide.promptfoo.tests import Test

FACTUALITY = {"subset": 1, "superset": 1, "agree": 1, "disagree": 0, "differButFactual": 1}
"""The usual score of each of the judge's answers, from A to E."""
_FORMS = ("NFC", "NFD", "NFKC", "NFKD")


@dataclass(frozen=True, slots=True)
class Assertion:
    kind: str
    negated: bool
    value: Any
    threshold: float | None
    weight: float
    code: Code | None
    """A file that is the assertion, or that gives its value."""
    transform: Code | None
    context_transform: Code | None
    config: Mapping[str, Any]
    unicode_form: Any
    judge: ListedProvider | None = field(repr=False)
    rubric_prompt: Any
    factuality: Mapping[str, float]
    inner: tuple[Assertion, ...]


@dataclass(frozen=True, slots=True)
class Assertions:
    """The setting of one of our checks: some of a test's assertions, or with a threshold all."""

    assertions: tuple[Assertion, ...]
    threshold: float | None
    transform: Code | None
    test: Mapping[str, Any] = field(repr=False)
    config: Config = field(repr=False)


def checks_of(test: Test, config: Config) -> dict[str, Assertions]:
    options, threshold = test.options_in(config), test.written.get("threshold")
    written = options.typed("transform", str) or options.typed("postprocess", str)
    transform = config.scripts.transform(written)
    groups: dict[str, list[Assertion]] = {}
    for one in _read(test.assertions, test, config, {}):
        check = KINDS[one.kind] if threshold is None else "promptfoo.score"
        groups.setdefault(check, []).append(one)
    if transform and not groups:  # It can still fail.
        groups["promptfoo.text"] = []
    return {
        name: Assertions(tuple(own), threshold, transform, test.written, config)
        for name, own in groups.items()
    }


def _read(listed: Any, test: Test, config: Config, shared: Any) -> Iterator[Assertion]:
    """`shared` is the `config` of the set that holds these assertions."""
    for one in map(config.files.value, as_list(listed)):
        if isinstance(one, list):
            yield from _read(one, test, config, shared)
        elif isinstance(one, dict) and isinstance(one.get("type"), str):
            yield _assertion(Keys(one), test, config, shared)
        else:
            raise test.place.error((), "an assertion needs a type")


def _assertion(one: Keys, test: Test, config: Config, shared: Any) -> Assertion:
    files, scripts, options = config.files, config.scripts, test.options_in(config)
    kind, value, code = one["type"].removeprefix("not-"), one.get("value"), None
    if kind not in KINDS:
        likely = None if kind in NOT_SUPPORTED else nearest(kind, KINDS, 0.8)
        what = f'the assertion "{one["type"]}"' + (f' (did you mean "{likely}"?)' if likely else "")
        raise unsupported(what, one["type"])
    if isinstance(value, str) and value.startswith("package:"):
        raise unsupported("a value from a package", value)
    if is_file(value) and (code := code_file(value, "get_assert")):
        scripts.require(code, value)
    elif kind in ("javascript", "python"):
        value = _loaded(one.typed("value", str), config)
        scripts.require(Code("python" if kind == "python" else "javascript"), "")
    elif isinstance(value, list):
        value = [_loaded(item, config) for item in value]
    else:
        value = _loaded(value, config)
    own = {**shared, **one.part("config")}
    inner = tuple(_read(one.get("assert") or [], test, config, own)) if kind == "assert-set" else ()
    if kind == "assert-set" and not inner:
        raise one.error('an assert-set needs a list under "assert"')
    if (form := one.typed("normalizeUnicode", bool, str)) not in (None, False, True, *_FORMS):
        raise one.error(f"should be true, or one of {', '.join(_FORMS)}", "normalizeUnicode")
    judge = one.typed("provider", str, dict) or options.typed("provider", str, dict)
    rubric_prompt = one.typed("rubricPrompt", str, list) or options.typed("rubricPrompt", str, list)
    if is_file(rubric_prompt) and code_file(rubric_prompt):
        raise unsupported("a `rubricPrompt` that is code", rubric_prompt)
    scores, weight = options.part("factuality"), one.typed("weight", float)
    assertion = Assertion(
        kind,
        negated=kind != one["type"],
        value=value,
        threshold=one.typed("threshold", float),
        weight=1 if weight is None else weight,
        code=code,
        transform=scripts.transform(one.typed("transform", str)),
        context_transform=scripts.transform(one.typed("contextTransform", str)),
        config=own,
        unicode_form="NFC" if form is True else form,
        judge=config.judge(judge) if KINDS[kind] == "promptfoo.judge" else None,
        rubric_prompt=files.value(rubric_prompt),
        factuality={k: s for k in FACTUALITY if (s := scores.typed(k, float)) is not None},
        inner=inner,
    )
    one.ignore("metric")
    for keys in (one, scores):
        keys.refuse_unread()
    return assertion


def _loaded(written: Any, config: Config) -> Any:
    value = config.files.value(written)
    return value.strip() if is_file(written) and isinstance(value, str) else value
