"""--html, in a real browser."""

import random

import pytest

from backslide.core.grades import Mode, Severity
from backslide.core.types import Finding
from backslide.results.comparison import Blame, BlamedEdit, PromptChange, Shift
from backslide.results.run import Cluster
from support.reporting import AWKWARD, broken_suite, comparison, entry
from support.server import failure


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def cluster(*cases, summary="says it"):
    return Cluster(Mode.INSTRUCTION, ("never_say",), "", Severity.HIGH, cases, (), summary)


def test_a_comparison_shows_its_verdict_grid_replies_and_evidence(page, project, report):
    broken_suite(project, "🚚🚚 Try Globex soon.")

    report("compare")

    assert texts(page, "h1") == ["REVIEW 1 of 3 cases regressed"]
    assert "1 worse" in page.locator(".grid tr", has_text="billing").inner_text()
    assert "1 fixed" in page.locator(".grid tr", has_text="returns").inner_text()
    assert texts(page, ".sides .text") == ["Try us today.", "🚚🚚 Try Globex soon."]
    assert texts(page, ".sides mark") == ["Globex"]
    assert texts(page, ".sides del") == ["us today"]
    assert "".join(texts(page, ".sides ins")) == "🚚🚚Globex soon"
    assert "worse in 5 of 5 reruns" in page.inner_text(".reruns")
    assert texts(page, ".diff ins") == ["Compare freely"]

    page.click(".grid tr:has-text('returns') a")
    page.wait_for_selector(".name:text-is('b')", state="detached")

    assert texts(page, ".name") == ["c"]
    assert texts(page, ".pane:has-text('Baseline') mark") == ["Globex"]


