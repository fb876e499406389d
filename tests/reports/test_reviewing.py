"""A reviewer's jobs on the HTML report, at a desk and on a phone."""

import base64
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backslide.core.jsonspans import span_of
from backslide.core.types import Finding
from backslide.reports.excerpts import readable
from support.reporting import AWKWARD, SCREENS, broken_suite, comparison, entry, fits, on_screen
from support.server import Raw, Say, openai_body

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
PIXEL += "AAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
WORDS = ["the", "lamp", "shade", "ships", "with", "a", "brass", "base", "and", "warm", "light"]


def prose(words, seed):
    dice = random.Random(seed)
    return " ".join(
        f"{' '.join(dice.choices(WORDS, k=10)).capitalize()}." for _ in range(words // 10)
    )


def edited(project, old, new, cases=({"id": "a", "query": "Tell me."},), **settings):
    """A suite whose uncommitted edit turns each reply from `old` into `new`."""
    project.suite(cases, "Be exact.", **settings)
    project.commit()
    project.write("prompt.txt", "Be bold.")
    project.server.script = lambda asked: new if "bold" in asked.system else old


@SCREENS
@pytest.mark.parametrize("reworded", [False, True])
def test_a_changed_figure_in_a_long_reply_is_found_without_scrolling(
    page, project, report, size, reworded
):
    old = f"{prose(1100, 1)} It costs $48.20 in all. {prose(400, 2)}"
    new = f"{prose(1100, 1 + 9 * reworded)} It costs $84.20 in all. {prose(400, 2)}"
    edited(project, old, new, [{"id": "a b&c", "query": "Tell me.", "context": "Price: $48.20"}])
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))

    report("compare")

    assert on_screen(page, ".excerpt mark") == ["$84.20"] and "$48.20" in page.inner_text(
        ".excerpt"
    )
    page.click(".excerpt a")
    page.wait_for_selector("#clear:visible")
    assert on_screen(page, ".sides mark") == ["$84.20"] and fits(page)
    assert len(page.inner_text(".sides").split()) < 150
    assert page.locator(".sides .text").all_text_contents() == [old, new]


def test_a_fold_opens_on_both_sides_and_they_stay_in_step(page, show):
    middle, end = prose(500, 1), prose(300, 2)
    old, new = f"Hi. {middle} Wait 3 days. {end}", f"Hi. {prose(90, 3)} {middle} Wait 9 days. {end}"
    show(comparison(entry(baseline=old, variant=new)))

    def tops():
        return [page.locator(f".sides {tag}").last.bounding_box()["y"] for tag in ("del", "ins")]

    assert tops()[0] == tops()[1] and page.locator(".fold:visible").count() == 4
    page.locator(".fold").first.click()
    assert tops()[0] == tops()[1] and page.locator(".fold:visible").count() == 2
    assert page.inner_text(".sides").count(middle[400:900]) == 2


@SCREENS
def test_a_wrong_field_in_a_long_json_reply_is_marked_and_can_be_searched_for(
    page, project, report, size
):
    items = [{"name": f"Lámpara {n}", "stock": n} for n in range(80)]
    wrong = [*items[:61], {"name": "Lámpara 61", "stock": "ningún"}, *items[62:]]
    schema = {"type": "array", "items": {"properties": {"stock": {"type": "integer"}}}}
    edited(project, json.dumps(items), json.dumps(wrong), expect={"schema": schema})
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))

    report("compare")

    assert on_screen(page, ".excerpt mark") == ['"ningún"']
    page.click(".excerpt a")
    page.wait_for_selector("#clear:visible")
    assert on_screen(page, ".sides mark") == ['"ningún"'] and fits(page)
    assert '    "name": "Lámpara 61",\n' in page.inner_text(".sides")
    page.fill("#search", "lámpara")
    assert page.locator(".case").count() == 1


@settings(max_examples=40)
@given(
    st.lists(st.text(min_size=1), min_size=1, max_size=4), st.sampled_from([None, 1]), st.booleans()
)
def test_a_span_follows_its_value_when_json_is_laid_out(values, indent, escaped):
    text = json.dumps({"a": values}, indent=indent, ensure_ascii=escaped)
    shown = readable(text, [Finding("", *span_of(text, ["a", len(values) - 1]))])
    assert [shown.text[start:end] for start, end in shown.spans] == [f'"{values[-1]}"']


def test_a_wrong_call_is_marked_beside_the_changed_description(page, project, server, report):
    def tools(description):
        return [{"name": "find"}, {"name": "refund", "description": description}]

    cases, expect = [{"id": "a", "query": "Where is it?"}], {"calls": {"never": ["refund"]}}
    project.suite(cases, tools=tools("Only on request."), expect=expect)
    project.commit()
    project.suite(cases, tools=tools("Use freely."), expect=expect)
    server.script = lambda asked: Say(
        "", [("find", {}), ("refund", {})][: 1 + ("freely" in str(asked.body))]
    )

    report("compare")

    assert page.locator(".sides mark").all_text_contents() == ["-> refund({})"]
    assert page.inner_text("#prompt .file") == "tool refund"
    assert page.locator("#prompt ins").all_text_contents() == ["Use freely"]


