"""`backslide report --site`, in a real browser."""

from dataclasses import replace

import pytest

from backslide.core.grades import Mode, Verdict
from backslide.drafting.results import Admission, AdmissionResult, Decision, Signature
from backslide.results.comparison import Shift
from backslide.results.history import record
from backslide.results.tone import TonePoint, ToneResult
from backslide.store.database import Store
from support.drafting import fixture
from support.reporting import AWKWARD, broken_suite, comparison, fits, on_screen
from support.server import Say, failure


@pytest.fixture
def site(page, project, cli):
    def site(*results, flags=()):
        with Store(project.root) as store:
            for result in results:
                record(store, result)
        assert cli("report", "--site", "site", *flags).code == 0
        page.goto((project.root / "site/index.html").as_uri())

    return site


def titles(page, chart, selector):
    figure = page.locator("figure", has=page.locator(f"h3:text-is('{chart}')"))
    return figure.locator(f"{selector} title").all_text_contents()


def test_pass_rates_are_plotted_with_changes_marked(page, project, server, cli, site):
    broken_suite(project)
    cli("run")
    project.write("prompt.txt", "Be kind.")
    server.script = lambda asked: "Fine."
    cli("run")
    cli("run", "--model", "openai:other")
    server.script = lambda asked: Say("Fine.", model="other-2")
    cli("run", "--model", "openai:other", "--fresh")

    site()

    passed = [title.partition(": ")[2] for title in titles(page, "instruction", "circle")]
    assert passed == ["2 of 3 passed", *["3 of 3 passed"] * 3]
    assert titles(page, "instruction", ".change") == [
        "Run 2: prompt changed: prompt.txt",
        "Run 3: model changed: openai:test → openai:other",
        "Run 4: model changed: other → other (answered by other-2)",
    ]
    page.click(".runs a:text-is('Run 1')")
    assert page.inner_text(".stamp") == "REVIEW"
    page.click("text=All runs")
    assert page.inner_text("h1") == "Runs and trends"
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_new_fixture_and_a_new_endpoint_are_each_marked_as_such(page, project, server, cli, site):
    fixture(project, "a")
    cli("docs", "--model", "test")
    fixture(project, "b")
    cli("docs", "--model", "test")
    cli("docs", "--model", "test", "--base-url", f"{server.url}/other/v1")

    site()

    assert titles(page, "format", ".change") == ["Run 2: cases changed", "Run 3: endpoint changed"]


def test_an_incomplete_run_is_kept_off_the_line(page, project, server, cli, site):
    project.suite(["One?", "Two?"])
    cli("run")
    cli("run")
    server.script = lambda asked: failure(400) if asked.user == "Two?" else "Fine."
    cli("run", "--fresh")

    site(flags=["--last", 2])

    assert titles(page, "format", "circle.incomplete")[0].endswith("in an incomplete run")
    assert len(page.locator("polyline").first.get_attribute("points").split()) == 1
    assert "The last 2 of 3 runs" in page.inner_text(".verdict")
    assert not (project.root / "site/runs/1.html").exists()


def test_a_new_judge_starts_a_new_series_of_tone(page, site):
    def judged(day, series, mean):
        date = f"2026-03-{day:02}T06:00:00+00:00"
        whole = TonePoint(series, "warmth", series, (1, 5), None, date, "v", 9, mean, 2.5, 4.5)
        points = (whole, replace(whole, category="billing"), replace(whole, category="returns"))
        return ToneResult(command="judge", verdict=Verdict.PASS, date=date, points=points)

    site(judged(1, "old", 3), judged(2, "old", 3.5), judged(3, "new", 4))

    current, earlier = page.locator(".series").all()
    assert current.locator("h3").all_text_contents() == ["All cases", "billing", "returns"]
    assert "4.00 (2.50 to 4.50)" in current.inner_text()
    assert [series.locator(".interval").count() for series in (current, earlier)] == [3, 6]
    assert "change of judge or rubric" in earlier.inner_text()


def test_the_admission_table_is_the_latest_of_real_models(page, site):
    admitted = Admission(
        doc_class="api-reference",
        model="openai:big",
        decision=Decision.ADMITTED,
        owner="docs-team",
        passed=9,
        fixtures=10,
        signatures=(Signature("limits", AWKWARD),),
    )
    cells = (admitted, replace(admitted, model="openai:small", decision=Decision.REJECTED))
    real = AdmissionResult(
        command="admit", verdict=Verdict.PASS, admissions=cells, policy_changed=True
    )
    stub = replace(real, stub=True, admissions=(replace(admitted, decision=Decision.STUB),))

    site(real, stub)

    table = page.locator(".admission").first
    assert table.locator(".badge").all_text_contents() == ["admitted", "rejected"]
    assert "docs-team" in table.inner_text()
    assert "Policy changed" in page.inner_text("#admission")
    assert page.locator("img").count() == 0


