"""The flags that commands share."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from backslide.core.providers import FORMS
from backslide.suite.baseline import Sides, sides_of
from backslide.suite.load import Suite, load_suite
from backslide.suite.selection import select
from backslide.suite.settings import Overrides

SUITE = Group.create_ordered("Suite")


def _typed(flags: object) -> tuple[str, ...]:
    """The words that set these flags."""
    words: list[str] = []
    for name, given in vars(flags).items():
        for value in given if isinstance(given, tuple) else filter(None, [given]):
            words += [f"--{name.replace('_', '-')}", str(value)]
    return tuple(words)


@Parameter(name="*", group=SUITE)
@dataclass(frozen=True, kw_only=True)
class CaseFlags:
    suite: Path | None = None
    """The suite file. Default: backslide.yaml in this folder or above."""
    base_url: str | None = None
    """The model's endpoint."""
    cases: tuple[Path, ...] = ()
    """A case file, folder or glob. Repeat it for several."""
    id: Annotated[tuple[str, ...], Parameter(alias="--case")] = ()
    """Only these cases. Takes commas and wildcards."""
    category: tuple[str, ...] = ()
    """Only these categories."""
    mode: tuple[str, ...] = ()
    """Only these failure modes."""
    concurrency: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None
    """Calls in flight at once."""

    @property
    def overrides(self) -> Overrides:
        return Overrides(
            base_url=self.base_url,
            cases=self.cases,
            concurrency=self.concurrency,
            arguments=_typed(self),
        )

    def load(self) -> Suite:
        return self.select(load_suite(self.suite, self.overrides))

    def select(self, suite: Suite) -> Suite:
        return select(suite, self.id, self.category, self.mode)


@Parameter(name="*", group=SUITE)
@dataclass(frozen=True, kw_only=True)
class SuiteFlags(CaseFlags):
    prompt: tuple[Path, ...] = ()
    """The system prompt's file. Repeat it to join several."""
    model: Annotated[str | None, Parameter(help=f"One of {FORMS}.")] = None
    swap: tuple[str, ...] = ()
    """OLD=NEW. On the new side, send the application's calls for the model OLD to NEW."""

    @property
    def overrides(self) -> Overrides:
        return replace(super().overrides, prompt=self.prompt, model=self.model, swap=self.swap)


@Parameter(name="*", group=Group.create_ordered("Baseline"))
@dataclass(frozen=True, kw_only=True)
class BaselineFlags:
    base: str | None = None
    """The git ref to compare with. Default: the merge base with the default branch."""
    baseline: tuple[Path, ...] = ()
    """Compare with this prompt, or with this file of recorded outputs. Repeat it for several."""
    baseline_model: str | None = None
    """Compare with this model."""

    def sides(self, suite: Suite) -> Sides:
        sides = sides_of(suite, self.base, self.baseline, self.baseline_model)
        return replace(sides, arguments=(*suite.overrides.arguments, *_typed(self)))


@Parameter(name="*", group=Group.create_ordered("Calls"))
@dataclass(frozen=True, kw_only=True)
class CallFlags:
    dry_run: bool = False
    """Say how many calls would be made and what they would cost, and make none."""
    max_calls: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None
    """Make at most this many calls. A run that needs more is incomplete."""
    max_cost: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None
    """Spend at most this many dollars, the judge's calls included."""
    fresh: bool = False
    """Reuse no reply from earlier runs."""


WHOLE_SUITE, GIT_BASELINE, ANY_CALLS = SuiteFlags(), BaselineFlags(), CallFlags()