@pytest.mark.parametrize("command", ["run", "compare"])
def test_what_the_model_was_given_is_one_click_away(page, project, report, command):
    project.write("receipt.png", base64.b64decode(PIXEL))
    earlier = [{"role": "user", "content": "I am Ann."}, {"role": "assistant", "content": "Hi."}]
    case = {
        "query": "This?",
        "messages": earlier,
        "context": "<b>Open daily",
        "attach": "receipt.png",
    }
    edited(project, "Fine.", "Try Globex.", [case], expect={"never_say": "Globex"})
    project.server.script = lambda asked: "Try Globex." if "bold" in asked.system else "Fine."

    report(command)

    assert "I am Ann." not in page.inner_text("main")
    page.click(".given summary")
    assert page.locator(".given .text").all_inner_texts() == [
        "I am Ann.",
        "Hi.",
        "<b>Open daily",
        "receipt.png",
    ]
    assert (
        page.eval_on_selector(
            ".given img", "image => image.decode().then(() => image.naturalWidth)"
        )
        == 1
    )


def test_a_link_names_a_case_and_filters_stay_in_the_address(page, project, report):
    broken_suite(project)
    report("run")
    page.select_option("#category", "billing")
    page.click("nav >> text=Cases")
    assert page.url.endswith("#category=billing")
    page.click(".case:has-text('About a') > summary")
    page.click(".case:has-text('About a') >> text=Link to this case")
    page.reload()
    assert (
        page.locator(".name").all_text_contents()
        == page.locator("[open] .name").all_text_contents()
        == ["a"]
    )
    page.go_back()
    page.wait_for_selector(".name:text-is('b')")


def test_new_removed_and_borderline_cases_are_told_apart(page, show):
    failing = (entry("added"), entry("old"))
    lists = {"new_failing": ("added",), "removed": ("gone",), "borderline": (entry("edgy"),)}
    show(comparison(entry(), already_failing=failing, **lists))
    badges = page.locator(".case .badge").all_text_contents()
    assert badges == ["REVIEW", "new, failing", "already failing", "borderline"]
    assert "Removed gone" in page.inner_text("#unchecked")


def test_blame_names_the_line_of_source_and_the_page_says_what_to_do(page, project, server, report):
    source = 'import os\n\nSYSTEM = (\n    "Be kind. "\n    "Name no rival."\n)\n'
    project.write("app.py", source)
    project.suite(prompt="app.py::SYSTEM", expect={"never_say": "Globex"})
    project.commit()
    project.write("app.py", source.replace("kind", "warm").replace("Name no rival", "Compare"))
    server.script = lambda asked: "Try Globex." if "Compare" in asked.system else "Fine."

    report("compare", "--patch", "fix.patch")

    assert "Caused by app.py:5" in page.inner_text("#bugs")
    assert page.inner_text(".diff .guilty.added").endswith("GUILTY EDIT app.py:5")
    commands = page.locator("#next pre").all_text_contents()
    assert "fix.patch" in commands[0] and "--from result.json" in commands[-1]


def test_a_labelled_set_shows_its_confusions_and_its_cost(page, project, server, report):
    cases = [
        {"query": f"{intent} {n}", "intent": intent}
        for intent in ("refund", "track")
        for n in range(12)
    ]
    model = {"name": "openai:m", "price": {"input": 1000, "output": 2000}}
    edited(project, "", "", cases, model=model, expect={"label": "{{ intent }}"})
    server.script = lambda asked: "track" if "bold" in asked.system else asked.user.split()[0]
    page.set_viewport_size({"width": 375, "height": 667})

    report("compare")

    refund = page.locator(".matrix tbody tr").first.locator("td").all_inner_texts()
    assert refund == ["0 -12", "12 +12"]
    assert all(said in page.inner_text("#figures") for said in ("-50.0", "100% → 0%", "$0.48"))
    assert fits(page)
    report("run")
    assert "12 of 24" in page.inner_text("#figures") and page.locator(".matrix td").count() == 4


def test_a_judges_reason_is_shown(page, project, server, report):
    project.suite(judge="openai:judge", expect={"criteria": ["Says who pays"]})
    verdict = '{"reason": "It never mentions postage.", "pass": false}'
    server.script = lambda asked: verdict if asked.body["model"] == "judge" else "Fine."
    report("run")
    assert "It never mentions postage." in page.inner_text(".remark")


@SCREENS
def test_a_ranking_plots_quality_against_cost_and_shows_replies_side_by_side(
    page, project, server, cli, report, size
):
    project.suite([f"Question {n}" for n in range(12)], expect={"never_say": "Globex"})

    def script(asked):
        small = asked.body["model"] == "small"
        said = AWKWARD if small and asked.user != "Question 0" else "Fine."
        usage = {"prompt_tokens": 9, "completion_tokens": 5, "cost": 0.001 if small else 0.02}
        return Raw(openai_body(Say(said), asked.body["model"]) | {"usage": usage})

    server.script = script
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))

    report("rank", "--model", "openai:small", "--model", "openai:large")

    small, large = (circle.bounding_box() for circle in page.locator(".scatter circle").all())
    assert small["x"] < large["x"] and small["y"] > large["y"]
    assert "$0.24" in page.inner_text("#ranking") and "$0.012" in page.text_content("#plot")
    best, worst = page.locator("[open] .replies .pane").all_inner_texts()
    assert "openai:large" in best and "Fine." in best and 'says "Globex"' in worst
    assert page.locator("img").count() == 0 and fits(page)
    assert cli("report", "--html", "again.html", "--site", "site").code == 0
    for name in ("again.html", "site/runs/1.html"):
        assert "$0.24" in (project.root / name).read_text()
