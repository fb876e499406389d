import itertools
import json

import pytest

import backslide.pytest_plugin
from backslide.pytest_plugin.session import names_in
from backslide.suite.settings import SUITE_NAMES

CASES = [
    {"id": "greet", "query": "Hello?"},
    {"id": "hours", "query": "When?", "expect": {"contains": "fine"}},
    {"id": "rival", "query": "Who else?", "expect": {"never_say": "Globex"}},
]
OWN_TESTS = """
    import pytest

    @pytest.mark.slow
    def test_slow(): pass

    @pytest.mark.tool
    def test_tool(): pass

    def test_plain(): pass
"""


@pytest.fixture(autouse=True)
def suite(project):
    project.suite(CASES)


def asked(project):
    return sorted(request.user for request in project.server.requests)


def test_one_test_for_each_mode_and_case_grouped_by_mode(project, run_pytest):
    ran = run_pytest("backslide.yaml", "--strict-markers", "-W", "error")

    assert ran.code == 0, ran.text
    passed = {"format::greet", "format::hours", "accuracy::hours", "instruction::rival"}
    assert passed <= ran.having("PASSED")
    assert "accuracy::greet" not in ran.words
    modes = [mode for mode, _ in itertools.groupby(name.split("::")[0] for name in ran.words)]
    assert len(modes) == len(set(modes))
    assert asked(project) == ["Hello?", "When?", "Who else?"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "accuracy or safety"],
        ["backslide.yaml::accuracy"],
        ["backslide.yaml::accuracy::hours"],
        [".", "-k", "accuracy and hours"],
    ],
)
def test_only_selected_cases_are_drawn(project, run_pytest, arguments):
    ran = run_pytest(*arguments)

    assert ran.having("PASSED") == {"accuracy::hours"}
    assert asked(project) == ["When?"]


@pytest.mark.parametrize("flag", ["--collect-only", "--setup-plan"])
def test_collection_draws_and_writes_nothing(project, run_pytest, flag):
    assert run_pytest(flag).code == 0
    assert asked(project) == []
    assert not (project.root / ".backslide").exists()


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("fromat or tools", 'unknown mode "fromat". Did you mean "format"?'),
        ("not leakge", 'unknown mode "leakge". Did you mean "leakage"?'),
        ("Format", 'Did you mean "format"?'),
        ("format or hallucinated", 'unknown mode "hallucinated"'),
    ],
)
def test_a_mistyped_mode_is_an_error_that_names_it(project, run_pytest, expression, said):
    project.write("test_own.py", OWN_TESTS)

    ran = run_pytest("-m", expression)

    assert ran.code == pytest.ExitCode.USAGE_ERROR
    assert said in ran.text
    assert asked(project) == []


@pytest.mark.parametrize(
    ("arguments", "passed"),
    [
        (["-m", "slow"], {"test_own.py::test_slow"}),
        (["-m", "tool or retired"], {"test_own.py::test_tool"}),
        (["-m", "slow or accuracy"], {"test_own.py::test_slow", "accuracy::hours"}),
        (["-m", "accuracy or gpu(count=2)"], {"accuracy::hours"}),
        (["backslide.yaml", "-m", "accuracy and not (slow or flaky)"], {"accuracy::hours"}),
    ],
)
def test_a_projects_own_markers_keep_working(project, run_pytest, arguments, passed):
    project.write("test_own.py", OWN_TESTS)
    project.write("pytest.ini", "[pytest]\nmarkers =\n  gpu(count): needs one\n")

    ran = run_pytest(*arguments)

    assert (ran.code, ran.having("PASSED")) == (0, passed)


def test_names_are_read_with_their_sense():
    names = names_in("a and not (b or not c) or not not d and e(x='not (', y=1) or not f")

    assert names == {"a": True, "b": False, "c": True, "d": True, "e": True, "f": False}


def test_a_mode_that_nothing_tests_is_skipped_as_never_tested(project, run_pytest):
    ran = run_pytest()

    assert ran.words["safety::never-tested"] == "SKIPPED"
    assert "backslide.yaml: safety: never tested" in ran.text
    assert "tools: never tested" in ran.text
    assert not [name for name in ran.having("PASSED") if name.startswith("tools")]

    project.suite(CASES, not_applicable="safety")
    assert "safety::never-tested" not in run_pytest().words