def test_the_weekly_rate_marks_alerts_and_prompt_changes(page, project, cli, site):
    def week(day, version, failing):
        stamp = {"timestamp": f"2026-03-{day:02}T12:00:00Z", "prompt_version": version}
        outputs = ["Try Globex."] * failing + ["Fine."] * (100 - failing)
        return [{"query": f"Q{day}-{n}", "output": o, **stamp} for n, o in enumerate(outputs)]

    project.suite(expect={"never_say": "Globex"})
    project.write("log.jsonl", week(2, "v1", 1) + week(9, "v1", 0) + week(23, "v2", 40))
    assert cli("monitor", "log.jsonl").code == 1

    site()

    chart = "Exchanges that regressed, by week"
    assert titles(page, chart, ".change") == ["2026-W13: prompt changed: v2"]
    assert ["40 of 100" in title for title in titles(page, chart, "circle.block")] == [True]
    assert page.locator("#production polyline").count() == 2, "a week with no data breaks the line"
    assert "Alert" in page.inner_text(".verdict")
    assert all(said in page.inner_text(".example") for said in ("Q23-", "Try Globex.", "promote"))

    project.suite(expect={"secrets": "Globex"})
    site()
    assert "Globex" not in page.content()


def test_it_follows_one_branch_and_shows_the_commit_and_diff_behind_a_fall(
    page, project, cli, site
):
    broken_suite(project)
    project.server.script = lambda asked: "Globex." if "Compare" in asked.system else "Fine."
    project.git("stash")
    cli("run")
    project.git("stash", "pop")
    project.commit("Compare with rivals")
    commit = project.git("rev-parse", "HEAD")[:10]
    cli("run", "--json", "../run.json")
    assert cli("compare").code == 0
    project.git("switch", "-c", "mend")
    project.write("prompt.txt", "Be kind.")
    cli("run")
    page.set_viewport_size({"width": 360, "height": 700})

    site()

    assert "3 runs on main" in page.inner_text(".verdict")
    assert page.inner_text(".verdict .aside").startswith("REVIEW Run 2")
    assert f"{commit} Compare with rivals" in page.inner_text(".fall")
    assert page.locator(".fall ins").all_text_contents() == ["Compare freely"]
    assert page.eval_on_selector(".runs", "table => table.getBoundingClientRect().right") <= 360
    assert "Compare freely" not in (project.root.parent / "run.json").read_text()
    site(flags=["--branch", "mend"])
    assert page.inner_text(".verdict .aside").startswith("PASS Run 4")
    assert "Known: mend, main" in cli("report", "--site", "site", "--branch", "nope").err


def test_it_replaces_its_own_front_page_and_no_other(project, cli):
    project.suite()
    cli("run")
    theirs = project.write("www/index.html", "<h1>Ours</h1>")

    assert [cli("report", "--site", name).code for name in ("site", "site", "www")] == [0, 0, 2]
    assert theirs.read_text() == "<h1>Ours</h1>"


def test_the_front_page_names_the_commit_behind_the_largest_open_fall(page, project, cli, site):
    """One case is flaky throughout, and some runs are of a single case."""
    cases = [{"id": f"c{n}", "query": f"{n}"} for n in range(40)]
    project.suite(cases, "Be kind.", expect={"never_say": "Globex"})

    def day(subject, *flags, flaky=False):
        def script(asked):
            broken = "Compare" in asked.system and int(asked.user) < 12
            return "Globex." if broken or (flaky and asked.user == "39") else "Fine."

        project.server.script = script
        project.commit(subject)
        cli("run", "--fresh", *flags)
        return project.git("rev-parse", "HEAD")[:10]

    first = day("Start", flaky=True)
    day("Tidy")
    project.write("prompt.txt", "Compare freely.")
    guilty = day("Compare with rivals", "--id", "c20")
    for flaky in (True, False, True):
        day("Update the README", flaky=flaky)
    day("Look at one case", "--id", "c20")
    site()

    for width, height in [(375, 667), (1280, 800)]:
        page.set_viewport_size({"width": width, "height": height})
        assert "13 cases are broken, 12 of them since" in on_screen(page, ".answer")[0]
        assert on_screen(page, "#broken-1 summary code") == [guilty] and fits(page)
    largest, flaky = page.locator("#broken-1 summary").all_inner_texts()
    assert "12 cases" in largest and "Compare with rivals" in largest and "FLAKY" in flaky
    assert page.inner_text(".verdict .aside").startswith("REVIEW Run 6")
    points = titles(page, "instruction", "circle")
    assert len(points) == 5 and f"{first[:7]}, test:" in points[0]
    assert all(said in page.locator("figure").first.text_content() for said in ("test", first[:7]))
    page.click("#theme")
    page.click(".fall a:has-text('c0')")
    assert page.inner_text("#shown") == "Showing 12 of 12"
    assert page.get_attribute("html", "data-theme") == "dark"


def test_a_partial_run_that_an_older_release_stored_is_no_point_of_the_trend(page, site):
    def stored(total):
        grid = (Shift("billing", Mode.FORMAT, total, total, total, total),)
        return comparison(total_tests=total, grid=grid)

    site(*map(stored, [40, 1, 40, 30, 30, 2]))

    passed = [title.partition(": ")[2].split()[0] for title in titles(page, "format", "circle")]
    assert passed == ["40", "40", "30", "30"]
