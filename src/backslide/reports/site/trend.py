"""From run to run: what is broken now and since when, and the charts of pass rates."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import pairwise

from backslide.core.grades import Mode
from backslide.reports.html.prompts import Diff, prompt_diffs
from backslide.reports.site.chart import Chart, Mark, Point, round_up
from backslide.reports.view.base import Cell
from backslide.reports.wording import model_words, models_of, stamp_words
from backslide.results.base import Result, Tested
from backslide.results.comparison import PromptChange
from backslide.text.words import percent

_FLAKY = 2
"""A case that has recovered this often is not taken for part of another break."""


@dataclass(frozen=True, slots=True)
class Run:
    """What the site keeps of a stored run. `result` has only what all results share."""

    id: int
    result: Result
    link: str = ""
    why: str = ""
    total: int = 0
    modes: Mapping[Mode, Cell] = field(default_factory=dict)
    failing: Mapping[tuple[str, Mode], str] = field(default_factory=dict)
    """The name of each case that is broken, by its id and the mode."""
    unchecked: Set[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Fall:
    """Cases that have failed in every whole run since `run`."""

    run: Run
    cases: Mapping[str, str]
    """Their names, by id."""
    modes: Sequence[Mode]
    flaky: bool
    before: Run | None
    """The last complete run in which they did not fail."""
    origin: Run
    """The run whose commit brought the fall."""
    diffs: list[Diff]


def whole_runs(runs: Sequence[Run]) -> list[Run]:
    """Those of the whole suite. A run that does not say is partial if it dips in its cases."""
    whole: list[Run] = []
    for at, run in enumerate(runs):
        usual, later = whole[-1].total if whole else 0, runs[at + 1 :]
        dips = run.total < usual and (not later or any(one.total >= usual for one in later))
        if not (dips if run.result.partial is None else run.result.partial):
            whole.append(run)
    return whole


def open_falls(whole: Sequence[Run], every: Sequence[Run]) -> list[Fall]:
    """What is still broken after the latest whole run, the largest fall first."""
    since: dict[tuple[str, Mode], int] = {}
    recoveries: Counter[tuple[str, Mode]] = Counter()
    for at, run in enumerate(whole):
        for key in [key for key in since if key not in run.failing and key[0] not in run.unchecked]:
            del since[key]
            recoveries[key] += 1
        since = dict.fromkeys(run.failing, at) | since
    groups = defaultdict(list)
    for key, at in since.items():
        groups[at, recoveries[key] >= _FLAKY].append(key)
    falls = []
    for (at, flaky), keys in groups.items():
        run = whole[at]
        before = next((one for one in reversed(whole[:at]) if not one.result.problems), None)
        cases = {key[0]: run.failing[key] for key in keys}
        modes = list(dict.fromkeys(mode for _, mode in keys))
        diffs = _diffs(before.result.texts, run.result.texts) if before else []
        first = _first_commit(before, run, every) if before and diffs else run
        falls.append(Fall(run, cases, modes, flaky, before, first, diffs))
    return sorted(falls, key=lambda fall: (-len(fall.cases), fall.flaky, -fall.run.id))


def _first_commit(before: Run, run: Run, every: Sequence[Run]) -> Run:
    """An edited prompt may have been run before its commit, or at first on only some cases."""
    same = (one for one in every if one.id > before.id and one.result.texts == run.result.texts)
    return next((one for one in same if one.result.commit not in (None, before.result.commit)), run)


def _diffs(old: Mapping[str, str], new: Mapping[str, str]) -> list[Diff]:
    """Runs of older releases kept no prompts."""
    both = (PromptChange(name, old.get(name, ""), new.get(name, "")) for name in {**old, **new})
    return prompt_diffs([one for one in both if old and new and one.before != one.after])


def changes(runs: Sequence[Run]) -> dict[int, dict[str, str]]:
    """For each run, what differs from the run before it: in words, by the letter that marks it."""
    found: dict[int, dict[str, str]] = {}
    answered: Tested | None = None  # The last version that got replies: an outage is no change.
    for before, run in pairwise(run for run in runs if run.result.tested):
        old, new = before.result.tested[-1], run.result.tested[-1]
        answered, how = old if old.answered else answered, found.setdefault(run.id, {})
        if old.model != new.model:
            how["M"] = f"model changed: {old.model} → {new.model}"
        elif answered and answered.model == new.model and _names(new) - _names(answered):
            how["M"] = f"model changed: {model_words(answered)} → {model_words(new)}"
        if edited := {path for path, _ in old.prompts.items() ^ new.prompts.items()}:
            how["P"] = f"prompt changed: {', '.join(sorted(edited))}"
        if old.params != new.params or old.endpoint != new.endpoint:
            how["S"] = "endpoint changed" if old.params == new.params else "parameters changed"
        if before.result.cases_hash != run.result.cases_hash:
            how["C"] = "cases changed"
        # A version's hash also moves with its case files, so it is the last thing asked.
        if not how and old.hash != new.hash:
            how["S"] = "tools or other settings changed"
    return found


def _names(tested: Tested) -> set[str]:
    return {answer.model for answer in tested.answered}


def pass_charts(runs: Sequence[Run]) -> list[Chart]:
    """A chart for each mode, on one scale. Runs are evenly spaced, since they come in bursts."""
    changed = changes(runs)
    marks = [
        Mark(at, "".join(found), f"Run {run.id}: {'; '.join(found.values())}")
        for at, run in enumerate(runs)
        if (found := changed.get(run.id))
    ]
    points = {mode: some for mode in Mode if (some := _points(runs, mode))}
    lowest = min((point.value for some in points.values() for point in some), default=1)
    return [
        Chart(
            title=mode,
            latest=str(runs[int(some[-1].at)].modes[mode]),
            lines=[[point for point in some if point.style != "incomplete"]],
            loose=[point for point in some if point.style == "incomplete"],
            marks=marks,
            span=(0, len(runs) - 1),
            ends=(stamp_words(runs[0].result), stamp_words(runs[-1].result)),
            models=models_of(run.result for run in runs),
            scale=(1 - round_up(max(0.1, 1 - lowest)), 1),
            tick=percent,
        )
        for mode, some in points.items()
    ]


def _points(runs: Sequence[Run], mode: Mode) -> list[Point]:
    points = []
    for at, run in enumerate(runs):
        if (cell := run.modes.get(mode)) and cell.checked:
            about = [f"Run {run.id}", stamp_words(run.result), models_of([run.result])]
            words = f"{', '.join(filter(None, about))}: {cell.passed:,} of {cell.checked:,} passed"
            words += ", in an incomplete run" if run.result.problems else ""
            style = "incomplete" if run.result.problems else cell.word.lower()
            points.append(Point(at, cell.passed / cell.checked, words, style=style, link=run.link))
    return points
