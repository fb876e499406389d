"""Pass rates per mode from run to run, and what changed between runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from backslide.core.grades import Mode
from backslide.reports.html.prompts import Diff, prompt_diff
from backslide.reports.site.chart import Chart, Mark, Point, round_up
from backslide.reports.view import Cell
from backslide.reports.wording import model_words, when
from backslide.results.base import Tested
from backslide.results.comparison import PromptChange
from backslide.text.words import percent

SUITE = "Pass rates"
_FALLS = 3


@dataclass(frozen=True, slots=True)
class Passes:
    """What the charts keep of one run."""

    run: int
    date: str
    link: str
    complete: bool
    tested: Tested | None
    """Of a comparison, the variant."""
    cases_hash: str
    modes: Mapping[Mode, Cell]
    commit: str | None = None
    subject: str | None = None
    texts: Mapping[str, str] = field(default_factory=dict)
    """Its prompts, which runs of older releases did not keep."""


@dataclass(frozen=True, slots=True)
class Fall:
    """A complete run that passed less than the complete run before it."""

    before: Passes
    run: Passes
    modes: Sequence[Mode]
    changes: list[str]
    diffs: list[Diff]
    committed: Passes | None
    """The first later run of the same prompts on another commit."""


def latest_falls(runs: Sequence[Passes]) -> list[Fall]:
    """The newest first. Drift is of one comparison alone, so it is no series that could fall."""
    found = []
    for before, run in reversed(list(pairwise(run for run in runs if run.complete))):
        shared = (mode for mode in run.modes if mode in before.modes and mode is not Mode.DRIFT)
        if modes := [mode for mode in shared if _fell(before.modes[mode], run.modes[mode])]:
            how = changes([before, run])[run.run]
            diffs = _diffs(before, run)
            later = (one for one in runs if one.run > run.run and one.texts == run.texts)
            committed = next((one for one in later if one.commit not in (None, run.commit)), None)
            found.append(
                Fall(before, run, modes, [*how.values()], diffs, committed if diffs else None)
            )
        if len(found) == _FALLS:
            break
    return found


def _fell(old: Cell, new: Cell) -> bool:
    """More cases fail, and a greater share of them: to run only the failing case is no fall."""
    more = new.checked - new.passed > old.checked - old.passed
    return more and new.passed * old.checked < old.passed * new.checked


def _diffs(before: Passes, run: Passes) -> list[Diff]:
    if not (before.texts and run.texts):
        return []
    both = (
        PromptChange(name, before.texts.get(name, ""), run.texts.get(name, ""))
        for name in {**before.texts, **run.texts}
    )
    return [prompt_diff(change) for change in both if change.before != change.after]


def changes(runs: Sequence[Passes]) -> dict[int, dict[str, str]]:
    """For each run, what differs from the run before it: in words, by the letter that marks it."""
    found: dict[int, dict[str, str]] = {run.run: {} for run in runs}
    answered: Tested | None = None
    for before, run in zip([None, *runs], runs, strict=False):
        if before and (old := before.tested) and (new := run.tested):
            found[run.run] = how = _differences(old, new, answered)
            if before.cases_hash != run.cases_hash:
                how["C"] = "cases changed"
            # A version's hash also moves with its case files, so it is the last thing asked.
            if not how and old.hash != new.hash:
                how["S"] = "tools or other settings changed"
        answered = run.tested if run.tested and run.tested.answered else answered
    return found


def _differences(old: Tested, new: Tested, answered: Tested | None) -> dict[str, str]:
    """`answered` is the last version that got replies: an outage is no change of model."""
    found = {}
    if old.model != new.model:
        found["M"] = f"model changed: {old.model} → {new.model}"
    elif answered and answered.model == new.model and _names(new) - _names(answered):
        found["M"] = f"model changed: {model_words(answered)} → {model_words(new)}"
    paths = sorted({*old.prompts, *new.prompts})
    if edited := [path for path in paths if old.prompts.get(path) != new.prompts.get(path)]:
        found["P"] = f"prompt changed: {', '.join(edited)}"
    if old.params != new.params:
        found["S"] = "parameters changed"
    elif old.endpoint != new.endpoint:
        found["S"] = "endpoint changed"
    return found


def _names(tested: Tested) -> set[str]:
    return {answer.model for answer in tested.answered}


def pass_charts(runs: Sequence[Passes]) -> list[Chart]:
    """A chart for each mode, on one scale. Runs are evenly spaced, since they come in bursts."""
    changed = changes(runs)
    marks = [
        Mark(at, "".join(found), f"Run {run.run}: {'; '.join(found.values())}")
        for at, run in enumerate(runs)
        if (found := changed[run.run])
    ]
    points = {mode: _points(runs, mode) for mode in Mode}
    lowest = min((point.value for some in points.values() for point in some), default=1)
    return [
        Chart(
            title=mode,
            latest=_share(runs[int(some[-1].at)], mode),
            lines=[[point for point in some if point.style != "incomplete"]],
            loose=[point for point in some if point.style == "incomplete"],
            marks=marks,
            span=(0, len(runs) - 1),
            ends=(runs[0].date[:10], runs[-1].date[:10]),
            scale=(1 - round_up(max(0.1, 1 - lowest)), 1),
            tick=percent,
        )
        for mode, some in points.items()
        if some
    ]


def _share(run: Passes, mode: Mode) -> str:
    cell = run.modes[mode]
    share = f"{cell.passed:,}/{cell.checked:,}"
    return share if run.complete else f"{share} (incomplete)"


def _points(runs: Sequence[Passes], mode: Mode) -> list[Point]:
    points = []
    for at, run in enumerate(runs):
        if (cell := run.modes.get(mode)) and cell.checked:
            words = f"Run {run.run}, {when(run.date)}: {cell.passed:,} of {cell.checked:,} passed"
            words += "" if run.complete else ", in an incomplete run"
            style = cell.word.lower() if run.complete else "incomplete"
            points.append(Point(at, cell.passed / cell.checked, words, style=style, link=run.link))
    return points
