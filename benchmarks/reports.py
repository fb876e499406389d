"""How long the reports of a large comparison take to write, and the HTML one to open and search.

Run: python benchmarks/reports.py [CASES]
"""

import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from backslide.cli.output import ReportFlags
from backslide.comparing.conclusion import unified_diff
from backslide.core.grades import Mode, Severity, Verdict
from backslide.core.types import Finding
from backslide.results.comparison import Comparison, Entry, Shift
from backslide.results.run import Cluster

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PAINTED = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));"
OPENED = f"async () => {{ {PAINTED} return performance.now(); }}"
SEARCHED = f"""async () => {{
  const box = document.getElementById("search"), start = performance.now();
  box.value = "word77 globex";
  box.dispatchEvent(new Event("input"));
  {PAINTED}
  return performance.now() - start;
}}"""


def all_regressed(cases: int) -> Comparison:
    """The worst case: every case is listed, with two replies of 60 words."""
    draw, entries = random.Random(0), []
    for number in range(cases):
        old = " ".join(f"word{draw.randrange(5000)}" for _ in range(60))
        new = f"Globex {old.partition(' ')[2]}"
        entries.append(
            Entry(
                case=f"case-{number}",
                category=f"category-{number % 20}",
                query=f"Where is order {number}?",
                check="never_say",
                mode=Mode.INSTRUCTION,
                severity=Severity.HIGH,
                reason='says "Globex"',
                baseline=old,
                variant=new,
                diff=unified_diff(old, new),
                findings=(Finding('says "Globex"', 0, 6),),
            )
        )
    names, each = tuple(entry.case for entry in entries), cases // 20
    return Comparison(
        command="compare",
        verdict=Verdict.REVIEW,
        total_tests=cases,
        regressions_found=cases,
        regressions=tuple(entries),
        grid=tuple(
            Shift(f"category-{n}", Mode.INSTRUCTION, each, each, 0, each, each) for n in range(20)
        ),
        clusters=(Cluster(Mode.INSTRUCTION, ("never_say",), "", Severity.HIGH, names, (), "all"),),
    )


def main(cases: int) -> None:
    result = all_regressed(cases)
    print(f"{cases:,} cases, all regressed")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for flag in ("junit", "markdown", "html"):
            path, start = Path(folder) / f"report.{flag}", time.process_time()
            ReportFlags(**{flag: path}).write(result)
            seconds = time.process_time() - start
            print(f"write --{flag:<9} {seconds:5.2f} s CPU  {path.stat().st_size / 1e6:5.2f} MB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        page.goto(path.as_uri())
        print(f"open in Chromium  {page.evaluate(OPENED) / 1000:5.2f} s")
        print(f"first search      {page.evaluate(SEARCHED) / 1000:5.2f} s")
        browser.close()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
