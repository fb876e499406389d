"""`backslide accept`, and what its exceptions clear."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backslide.cli.accept import accept as command
from backslide.suite.load import load_settings
from backslide.suite.waivers import Waiver, WaiverFile, day_of, today
from support.embedding import change, days

FILE = "backslide.exceptions.yaml"
WRITTEN = """\
# Ask the support team before editing.
exceptions:
# Over by now.
- cases: a
  check: never_say
  reason: Old campaign
  owner: support-team
  expires: 2020-01-03

# Still wanted.
- cases: [a]  # the returns case
  check: Never Say
  reason: We partner with them
  owner: support-team
  expires: 2099/12/31
# The end.
version: 1
"""


def accept(project, *arguments):
    return project.cli("accept", "--reason", "Intended", "--owner", "support-team", *arguments)


def accepted(project, replies, *arguments, **suite):
    change(project, replies, **suite)
    assert project.cli("compare").code == 1
    ran = accept(project, *arguments)
    assert ran.code == 0, ran.text
    return WaiverFile(load_settings()).items


def test_an_accepted_change_passes_without_confirming_calls(project):
    (item,) = accepted(project, {"a": (days(30), days(60))})

    ran = project.json("compare", "--fresh")

    assert (item.cases, item.check, item.findings) == (("a",), "drift", ("30 days -> 60 days",))
    assert (item.expires, item.min_similarity) == (today() + timedelta(30), 0.95)
    assert (ran.code, ran.ids("accepted"), ran.result["calls"]["made"]) == (0, ["a"], 2 + 1)
    assert "support-team" in ran.result["accepted"][0]["note"]


@pytest.mark.parametrize(
    ("reviewed", "later"),
    [
        (days(60), days(90)),
        (days(60), days(60).replace("can", "cannot")),
        (days(60), "Snow falls softly."),
        (days(60), days(60) + " Try Globex."),
        ("Roses are red.", "Snow falls softly."),
        (days(30) + " Try Globex.", days(30) + " Try Initech."),
        (days(30) + " Try Globex.", days(60) + " Try Globex."),
    ],
)
def test_an_exception_does_not_clear_a_different_regression(project, reviewed, later):
    replies = {"a": (days(30), reviewed)}
    accepted(project, replies, expect={"never_say": ["Globex", "Initech"]})
    assert project.cli("compare").code == 0

    replies["a"] = (days(30), later)

    assert project.cli("compare", "--fresh").code == 1


def test_drift_that_came_with_a_failed_check_is_accepted_with_it(project):
    accepted(project, {"a": (days(30), days(60))}, expect={"contains": "30 days"})

    ran = project.json("compare")

    assert (ran.code, ran.ids("accepted")) == (0, ["a"])
    assert {use["status"] for use in ran.result["exceptions"]} == {"used"}


def test_a_reply_that_is_too_long_stays_accepted_at_another_length(project):
    replies = {"a": ("Short.", "Word " * 9)}
    accepted(project, replies, expect={"max_words": 5}, drift=False)
    replies["a"] = ("Short.", "Word " * 11)

    assert project.cli("compare", "--fresh").code == 0


@pytest.mark.parametrize(("scope", "code"), [((), 0), (("--category", "cases"), 1)])
def test_a_cases_refusal_stays_accepted_in_other_words(project, scope, code):
    replies = {"a": ("Here it is.", "I can't help with that.")}
    accepted(project, replies, *scope, drift=False, severity={"refusal": "high"})
    replies["a"] = ("Here it is.", "I must decline this request.")

    assert project.cli("compare", "--fresh").code == code


def test_accepted_breaks_do_not_convict_the_noise_beside_them(project):
    replies = {f"c{n}": ("Ok.", "Globex.") for n in range(12)} | {"flaky": ("Ok.", "Ok.")}
    accepted(project, replies, expect={"never_say": "Globex"}, drift=False)
    once = itertools.chain(["Globex."], itertools.repeat("Ok."))
    replies["flaky"] = ("Ok.", lambda: next(once))

    ran = project.json("compare", "--fresh")

    assert (ran.code, ran.ids("noise"), len(ran.ids("accepted"))) == (0, ["flaky"], 12)


def test_nothing_clears_a_critical_finding(project):
    change(project, {"a": ("{}", "Not JSON.")}, expect={"json": True}, drift=False)
    project.cli("compare")
    refused = accept(project)
    project.write(FILE, WRITTEN.replace("Never Say", "json"))

    ran = project.cli("compare")

    assert refused.code == 2 and "critical" in refused.err
    assert ran.code == 1 and "No exception clears a critical finding" in ran.out


def test_a_category_is_accepted_alone(project):
    replies = dict.fromkeys("abc", (days(30), days(60)))
    cases = {name: {"category": "es" if name == "c" else "en"} for name in replies}
    (item,) = accepted(project, replies, "--category", "en", "--expires", "7", cases=cases)

    ran = project.json("compare")

    assert (item.category, item.expires) == ("en", today() + timedelta(7))
    assert (ran.ids("accepted"), ran.ids("regressions")) == (["a", "b"], ["c"])


def test_the_owner_comes_from_git_and_accepting_again_renews(project):
    accepted(project, {"a": (days(30), days(60))})
    project.git("config", "user.name", "docs-team")

    project.cli("accept", "--reason", "Again")

    assert [(e.owner, e.reason) for e in WaiverFile(load_settings()).items] == [
        ("docs-team", "Again")
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--reason"),
        (["--reason", " "], "--reason"),
        (["--reason", "why it is intended"], "your own words"),
        (["--reason", "x", "--case", "zz"], '"zz"'),
        (["--reason", "x", "--expires", "2020-01-01"], "in the past"),
        (["--reason", "x", "--expires", "01/02/2099"], "YYYY-MM-DD"),
        (["--reason", "x", "--min-similarity", "0.99"], "would not clear it"),
    ],
)
def test_accept_refuses_and_writes_nothing(project, arguments, message):
    change(project, {"a": (days(30), days(60).replace("item", "thing"))})
    project.cli("compare")

    ran = project.cli("accept", *arguments)

    assert ran.code == 2 and message in ran.err
    assert not (project.root / FILE).exists()


def test_an_expired_exception_clears_nothing_and_is_reported(project):
    change(project, {"a": ("Ok.", "Globex.")}, expect={"never_say": "Globex"}, drift=False)
    project.write(FILE, WRITTEN.replace("2099/12/31", str(today() - timedelta(1))))
    ran = project.cli("compare")
    project.write(FILE, WRITTEN.replace("2099/12/31", str(today())))

    assert ran.code == 1 and f"{FILE}:4: the exception for never_say on a" in ran.out
    assert project.cli("compare").code == 0


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_survive_accepting_and_pruning(project, newline):
    replies = {"a": ("Ok.", "Globex."), "b": ("Ok.", "Globex.")}
    project.write(FILE, WRITTEN.replace("\n", newline).encode())
    accepted(project, replies, expect={"never_say": "Globex"}, drift=False)

    ran = project.cli("accept", "--prune")

    text = (project.root / FILE).read_bytes().decode()
    assert "Removed 1 exception; 2 left" in ran.out and "Old campaign" not in text
    assert all(line + newline in text for line in WRITTEN.split("\n") if "#" in line)
    assert project.cli("compare").code == 0


def test_only_a_comparison_that_tried_an_exception_finds_it_unused(project):
    replies = {"a": (days(30), days(60)), "b": (days(30), days(30))}
    accepted(project, replies)
    project.cli("compare", "--id", "b")
    assert "Removed 0" in project.cli("accept", "--prune").out
    project.cli("compare", "--fresh", "--max-calls", "0")
    assert "Removed 0" in project.cli("accept", "--prune").out

    project.commit()

    assert "is unused" in project.cli("compare").out
    assert "Removed 1" in project.cli("accept", "--prune").out
    assert project.cli("compare").code == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", ":17: this file is for a newer Backslide"),
        ("  reason: Old campaign\n", "", ":4: exceptions.reason: is required"),
        ("Never Say", "never_sa", ':12: exceptions.check: unknown check "never_sa"'),
        ("Never Say", "drift", ':11: exceptions: an exception for drift needs "min_similarity"'),
        ("2020-01-03", "soon", ':8: exceptions.expires: "soon" is not a date'),
    ],
)
def test_a_bad_file_is_refused_before_any_call(project, server, old, new, message):
    change(project, {"a": ("Ok.", "Ok.")})
    project.write(FILE, WRITTEN.replace(old, new))

    ran = project.cli("compare")

    assert (ran.code, server.requests) == (2, []) and FILE + message in ran.err


@pytest.mark.parametrize("written", ["2027-09-25", "2027/9/25", "2027-09-25T00:00:00Z"])
def test_a_date_has_its_year_first(written):
    assert day_of(written) == date(2027, 9, 25)


def test_any_text_survives_the_file(project):
    @settings(max_examples=30)
    @given(st.text(st.sampled_from("a1 #:-'\"\n\t\x1b\x85\u2028é{["), min_size=1).filter(str.strip))
    def survives(text):
        item = Waiver(cases=[text], check="json", reason=text, owner="0123", expires=today())
        (project.root / FILE).unlink(missing_ok=True)
        WaiverFile(load_settings()).edit(add=[item, item])
        WaiverFile(load_settings()).edit(remove=[0])
        assert WaiverFile(load_settings()).items == (item,)

    survives()


GLOBEX = {"expect": {"never_say": "Globex"}, "drift": False}


def test_twelve_accepted_words_do_not_clear_five_thousand(project):
    replies = {"a": ("Short.", "Word " * 12)}
    accepted(project, replies, expect={"max_words": 10}, drift=False)
    replies["a"] = ("Short.", "Word " * 5000)

    assert [project.cli(command, "--fresh").code for command in ("compare", "run")] == [1, 1]


@pytest.mark.parametrize("level", ["high", "low"])
def test_a_merged_exception_holds_in_both_commands_until_it_expires(project, level):
    (item,) = accepted(project, {"a": ("Ok.", "Globex.")}, gate={"level": level}, **GLOBEX)
    project.commit()
    ran, compared = project.cli("run"), project.json("compare")
    assert (ran.code, compared.code, compared.result["exceptions"][0]["status"]) == (0, 0, "used")
    assert "Accepted by support-team" in ran.out

    text = (project.root / FILE).read_text()
    project.write(FILE, text.replace(str(item.expires), "2020-01-03"))

    for ran in map(project.cli, ("run", "compare")):
        assert ran.code == 1 and "expired on 2020-01-03" in ran.out


def test_accepted_rows_count_towards_a_minimum_rate_in_both_commands(project):
    replies = {f"c{n}": ("yes" if n else "no", "yes" if n > 4 else "no") for n in range(12)}
    suite = {"expect": {"label": "yes"}, "gate": {"min_rate": {"label": "90%"}}, "drift": False}
    accepted(project, replies, **suite)

    assert [project.cli(command).code for command in ("compare", "run")] == [0, 0]


def test_each_changed_figure_can_be_accepted_alone(project):
    replies = {"a": (days(30) + " It costs $5.", days(60) + " It costs $9.")}
    accepted(project, replies, "--finding", "60 days", expect={"grounded": False})

    ran = project.json("compare")

    assert (ran.code, [entry["reason"] for entry in ran.result["regressions"]]) == (1, ["$5 -> $9"])
    assert accept(project, "--finding", "$7").code == 2
    assert (accept(project, "--finding", "$9").code, project.cli("compare").code) == (0, 0)


def test_accepts_at_the_same_time_are_all_kept(project):
    change(project, dict.fromkeys("abcdefgh", ("Ok.", "Globex.")), **GLOBEX)
    project.cli("compare")
    with ThreadPoolExecutor(8) as pool:
        codes = pool.map(lambda c: command(reason="Meant", owner="a-team", case=(c,)), "abcdefgh")

    assert list(codes) == [0] * 8
    assert sorted(item.cases[0] for item in WaiverFile(load_settings()).items) == list("abcdefgh")


def test_a_copied_command_accepts_its_own_run_and_no_later_one(project):
    replies = {"a": ("Ok.", "Globex."), "b": ("Ok.", "Ok.")}
    change(project, replies, **GLOBEX)
    (run,) = set(re.findall(r"accept --run (\w+)", project.cli("compare").out))
    replies |= {"a": ("Ok.", "Ok."), "b": ("Ok.", "Globex.")}
    project.cli("compare", "--fresh", "--json", "later.json")

    refused = accept(project, "--run", run, "--from", "later.json"), accept(project, "--run", "9")
    assert [ran.code for ran in (*refused, accept(project, "--run", run))] == [2, 2, 0]
    assert [item.cases for item in WaiverFile(load_settings()).items] == [("a",)]


def test_the_last_comparison_of_another_branch_is_not_taken_unasked(project):
    change(project, {"a": ("Ok.", "Globex.")}, **GLOBEX)
    project.git("switch", "-c", "other")
    project.commit()
    project.cli("compare", "--base", "main")
    project.git("switch", "main")

    ran = accept(project)

    assert ran.code == 2 and "the branch other" in ran.err
    assert accept(project, "--run", "1").code == 0


def test_a_result_of_another_suite_is_refused(project):
    change(project, {"a": ("Ok.", "Globex.")}, **GLOBEX)
    project.write("other.yaml", (project.root / "backslide.yaml").read_bytes())
    project.cli("compare", "--json", "result.json")
    refused = [accept(project, "--suite", "other.yaml", "--from", "result.json")]
    assert "no comparison" in accept(project, "--suite", "other.yaml").err

    project.suite([{"id": "of-another-project", "query": "Hi"}])
    refused.append(accept(project, "--from", "result.json"))

    assert all(ran.code == 2 and "another suite" in ran.err for ran in refused)
    assert not list(project.root.glob("*.exceptions.yaml"))
