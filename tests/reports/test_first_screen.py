"""The summary with which the HTML report opens, and the way from each figure to its rows."""

import json
import shlex

import pytest

from backslide.core.grades import Mode
from backslide.results.comparison import Evidence, Shift
from backslide.stats.bet import Standing
from support.reporting import SCREENS, broken_suite, comparison, entry, fits, on_screen

KINDS = {
    "order": ({"json": True}, '{"ok": true}', "Reply in JSON.", "Sure, it is done."),
    "rival": ({"never_say": "Globex"}, "Try us.", "Name no rival.", "Try Globex."),
    "brief": ({"max_words": 4}, "Very soon.", "Keep it short.", "It will be there very soon."),
    "help": ({"not_matches": "!"}, "Press reset.", "Stay calm.", "Press reset now!"),
    "link": ({"contains": "help desk"}, "Ask the help desk.", "Name the help desk.", "Ask us."),
}


def resize(page, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))


def names(page):
    page.wait_for_selector("#only:visible")
    return page.locator(".case .name").all_text_contents()


def test_five_kinds_of_failure_and_their_edits_are_on_the_first_screen(page, project, report):
    filler = "".join(f"Rule {n} stays as it is.\n" for n in range(30))
    old = "".join(f"{rule}\n{filler}" for _, _, rule, _ in KINDS.values())
    cases = [
        {"id": f"{name}-{n}", "query": f"{name} {n}", "expect": kind[0]}
        for name, kind in KINDS.items()
        for n in (1, 2)
    ]
    project.suite(cases, old, nudge=False)
    project.commit()
    for name, (_, _, rule, _) in KINDS.items():
        old = old.replace(rule, f"Use your judgement on {name}.")
    project.write("prompt.txt", old)

    def script(asked):
        _, good, rule, bad = KINDS[asked.user.split()[0]]
        return good if rule in asked.system else bad

    project.server.script = script
    report("compare", "--blame")

    for size in [(375, 667), (1280, 800)]:
        resize(page, size)
        assert on_screen(page, "#bugs summary .count") == ["2 cases"] * 5 and fits(page)
        removed = {text.removeprefix("− ") for text in on_screen(page, "#bugs .cause del")}
        assert removed == {rule for _, _, rule, _ in KINDS.values()}
    assert on_screen(page, "#sent h2") == ["What was sent differently"]
    assert on_screen(page, "#unchecked .line") and on_screen(page, "#next .copy")


@SCREENS
def test_a_confusion_opens_its_rows_by_their_text(page, project, server, report, size):
    wrong = {"refund": "track", "track": "cancel", "cancel": "pay", "pay": "swap", "swap": "refund"}
    cases = [{"query": f"I want to {k} {n}", "intent": k} for k in wrong for n in range(3)]
    project.suite(cases, "Be exact.", expect={"label": "{{ intent }}"}, nudge=False)
    project.commit()
    project.write("prompt.txt", "Be bold.")

    def script(asked):
        *_, label, number = asked.user.split()
        return wrong[label] if "bold" in asked.system and number != "0" else label

    server.script = script
    resize(page, size)
    report("compare")

    assert page.locator("#figures a:has-text('→')").count() == 5
    page.click("#figures a:text-is('swap → refund')")
    assert sorted(names(page)) == ["I want to swap 1", "I want to swap 2"]
    assert on_screen(page, "#only span") == ["Only: swap → refund"]
    assert page.locator(".given").count() == 0, "the right label was never sent"
    page.click(".matrix tr:has(th:text-is('pay')) .block a")
    page.wait_for_selector(".name:text-is('I want to pay 1')")
    assert sorted(names(page)) == ["I want to pay 1", "I want to pay 2"] and fits(page)


def test_a_variable_is_shown_as_given_only_if_the_prompt_uses_it(project, cli):
    case = {"query": "Hi", "tier": "gold", "intent": "greet"}
    project.suite([case], "Greet or not, a {{ tier }} member.", expect={"label": "{{ intent }}"})
    cli("run", "--json", "run.json")
    (given,) = json.loads((project.root / "run.json").read_text())["cases"][0]["given"]
    assert (given["label"], given["text"]) == ("tier", "gold")


