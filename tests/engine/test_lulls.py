"""`run` checks the replies that it has while it waits for the others."""

import threading

from backslide.engine.checker import Checker


def test_a_slow_models_replies_are_checked_meanwhile_and_each_only_once(
    project, server, monkeypatch
):
    check, checked, second_is_checked = Checker.check_offline, [], threading.Event()

    def logged(checker, case, *rest):
        checked.append(case.query)
        if case.query == "second":
            second_is_checked.set()
        return check(checker, case, *rest)

    def model(asked):
        return "Fine." if asked.user != "last" or second_is_checked.wait(20) else ""

    monkeypatch.setattr(Checker, "check_offline", logged)
    server.script = model
    project.suite(["first", "second", "last"])
    assert project.cli("run").code == 0
    assert checked == ["first", "second", "last"]


def test_a_fast_models_replies_are_all_checked_across_batches(project, server):
    server.script = lambda asked: "No." if asked.user.endswith("99") else "Fine."
    project.suite([f"Question {n}" for n in range(600)], expect={"equals": "Fine."})
    cases = project.json("run").result["cases"]
    failed = [c["query"] for c in cases if any(r["status"] == "fail" for r in c["checks"])]
    assert (len(cases), failed) == (600, [f"Question {n}" for n in range(99, 600, 100)])
