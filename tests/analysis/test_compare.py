"""`backslide compare`, end to end, against a scripted server."""

from backslide.checks.registry import all_checks

CASES = [{"id": name, "query": f"About {name}"} for name in ("a", "b", "c")]


def test_one_broken_case_is_confirmed_and_a_rerun_is_free(project, server):
    project.suite(CASES, "Old.", expect={"never_say": "Globex"})
    project.commit()
    project.write("prompt.txt", "New.")
    server.script = lambda a: "Try Globex." if (a.system, a.user) == ("New.", "About b") else "Ok."

    ran = project.json("compare")

    assert (ran.code, ran.result["verdict"], ran.ids("regressions")) == (1, "review", ["b"])
    assert 'instruction: b: says "Globex" (5 of 5 reruns)' in ran.out
    assert ran.result["calls"]["made"] == len(server.requests) == 16
    again = project.json("compare")
    assert (again.code, again.result["calls"]["made"]) == (1, 0)


def two_prompts(project, script, cases=CASES, **settings):
    """Compare "Old." with "New.", where `script(side, user)` replies."""
    project.suite(cases, "New.", **settings)
    project.write("old.txt", "Old.")
    project.server.script = lambda asked: script(asked.system, asked.user)
    return project.json("compare", "--baseline", "old.txt")


def test_a_swap_is_one_regression_and_one_fix(project):
    good = {("Old.", "About a"), ("New.", "About b")}
    ran = two_prompts(
        project, lambda *asked: "{}" if asked in good else "No.", expect={"json": True}
    )
    assert [ran.ids(name) for name in ("regressions", "fixes", "already_failing")] == [
        ["a"],
        ["b"],
        ["c"],
    ]
    result = ran.result
    assert (result["verdict"], result["pass"], result["format_version"]) == ("block", False, 1)
    assert (result["total_tests"], result["regressions_found"]) == (3, 1)
    assert result["regression_rate"] == 1 / 3
    entry = result["regressions"][0]
    assert (entry["check"], entry["mode"], entry["severity"]) == ("json", "format", "critical")
    assert (entry["query"], entry["baseline"], entry["variant"]) == ("About a", "{}", "No.")
    assert entry["diff"].endswith("-{}\n+No.")


def test_a_flip_that_does_not_repeat_is_noise(project):
    replies = iter(["Globex"])
    ran = two_prompts(
        project,
        lambda side, _: next(replies, "Ok.") if side == "New." else "Ok.",
        CASES[:1],
        expect={"never_say": "Globex"},
    )
    assert (ran.code, ran.ids("noise")) == (0, ["a"])
    assert "did not repeat" in ran.out


def test_a_failure_below_the_gate_is_a_flag_and_costs_no_rerun(project):
    settings = {"expect": {"contains": "Old"}, "severity": {"contains": "medium"}}
    ran = two_prompts(project, lambda side, _: side, **settings)
    assert (ran.code, len(ran.result["flags"]), ran.result["calls"]["made"]) == (0, 3, 6)
    assert two_prompts(project, lambda side, _: side, gate="medium", **settings).code == 1


def test_a_suspect_that_the_budget_leaves_unconfirmed_is_no_pass(project):
    two_prompts(project, lambda side, _: side, CASES[:1], expect={"contains": "Old"})
    ran = project.json("compare", "--baseline", "old.txt", "--fresh", "--max-calls", 4)
    assert (ran.code, ran.ids("flags"), ran.result["calls"]["made"]) == (3, ["a"], 4)


def test_a_run_in_which_no_check_applies_is_no_pass(project):
    project.suite(expect={name: False for name, check in all_checks().items() if check.default})
    ran = project.cli("run")
    assert ran.code == 3
    assert "nothing was checked" in ran.out
