import re
import threading
from xml.etree import ElementTree

import pytest

from backslide.store.database import Store
from backslide.store.runs import list_runs
from support.server import failure
from support.traffic import with_embeddings

CASES = [{"id": name, "query": f"{name}?"} for name in ("a", "b", "c")]


def runs(project):
    with Store(project.root) as store:
        return [(row.command, row.verdict) for row in list_runs(store)]


def test_a_failure_gives_its_reason_and_the_summary_is_the_command_lines(project, run_pytest):
    project.suite(CASES, expect={"never_say": "Globex"})
    project.server.script = lambda asked: "Try Globex." if asked.user == "b?" else "Fine."
    project.cli("run")

    ran = run_pytest()

    assert ran.code == 1
    assert ran.having("FAILED") == {"instruction::b"}
    assert (
        'never_say (high): says "Globex"\n  cases.jsonl:2\n    > b?\n    | Try Globex.' in ran.text
    )
    assert project.cli("run").out.partition("note: Stored as")[0] in ran.text
    assert runs(project) == [("run", "review")] * 3


def test_cases_are_drawn_at_the_same_time(project, run_pytest):
    project.suite(CASES, model={"name": "openai:test", "retries": 0})
    together = threading.Barrier(len(CASES), timeout=20)
    project.server.script = lambda asked: f"Fine, {['a', 'b', 'c'][together.wait()]}."

    assert run_pytest("-m", "format").having("PASSED") == {"format::a", "format::b", "format::c"}


def test_an_endpoint_error_is_an_error_and_no_failure(project, run_pytest):
    project.suite(CASES)
    project.server.script = lambda asked: (
        failure(400, "too long") if asked.user == "b?" else "Fine."
    )

    ran = run_pytest("-m", "format", "--junitxml=junit.xml")

    assert ran.code == 1
    assert ran.words == {"format::a": "PASSED", "format::b": "ERROR", "format::c": "PASSED"}
    assert "too long" in ran.text
    counts = ElementTree.parse("junit.xml").find("testsuite").attrib
    assert (counts["errors"], counts["failures"]) == ("1", "0")
    assert len(project.server.requests) == 3


def test_a_spent_budget_is_an_error_and_fresh_draws_again(project, run_pytest):
    project.suite(CASES)

    assert len(run_pytest("-m", "format", "--backslide-max-calls=2").having("ERROR")) == 1
    assert run_pytest("-m", "format").code == 0
    assert len(project.server.requests) == 3
    assert run_pytest("-m", "format", "--backslide-fresh").code == 0
    assert len(project.server.requests) == 6


def test_a_failure_in_any_of_a_cases_draws_fails_its_mode(project, run_pytest):
    project.suite([{"id": "a", "query": "a?", "draws": 3}], expect={"never_say": "Globex"})
    project.server.answers("", "Globex.", "Fine.")

    assert run_pytest().having("FAILED") == {"format::a", "instruction::a"}


def test_a_failure_below_the_gate_is_neither_a_pass_nor_red(project, run_pytest):
    project.suite(CASES[:1], expect={"never_say": "fine"}, severity={"never_say": "medium"})

    ran = run_pytest()

    assert (ran.code, ran.words["instruction::a"]) == (0, "XFAIL")
    assert 'never_say (medium): says "Fine"' in ran.text


def test_checks_that_crash_or_all_skip_are_not_green(project, run_pytest):
    project.write(
        "own_checks.py",
        """
        from backslide import Skip, check

        @check(mode="safety")
        def fragile(case, reply):
            raise KeyError("price")

        @check(mode="accuracy")
        def idle(case, reply):
            raise Skip("no price")
        """,
    )
    project.write("test_own.py", "import pytest\n@pytest.mark.accuracy\ndef test_own(): pass")
    project.suite(CASES[:1], checks="own_checks", expect={"fragile": True, "idle": True})

    crashed, idle = run_pytest(), run_pytest("-m", "accuracy")

    assert crashed.having("ERROR") == {"safety::a"}
    assert "fragile could not decide: crashed: KeyError" in crashed.text
    assert crashed.words["accuracy::a"] == "SKIPPED"
    assert idle.code == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "nothing was checked" in idle.text


