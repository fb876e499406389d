"""A case's setting for drift, with what a comparison has learnt about the case."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from backslide.core.types import Case
from backslide.engine.outcome import Outcome
from backslide.suite.load import Suite
from backslide.suite.sections.drift import Sensitivity

DRIFT = "drift"
HABIT = "habit"
"""The cause of a finding that names a habit."""


class Focus(Sensitivity):
    blind: frozenset[str] = frozenset()
    """The paths at which the baseline says something else every time, which are not read."""
    leeway: tuple[tuple[str, float], ...] = ()
    """How far the number at each of these paths may move."""
    only: frozenset[tuple[str, ...]] | None = None
    """The subjects of the only findings that count, which are all that the models look for."""
    scored: bool = False
    """Whether the similarity is wanted for its own sake, which is slow for long replies."""


def ignored_in(suite: Suite, case: Case) -> set[str]:
    """The endings of the fields that drift leaves alone."""
    return suite.settings.drift.endings | set(case.expect[DRIFT].endings)


def focused(reference: Outcome, **learnt: Any) -> Outcome:
    """A probe's reference, with these fields of `Focus` set."""
    focus = Focus.model_construct(**dict(reference.case.expect[DRIFT]) | learnt)
    expect = {**reference.case.expect, DRIFT: focus}
    return replace(reference, case=replace(reference.case, expect=expect))
