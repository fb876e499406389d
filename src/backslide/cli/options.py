"""The flags that commands share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter
from cyclopts.types import NonNegativeFloat, NonNegativeInt, PositiveInt

from backslide.cases.files import find_case_files, relative_name
from backslide.core.providers import FORMS
from backslide.engine.engine import Engine
from backslide.engine.workers import Workers
from backslide.suite.baseline import Sides, sides_of
from backslide.suite.load import Suite, load_suite
from backslide.suite.recorded import with_recorded
from backslide.suite.selection import select
from backslide.suite.settings import Overrides

SUITE = Group.create_ordered("Suite")
SuiteFile = Annotated[
    Path | None, Parameter(help="The suite file. Default: backslide.yaml in this folder or above.")
]


def recorded(suite: Suite, paths: Sequence[Path]) -> Suite:
    """The suite with the recorded exchanges of these files as its cases."""
    names = [relative_name(path, suite.root) for path in paths]
    return with_recorded(suite, find_case_files(suite.root, names))


def _typed(flags: object) -> tuple[str, ...]:
    """The words that set these flags."""
    words: list[str] = []
    for name, given in vars(flags).items():
        for value in given if isinstance(given, tuple) else filter(None, [given]):
            words += [f"--{name.replace('_', '-')}", str(value)]
    return tuple(words)


@Parameter(name="*", group=SUITE)
@dataclass(frozen=True, kw_only=True)
class ChoiceFlags:
    suite: SuiteFile = None
    id: Annotated[tuple[str, ...], Parameter(alias="--case")] = ()
    """Only these cases. Takes commas and wildcards."""
    category: tuple[str, ...] = ()
    """Only these categories."""
    mode: tuple[str, ...] = ()
    """Only these failure modes."""

    def select(self, suite: Suite) -> Suite:
        return select(suite, self.id, self.category, self.mode)


@Parameter(name="*", group=SUITE)
@dataclass(frozen=True, kw_only=True)
class CaseFlags(ChoiceFlags):
    base_url: str | None = None
    """The model's endpoint."""
    cases: tuple[Path, ...] = ()
    """A case file, folder or glob. Repeat it for several."""
    concurrency: PositiveInt | None = None
    """Calls in flight at once."""

    @property
    def overrides(self) -> Overrides:
        known = {field.name for field in fields(Overrides)}
        given = {name: value for name, value in vars(self).items() if name in known}
        return Overrides(**given, arguments=_typed(self))

    def load(self) -> Suite:
        return self.select(load_suite(self.suite, self.overrides))


@Parameter(name="*", group=SUITE)
@dataclass(frozen=True, kw_only=True)
class SuiteFlags(CaseFlags):
    prompt: tuple[Path, ...] = ()
    """The system prompt's file. Repeat it to join several."""
    model: Annotated[str | None, Parameter(help=f"One of {FORMS}.")] = None
    swap: tuple[str, ...] = ()
    """OLD=NEW. On the new side, send the application's calls for the model OLD to NEW."""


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
    max_calls: NonNegativeInt | None = None
    """Make at most this many calls. A run that needs more is incomplete."""
    max_cost: NonNegativeFloat | None = None
    """Spend at most this many dollars, the judge's calls included."""
    fresh: bool = False
    """Reuse no reply from earlier runs."""

    def engine(self, suite: Suite) -> Engine:
        return Engine(suite, fresh=self.fresh, max_calls=self.max_calls, max_cost=self.max_cost)


@Parameter(name="*", group=Group.create_ordered("Workers (extra `cluster`)"))
@dataclass(frozen=True, kw_only=True)
class ClusterFlags:
    workers: PositiveInt | None = None
    """Run on this many Dask workers, started on this machine."""
    cluster: str | None = None
    """Run on the Dask scheduler at this address. Its workers must see the same files."""

    def chosen(self) -> Workers | None:
        return Workers(self.workers, self.cluster) if self.workers or self.cluster else None


NO_CHOICE, ALL_CASES, WHOLE_SUITE = ChoiceFlags(), CaseFlags(), SuiteFlags()
GIT_BASELINE, ANY_CALLS, ONE_PROCESS = BaselineFlags(), CallFlags(), ClusterFlags()