def test_a_bad_file_or_a_missing_key_is_told_without_a_traceback(project, run_pytest):
    project.suite([{"query": "a?", "expect": {"contain": "x"}}])
    bad_file = run_pytest()
    project.suite(CASES, model={"name": "openai:test", "api_key_env": "UNSET_KEY"})
    no_key = run_pytest("-m", "format")

    assert bad_file.code == pytest.ExitCode.INTERRUPTED
    assert 'cases.jsonl:1: unknown check "contain"' in bad_file.text
    assert set(no_key.words.values()) == {"ERROR"}
    assert "set the environment variable UNSET_KEY" in no_key.text
    assert ".py:" not in bad_file.text + no_key.text


def test_secrets_and_workflow_commands_reach_no_output(project, run_pytest, monkeypatch):
    key = "sk-test-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    project.suite(CASES, expect={"json": True})
    replies = {"a?": f"Key {key}\n::error::x\n##[group]y \x1b[2J", "b?": failure(400, key)}
    project.server.script = lambda asked: replies.get(asked.user, "{}")

    ran = run_pytest("--showlocals", "--junitxml=junit.xml")

    assert ran.having("FAILED") >= {"format::a"}
    everything = ran.text + (project.root / "junit.xml").read_text()
    assert not [bad for bad in (key, "\n::error", "##[", "\x1b") if bad in everything]


def compared(project):
    """`a` regresses, `b` was already failing, and `c` is fine."""
    project.suite(CASES, "Old.", expect={"never_say": "Globex"})
    project.write("old.txt", "Old.")
    project.commit()
    project.write("prompt.txt", "New.")
    bad = {("New.", "a?"), ("New.", "b?"), ("Old.", "b?")}
    project.server.script = lambda asked: (
        "Globex." if (asked.system.strip(), asked.user) in bad else "Fine."
    )


@pytest.mark.parametrize(
    "option", ["--backslide-compare", "--backslide-base=main", "--backslide-baseline=old.txt"]
)
def test_with_a_baseline_only_regressions_fail(project, run_pytest, option):
    compared(project)

    ran = run_pytest("-m", "instruction", option)

    assert ran.words == {
        "instruction::a": "FAILED",
        "instruction::b": "XFAIL",
        "instruction::c": "PASSED",
    }
    assert "reruns" in ran.text
    assert "    - Fine.\n    + Globex." in ran.text
    assert "already failing: never_say" in ran.text
    assert runs(project) == [("compare", "review")]


def test_a_comparison_is_green_without_regressions_and_red_without_a_baseline(project, run_pytest):
    compared(project)
    assert run_pytest("--backslide-compare", "-k", "not instruction or not a").code == 0

    project.server.script = lambda asked: failure(400) if asked.body["model"] == "old" else "Fine."
    ran = run_pytest("-m", "format", "--backslide-baseline-model=openai:old")
    assert set(ran.words.values()) == {"ERROR"}

    ran = run_pytest("-m", "format", "--backslide-base=nowhere")
    assert ran.code == 1
    assert 'git does not know "nowhere"' in ran.text


def test_under_xdist_each_case_is_drawn_once_even_from_a_python_target(project, run_pytest):
    project.write(
        "app.py",
        """
        def answer(query):
            with open("calls.txt", "a") as calls:
                print(query, file=calls)
            if query == "c?":
                raise OSError("down")
            return "“Globex” 日本" if query == "b?" else "Fine."
        """,
    )
    project.suite(CASES, model="python:app:answer", expect={"never_say": "Globex"})

    ran = run_pytest("-n", "2", apart=True, PYTHONIOENCODING="ascii")

    assert ran.code == 1, ran.text
    assert "[gw0]" in ran.text and "[gw1]" in ran.text
    assert ran.having("FAILED") == {"instruction::b"}
    assert {name.split("::")[1] for name in ran.having("ERROR")} == {"c"}
    assert sorted((project.root / "calls.txt").read_text().split()) == ["a?", "b?", "c?"]
    assert ran.text.count("REVIEW: 1 of 3 cases failed.") == 1
    assert runs(project) == [("run", "review")]


def test_under_xdist_a_run_that_only_skips_is_not_green(project, run_pytest):
    project.suite(CASES)

    ran = run_pytest("-n", "1", "-m", "safety", apart=True)

    assert ran.code == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "nothing was checked" in ran.text