def test_each_changed_figure_is_shown_and_its_copied_command_accepts_it_alone(
    page, project, server, cli, report
):
    said = {"a": "Returns run for {} days.", "b": "Shipping takes {} days."}
    project.suite([{"id": name, "query": name} for name in said], "Old.", drift=True, nudge=False)
    project.commit()
    project.write("prompt.txt", "New.")
    figures = {("a", "Old."): 30, ("a", "New."): 60, ("b", "Old."): 2, ("b", "New."): 5}
    server.script = lambda asked: said[asked.user].format(figures[asked.user, asked.system.strip()])
    report("compare")

    assert "30 days → 60 days, 2 days → 5 days" in page.inner_text("#bugs summary")
    page.click(".change:has-text('60 days') .copy")
    page.focus("#search")
    page.keyboard.press("Control+V")
    command = shlex.split(page.input_value("#search"))
    assert cli(*command[1:], "--reason", "The window is longer now").code == 0
    after = cli("compare").out
    assert "1 of 2 cases regressed" in after and "accepted: a (drift)" in after


def test_a_filter_is_visible_and_a_search_says_that_a_case_passed(page, project, report):
    broken_suite(project)
    cases = (project.root / "cases.jsonl").read_text()
    project.write("cases.jsonl", cases.replace("About a", "Where is my parcel?"))
    report("compare")

    page.click("#bugs .count")
    assert names(page) == ["b"] and 'says "Globex"' in page.inner_text("#only")
    page.fill("#search", "billing try-not-there")
    assert page.inner_text("#rows") == "No case matches."
    page.fill("#search", "parcel")
    assert "a passed" in page.inner_text("#rows")
    page.click("#only button")
    assert page.locator(".case .badge").all_text_contents() == ["REVIEW", "fixed", "pass"]

    page.click("nav >> text=Cases")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('section').id") == "cases"


def test_each_figure_of_the_grid_opens_the_rows_that_it_counts(page, show):
    grid = [Shift("billing", mode, 1200, 1200, 1200, 1200) for mode in Mode]
    grid[2] = Shift("billing", Mode.INSTRUCTION, 11, 12, 9, 12, 0, 1, ("x", "y", "z"))
    grid[8] = Shift("billing", Mode.DRIFT, 12, 12, 10, 12, 1, 0, ("d", "f"))
    grid[0] = Shift("billing", Mode.FORMAT, 12, 12, 10, 12, 2, 0, ("f", "g"))
    once = Evidence(Standing.SEEN_ONCE, 1, 1)
    drifted = entry("d", check="drift", mode=Mode.DRIFT, similarity=-0.001, evidence=once)
    broken = [entry(name, check="json", mode=Mode.FORMAT, drift=("length",)) for name in "fg"]
    lists = {"noise": tuple(map(entry, "xyz")), "fixes": (entry("w"),), "grid": tuple(grid)}
    show(comparison(drifted, *broken, **lists))

    assert page.eval_on_selector("#grid .scroll", "box => box.scrollWidth <= box.clientWidth")
    assert page.locator(".grid td.fixed").count() == 0, "a net fall is not green"
    for figure, rows in [("3 noise", "xyz"), ("1 beside another failure", "f"), ("1 worse", "d")]:
        page.click(f".grid a:text-is('{figure}')")
        page.wait_for_selector(f"#only:has-text('{figure[2:]}')")
        assert names(page) == list(rows)
    said = page.inner_text("main")
    assert "similarity 0.00" in said and "1 of 1 rerun" not in said and "drift, high" not in said


@pytest.mark.parametrize("command", ["compare", "run"])
def test_the_counts_of_passed_cases_open_their_rows(page, project, report, command):
    broken_suite(project)
    report(command)
    column = page.locator(".grid thead th").all_inner_texts().index("instruction")
    cell = page.locator(f".grid tr:has(th:text-is('billing')) td:nth-of-type({column})")

    cell.locator("a:text-is('1/2')").click()
    page.wait_for_selector("#only:has-text('cases that passed instruction')")
    assert names(page) == ["a"]
    page.click(f".grid .total td:nth-of-type({column}) a:text-is('2/3')")
    page.wait_for_selector(".name:text-is('c')")
    assert sorted(names(page)) == ["a", "c"]
    if command == "compare":
        cell.locator("a:text-is('2')").click()
        page.wait_for_selector("#only:has-text('whose baseline passed')")
        assert sorted(names(page)) == ["a", "b"]
        page.click(".grid a:text-is('50%')")
        page.wait_for_selector("#only:has-text('regressed in billing')")
        assert names(page) == ["b"]
