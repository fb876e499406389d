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
