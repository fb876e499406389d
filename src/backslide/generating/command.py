"""`backslide generate`."""

from dataclasses import replace
from pathlib import Path

from backslide.blame.coverage.run import UNKNOWN_PROMPTS
from backslide.cases.files import find_case_files, read_case_file, relative_name
from backslide.cli.driver import drive, plan_words
from backslide.cli.options import ANY_CALLS, WHOLE_SUITE, CallFlags, SuiteFlags
from backslide.cli.output import NO_JSON, JsonFlag
from backslide.core.errors import UsageError
from backslide.core.jsontext import dump_json
from backslide.engine.engine import Engine
from backslide.generating.run import DRAWS, ROUNDS, Generated, Generator
from backslide.reports.terminal.coverage import show_instructions
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count, headline
from backslide.stats.bet import pairs_to_confirm
from backslide.suite.load import Suite, case_sources, load_settings, with_cases
from backslide.text.words import excerpt


def generate(
    *,
    to: Path,
    what: SuiteFlags = WHOLE_SUITE,
    calls: CallFlags = ANY_CALLS,
    reports: JsonFlag = NO_JSON,
) -> int:
    """Write proven cases for the instructions that no test guards.

    A model proposes tests. One is kept only if today's prompt passes it, and the prompt without
    that instruction fails it.

    Example: `backslide generate --to cases/generated.yaml --max-cost 1`

    Parameters
    ----------
    to
        The YAML file to add the cases to. What it holds stays as it is.
    """
    settings = load_settings(what.suite, what.overrides)
    name = relative_name(to, settings.root)
    suite = _with_cases(settings, name)
    suite = what.select(suite) if suite.cases else suite

    def plan(engine: Engine) -> str:
        instructions, draws = Generator(engine, name).survey.plan()
        found = f"{count(instructions, 'instruction')}." if instructions else UNKNOWN_PROMPTS
        return (
            f"{found} To find the unguarded ones, {plan_words(draws, len(suite.cases))} Each then "
            f"takes up to {ROUNDS} calls to the writer, up to 2 for each test that it proposes, "
            f"and {2 * pairs_to_confirm(1) + DRAWS - 1} or more to prove one."
        )

    async def work(engine: Engine) -> Generated:
        result = await Generator(engine, name).run()
        loaded = find_case_files(suite.root, suite.settings.case_patterns, required=False)
        notes = [
            f'The suite does not load {file} yet: add it to "cases" in the suite file.'
            for file in result.added
            if file not in loaded
        ]
        return replace(result, notes=(*result.notes, *notes))

    return drive(suite, calls, reports, plan=plan, work=work, show=_show, save=False)


def _with_cases(suite: Suite, to: str) -> Suite:
    """The suite with the cases that it has so far, if any, and those that `to` already holds."""
    if kind := suite.settings.kind:
        raise UsageError(f"generate cannot add tests to a {kind.key} config")
    if suite.path == suite.root / to:
        raise UsageError(f"--to: {to} is the suite file. Name a file for cases.")
    sources = case_sources(suite, required=False)
    if (suite.root / to).is_file():
        sources.setdefault(to, None)
    files = [replace(read_case_file(suite.root, n), source=s) for n, s in sources.items()]
    return with_cases(suite, files, required=False) if files else suite


def _show(screen: Screen, result: Generated) -> None:
    screen.line((headline(result, result.total_tests), "bold"))
    show_instructions(screen, result.instructions)
    if result.possible_bugs:
        title = "Possible bugs. Today's prompt fails these tests, so they were not kept:"
        screen.line((title, "bold"))
    for bug in result.possible_bugs:
        screen.line("  ", excerpt(bug.instruction, 120))
        screen.line("    ", excerpt(dump_json(bug.test), 400))
        screen.quote(bug.reply, limit=2)
        screen.line("    ", (excerpt(bug.finding, 200), "yellow"))
        screen.line()
    for file, ids in result.added.items():
        screen.line(f"Added {count(len(ids), 'case')} to {file}. Read them, and commit the file.")
    screen.line(
        f"Not kept: {len(result.possible_bugs)} that today's prompt fails, {result.idle} that "
        f"catch nothing, {result.unreadable} unreadable."
    )
    total = len(result.instructions)
    screen.ending(
        result,
        f"{result.guarded} of {count(total, 'instruction')} guarded ({result.coverage:.0%}); "
        f"before, {result.guarded_before} ({result.guarded_before / total:.0%})",
    )
