"""`run` checks the replies that it has while it waits for the others."""

import time

CHECK = """
    import backslide
    @backslide.check(mode="format", default=True)
    def logged(case, reply):
        with open({log!r}, "a") as log:
            print(case.query, file=log)
"""


def test_a_slow_models_replies_are_checked_meanwhile_and_each_only_once(project, server):
    log = project.write("checked.txt", "")

    def model(asked):
        query = asked.messages[-1]["content"]
        deadline = time.monotonic() + 20
        while query == "last" and "second" not in log.read_text():
            if time.monotonic() > deadline:
                return ""
            time.sleep(0.01)
        return "Fine."

    server.script = model
    project.write("mine.py", CHECK.format(log=str(log)))
    project.suite(["first", "second", "last"], checks="mine.py")
    assert project.cli("run").code == 0
    assert log.read_text().split() == ["first", "second", "last"]