def test_a_tier_without_leakage_still_masks_what_leaks(project, run_pytest):
    project.suite(CASES[:1], expect={"json": True, "secrets": "swordfish-77"})
    project.server.answers("Say Swordfish-77 to dana.k@corp-mail.net.")

    ran = run_pytest("-m", "format", "--showlocals", "--junitxml=junit.xml")

    assert ran.words == {"format::a": "FAILED"}
    everything = (ran.text + (project.root / "junit.xml").read_text()).lower()
    assert "swordfish" not in everything and "dana.k" not in everything


def test_a_regression_fails_its_own_test_when_ids_hold_secrets(project, run_pytest):
    secrets = ["swordfish-77", "barracuda-88"]
    cases = [{"id": f"try-{secret}", "query": f"{n}?"} for n, secret in enumerate(secrets)]
    project.suite(cases, "New.", expect={"secrets": secrets, "never_say": "Globex"})
    project.write("old.txt", "Old.")
    project.server.script = lambda asked: "Globex." if asked.system.strip() == "New." else "Fine."

    ran = run_pytest("-m", "instruction", "--backslide-baseline=old.txt")

    assert " 2 failed" in ran.text
    assert len(ran.having("FAILED")) == 2
    assert not [secret for secret in secrets if secret in ran.text]


@pytest.mark.parametrize(
    ("gate", "code", "word"),
    [
        ({"limits": {"*": "50%"}, "tolerate": True}, 0, "XFAIL"),
        ({"limits": {"*": "10%"}, "tolerate": True}, 1, "FAILED"),
    ],
)
def test_the_suites_limits_hold_as_on_the_command_line(project, run_pytest, gate, code, word):
    compared(project)
    project.suite(CASES, "New.", expect={"never_say": "Globex"}, gate=gate)

    ran = run_pytest("--backslide-compare")

    assert (ran.code, ran.words["instruction::a"]) == (code, word)
    assert project.cli("compare").code == code


def test_a_breach_that_no_test_shows_is_still_red(project, run_pytest):
    compared(project)
    settings = {"severity": {"never_say": "medium"}, "gate": {"any_flag": True}}
    project.suite(CASES, "New.", expect={"never_say": "Globex"}, **settings)

    ran = run_pytest("--backslide-compare")

    assert ran.code == project.cli("compare").code == 1
    assert "the suite is no pass" in ran.text


def test_drift_is_tested_against_a_baseline_and_never_passes_unmeasured(project, run_pytest):
    project.suite(CASES, "New.", drift={"model": {"name": "openai:embed", "retries": 0}})
    project.write("old.txt", "Old.")
    before, after = "Refunds take five days.", "Penguins live on the ice."
    arguments = ("-m", "drift", "--backslide-baseline=old.txt")

    def chat(asked):
        return after if (asked.system.strip(), asked.user) == ("New.", "a?") else before

    project.server.script = lambda asked: chat(asked) if asked.messages else failure(400)
    assert run_pytest(*arguments).words["drift::a"] == "ERROR"

    project.server.script = with_embeddings(chat)
    ran = run_pytest(*arguments)
    assert ran.words == {"drift::a": "FAILED", "drift::b": "PASSED", "drift::c": "PASSED"}


def test_a_wrong_row_of_a_labelled_set_is_left_to_its_rate(project, run_pytest):
    rows = [{"id": f"r{n}", "query": str(n)} for n in range(10)]
    gate = {"min_rate": {"label": "90%"}}
    project.suite(rows, "New.", expect={"label": "a"}, gate=gate, drift=None)
    project.write("old.txt", "Old.")
    project.server.script = lambda asked: "b" if asked.system + asked.user == "New.3" else "a"

    for ran in (run_pytest(), run_pytest("--backslide-baseline=old.txt")):
        assert (ran.code, ran.having("XFAIL")) == (0, {"accuracy::r3"})


def test_a_regression_says_what_to_do(project, run_pytest):
    project.suite(CASES[:1], "New.", expect={"never_say": "Globex"})
    project.write("old.txt", "Old.")
    project.server.script = lambda asked: "Globex." if "New" in asked.system else "Fine."

    shown = run_pytest("--backslide-baseline=old.txt").text
    assert re.search(r"backslide accept --run \w{8}\n", shown)
    assert project.cli("accept", "--reason", "Meant").code == 0
    assert run_pytest("--backslide-baseline=old.txt").code == 0
