"""`backslide judge`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from backslide.cases.expect import merged
from backslide.cases.files import relative_name
from backslide.cases.scores import read_scores
from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS, WHOLE_SUITE, CallFlags, SuiteFlags
from backslide.cli.output import NO_JSON, JsonFlag
from backslide.core.errors import UsageError
from backslide.core.files import Data, check_writable, write_text
from backslide.core.grades import Mode
from backslide.engine.engine import Engine
from backslide.engine.plan import plan_of
from backslide.engine.side import LiveSide
from backslide.reports.terminal.screen import Screen
from backslide.reports.tone import scoring_sheet, show_tone
from backslide.reports.wording import count
from backslide.results.tone import ToneResult
from backslide.running.judging import criteria_of, judge_tone
from backslide.suite.load import Suite
from backslide.suite.sections.model import ModelSettings, renamed


def judge(
    files: list[Path] | None = None,
    /,
    *,
    rubric: tuple[Path, ...] = (),
    judge: str | None = None,
    scores: tuple[Path, ...] = (),
    sheet: Path | None = None,
    what: SuiteFlags = WHOLE_SUITE,
    calls: CallFlags = ANY_CALLS,
    reports: JsonFlag = NO_JSON,
) -> int:
    """Score tone as a trend, and check the judge against people's scores. It never blocks.

    Example: `backslide judge --rubric warmth.md --judge openai:NAME`

    Parameters
    ----------
    files
        Recorded exchanges to score. Default: today's replies to the suite's cases.
    rubric
        A rubric's file, in place of each case's `rubric`. Repeat it for several.
    judge
        The model that scores, in place of the suite's `judge`.
    scores
        A CSV or JSON Lines file of people's scores: `id`, `score` (a number, or pass or fail)
        and, if need be, `rubric` or `criterion`.
    sheet
        Write a new CSV file of the replies, for people to score.
    """
    suite = _to_judge(replace(what, cases=(*what.cases, *(files or ()))).load(), rubric, judge)
    names = [relative_name(path, suite.root) for path in scores] or suite.settings.judge.scores
    given = [score for name in names for score in read_scores(suite.root / name, name)]
    if sheet and sheet.exists():
        raise UsageError(f"{sheet}: it exists, and may hold people's scores. Name a new file.")
    if sheet:
        check_writable(sheet)

    def plan(engine: Engine) -> str:
        live = [case for case in suite.cases if case.recorded is None]
        draws = ((LiveSide(engine, suite.version), case, 0) for case in live)
        replies = count(plan_of(draws).to_make, "call")
        judged = sum(
            len(case.expect.get("rubric", ())) + len(criteria_of(case)) for case in suite.cases
        )
        return f"{replies} would be made for replies, and up to {judged:,} to the judge."

    def show(screen: Screen, result: ToneResult) -> None:
        show_tone(screen, result)
        if sheet:
            write_text(sheet, scoring_sheet(result))
            screen.line(f"Fill in the scores in {sheet}, then pass it with --scores.")

    work = partial(judge_tone, given=given, needs_judge=not (given or sheet))
    return drive(suite, calls, reports, plan=plan, work=work, show=show)


def _to_judge(suite: Suite, rubrics: tuple[Path, ...], judge: str | None) -> Suite:
    """The cases with a rubric or criteria. Only leakage is checked, so that leaks are masked."""
    own = {"rubric": [relative_name(path, suite.root) for path in rubrics]} if rubrics else {}
    expect = merged({}, Data("--rubric", own, line=0), suite.root)
    cases = (replace(case, expect={**case.expect, **expect}) for case in suite.cases)
    chosen = tuple(case for case in cases if "rubric" in case.expect or criteria_of(case))
    if not chosen:
        raise UsageError(
            'no case has a rubric or criteria. Set one under "expect", or pass --rubric FILE.'
        )
    section = suite.settings.judge
    spec = section.model.spec if section.model else None
    if judge:
        spec = renamed(spec or (suite.model and replace(suite.model, params={})), judge)
    if spec and (judge or suite.overrides.base_url):
        fields = {
            name: getattr(spec, name) for name in ModelSettings.model_fields if hasattr(spec, name)
        }
        fields |= spec.options
        fields |= {"fallback": None, "base_url": spec.base_url or suite.overrides.base_url}
        section = section.model_copy(update={"model": ModelSettings.model_validate(fields)})
    settings = suite.settings.model_copy(update={"judge": section})
    return replace(suite, settings=settings, cases=chosen, modes=frozenset({Mode.LEAKAGE}))