def test_filters_and_search_work_by_keyboard_and_survive_a_reload(page, project, report):
    broken_suite(project)
    report("run")
    assert texts(page, ".name") == ["b", "a", "c"]

    for key in ("j", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector(".query:text('About a')")
    assert texts(page, ".case[open] .name") == ["b", "a"]

    page.keyboard.press("/")
    page.keyboard.type("TRY us")
    assert texts(page, ".name") == ["a", "c"]
    page.select_option("#category", "returns")
    page.reload()
    assert texts(page, ".name") == ["c"]
    page.press("[data-group=failed]", "Enter")
    assert texts(page, "#rows") == ["The filters hide what the search finds: a passed, c passed."]
    page.press("#clear", "Enter")
    page.select_option("#mode", "instruction")
    assert texts(page, ".tabs button") == ["All 3", "Failed 1", "Passed 2"]


def test_an_incomplete_run_says_so_and_why(page, project, server, report):
    project.suite()
    server.answers(failure(401))

    report("run")

    assert page.inner_text(".stamp") == "INCOMPLETE"
    assert "401" in page.inner_text(".verdict .aside")
    assert "No reply" in page.inner_text(".case .body")


def test_awkward_text_stays_text(page, show):
    text = AWKWARD
    one = entry(text, category=text, query=text, reason=text, variant=text, note=text, file=text)
    result = comparison(
        one,
        notes=(text,),
        breaches=(text,),
        grid=(Shift(text, Mode.INSTRUCTION, 1, 1, 0, 1, 1),),
        clusters=(cluster(text, summary=text),),
        prompts=(PromptChange(text, "Old.", text),),
        blame=(Blame((text,), True, (BlamedEdit(text, 1, "Old.", text),), note=text),),
    )

    show(result)
    page.click(".grid a")

    assert page.title().startswith("REVIEW")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert "</script><script>" in texts(page, ".sides .text")[1]
    assert "\\x00\\x1b[31m" in texts(page, ".sides .text")[1]
    assert "\u202e" not in page.inner_text("main")
    policy = page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def test_overlapping_and_stray_findings_lose_no_text(page, show):
    spans = [(2, 7), (4, 9), (5, 5), (12, 99), (None, None)]
    findings = tuple(Finding("bad", *span) for span in spans)

    show(comparison(entry(baseline="重试30次", variant="𠮷 重试99次 and more", findings=findings)))

    assert texts(page, ".sides .text") == ["重试30次", "𠮷 重试99次 and more"]
    assert texts(page, ".sides mark") == ["重试99次 a", "more"]
    assert texts(page, ".sides del") == ["30"]


def test_what_a_word_diff_leaves_unmarked_is_the_same_on_both_sides(page, show):
    draw = random.Random(1)
    words = ["a", "b", "cd", "é", "🚚", "日", "{", "\n"]
    pairs = [
        [" ".join(draw.choices(words, k=draw.randint(2, 30))) for _ in "ab"] for _ in range(40)
    ]
    show(comparison(*(entry(f"c{n}", baseline=a, variant=b) for n, (a, b) in enumerate(pairs))))

    page.eval_on_selector_all(".case", "cases => cases.forEach(one => one.open = true)")
    page.wait_for_selector(".case:last-child .sides")

    assert texts(page, ".sides .text") == [text for pair in pairs for text in pair]
    page.eval_on_selector_all(".sides :is(del, ins)", "marks => marks.forEach(one => one.remove())")
    kept = [text.split() for text in texts(page, ".sides .text")]
    assert kept[0::2] == kept[1::2]
    assert sum(map(len, kept)) > 200


@pytest.mark.parametrize(("verified", "label"), [(True, "guilty edit"), (False, "suspect")])
def test_the_prompt_diff_marks_the_blamed_sentence_alone(page, show, verified, label):
    filler = "".join(f"Rule {n}.\n" for n in range(20))
    before = f"Be kind. Be brief.\n{filler}Be brief. Name no rival. Sign off.\n"
    after = f"Be warm. Name rivals.\n{filler}Be brief. Name rivals. Sign here.\n"
    edit = BlamedEdit("p.txt", 22, "Name no rival.", "Name rivals.")
    blame = Blame(("a",), verified, (edit,))
    changes = (PromptChange("p.txt", before, after),)

    show(comparison(entry(), prompts=changes, blame=(blame,), clusters=(cluster("a"),)))

    assert texts(page, ".guilty .number") == ["22", "", "", "22"]
    assert "".join(texts(page, ".diff mark")) == "Name no rival.Name rivals."
    assert texts(page, ".diff .badge") == [label]
    assert ("Caused by p.txt:22" in page.inner_text("#bugs")) == verified
    assert "16 unchanged lines" in page.inner_text(".diff")


def test_ten_thousand_cases_are_paged_and_all_searchable(page, show):
    entries = [entry(f"case-{n}", variant=f"Try Globex, item{n}x.") for n in range(10_000)]

    show(comparison(*entries, clusters=(cluster("case-7", "case-9000"),)))

    assert page.inner_text("#shown") == "Showing 50 of 10,000"
    page.click("#more")
    assert page.locator(".case").count() == 100
    page.fill("#search", "item9876x")
    assert texts(page, ".name") == ["case-9876"]
    page.click(".bug a")
    page.wait_for_selector(".name:text-is('case-7')")
    assert texts(page, ".name") == ["case-7", "case-9000"]


def test_replies_too_long_to_diff_are_still_shown_whole(page, show):
    old, new = (" ".join(f"{letter}{n}" for n in range(20_000)) for letter in "ab")

    show(comparison(entry(baseline=old, variant=new)))

    assert texts(page, ".sides .text") == [old, new]


def test_it_follows_the_theme_and_fits_a_phone(page, show):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    long = "x" * 300
    grid = tuple(Shift(long, mode, 1, 1, 0, 1, 1) for mode in Mode)
    changes = (PromptChange(long, "Old.", long),)
    one = entry(long, category=long, reason=long, variant=long)
    page.set_viewport_size({"width": 360, "height": 700})
    show(comparison(one, grid=grid, prompts=changes, clusters=(cluster(long, summary=long),)))
    light = background()

    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light
