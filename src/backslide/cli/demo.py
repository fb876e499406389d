"""`backslide demo`."""

import shutil
import tempfile
from pathlib import Path

from backslide.blame.edits.changes import Changes
from backslide.blame.run import blame
from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.core.grades import Verdict
from backslide.reports.terminal.report import show_edits, show_report
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count
from backslide.results.blame import Blamed
from backslide.results.comparison import BlamedEdit
from backslide.suite.baseline import sides_of
from backslide.suite.load import load_suite

_SUITE = Path(__file__).parents[1] / "demo_suite"


def demo(*, reports: ReportFlags = NO_REPORTS) -> int:
    """Find a real regression on a local model, with no key.

    Compares two versions of a prompt, then blames the one edit that broke it. The model is
    downloaded on first use. The exit status is 0 when the demo ran to its end.

    Example: `backslide demo --html demo.html`
    """
    results: list[Blamed] = []

    def show(screen: Screen, result: Blamed) -> None:
        show_report(screen, result)
        results.append(result)

    # A copy has a store of its own, so that every reply is drawn anew.
    with tempfile.TemporaryDirectory() as folder:
        suite = load_suite(Path(shutil.copytree(_SUITE, Path(folder) / "demo")))
        sides = sides_of(suite, prompts=[suite.root / "prompts/before.txt"])
        changes = Changes(suite, sides)
        _introduce(Screen(), changes)
        drive(suite, ANY_CALLS, reports, work=lambda e: blame(e, sides, changes), show=show)
    if results[0].problems:
        return Verdict.INCOMPLETE.exit_code
    Screen().line("\nIn CI, that verdict stops the merge. To test your own prompt: backslide init")
    return 0


def _introduce(screen: Screen, changes: Changes) -> None:
    edits = count(len(changes.edits), "edit")
    screen.line(f"A prompt turns orders into JSON. Someone has tidied it up, with {edits}:\n")
    show_edits(screen, [BlamedEdit(e.file, e.line, e.before, e.after) for e in changes.edits])
    screen.line(
        "\nDid anything get worse? Running both versions on ",
        (changes.sides.variant.model.target, "bold"),
        ",\non this machine. It takes a minute or two, after a download the first time.\n",
    )