@pytest.mark.parametrize("mode", ["safety", "drift", "tools"])
def test_a_run_that_only_skips_is_not_green(project, run_pytest, mode):
    ran = run_pytest("-m", mode)

    assert ran.code == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "never tested" in ran.text
    assert "nothing was checked" in ran.text


def test_tone_runs_only_when_named_and_never_fails(project, run_pytest):
    project.write(
        "own_checks.py",
        """
        from backslide import check

        @check(mode="tone")
        def warm(case, reply):
            if case.id == "hours":
                raise RuntimeError("no score")
            return "cold"
        """,
    )
    project.suite(CASES, checks="own_checks", expect={"warm": True})

    for arguments in ([], ["-m", "not format"], ["-m", "not tone"]):
        assert not [name for name in run_pytest(*arguments).words if name.startswith("tone")]
    for arguments in (["-m", "tone"], ["backslide.yaml::tone"], ["-m", "format or tone"]):
        ran = run_pytest(*arguments)
        assert ran.code == 0
        assert ran.having("XFAIL") == {"tone::greet", "tone::rival"}
        assert ran.words["tone::hours"] == "SKIPPED"


def test_last_failed_redraws_only_what_failed_whatever_its_id(project, run_pytest):
    project.suite([*CASES, {"id": "v1.2::odd[x]", "query": "Odd?", "expect": {"json": True}}])
    run_pytest()
    project.server.requests.clear()

    ran = run_pytest("--last-failed", "--backslide-fresh")

    assert ran.words == {"format::v1.2:odd(x)": "FAILED"}
    assert asked(project) == ["Odd?"]


def test_each_suite_in_a_tree_is_drawn_on_its_own(project, run_pytest):
    project.write("other/backslide.yml", {"model": "openai:other", "cases": "c.jsonl"})
    project.write("other/c.jsonl", [{"id": "greet", "query": "Other?", "expect": {"json": True}}])

    ran = run_pytest("-m", "format")

    assert ran.having("FAILED") == {"other/backslide.yml::format::greet"}
    assert ran.words["format::greet"] == "PASSED"


def test_a_suite_file_of_another_name_is_collected_only_when_named(project, run_pytest):
    (project.root / "backslide.yaml").rename("backslide.staging.yaml")

    assert run_pytest().words == {}
    assert "backslide.staging.yaml::format::greet" in run_pytest("backslide.staging.yaml").words
    assert backslide.pytest_plugin._SUITE_NAMES == SUITE_NAMES


def test_our_options_without_a_suite_are_an_error(project, run_pytest):
    project.write("test_own.py", OWN_TESTS)

    ran = run_pytest("test_own.py", "--backslide-compare")

    assert ran.code == pytest.ExitCode.USAGE_ERROR
    assert "no suite file was collected" in ran.text


def test_the_modes_are_listed_as_markers(run_pytest):
    assert "@pytest.mark.fabrication" in run_pytest("--markers").text


def test_in_a_project_with_no_suite_the_plugin_does_nothing(project, run_pytest):
    (project.root / "backslide.yaml").unlink()
    project.write(
        "test_own.py",
        """
        import json, sys

        def test_modules(pytestconfig):
            ours = [name for name in sys.modules if name.startswith(("backslide", "pydantic"))]
            print("loaded:", json.dumps(sorted(ours)))
            assert not [line for line in pytestconfig.getini("markers") if "Backslide" in line]
        """,
    )
    before = sorted(project.root.rglob("*"))

    arguments = ["-p", "no:cacheprovider", "-p", "no:langsmith_plugin", "-m", "not fromat"]
    ran = run_pytest(*arguments, apart=True, PYTHONDONTWRITEBYTECODE="1")

    assert ran.code == 0, ran.text
    assert f"loaded: {json.dumps(['backslide', 'backslide.pytest_plugin'])}" in ran.text
    assert sorted(project.root.rglob("*")) == before
