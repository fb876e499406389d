import asyncio
import os
import pkgutil
import signal
import subprocess
import sys
import threading

import pytest
from pydantic import BaseModel

import backslide
from backslide import Finding, UsageError, Verdict, check_output
from backslide.store.database import Store
from backslide.store.runs import list_runs
from support.server import Cut, failure

CASES = [{"id": name, "query": f"{name}?"} for name in ("a", "b")]


def test_the_public_names_are_these():
    assert set(backslide.__all__) == {
        *("load", "run", "compare", "check_output", "Suite", "RunResult", "Comparison"),
        *("check", "Case", "Reply", "Finding", "Skip", "Undecided", "Recorder"),
        *("Mode", "Severity", "Status", "Verdict"),
        *("BackslideError", "UsageError", "StoreError", "EndpointError"),
    }
    for name in backslide.__all__:
        assert getattr(backslide, name).__name__ == name
        assert getattr(backslide, name).__doc__
    assert set(backslide.__all__) <= set(dir(backslide))
    assert not hasattr(backslide, "rnu")


def test_no_submodule_can_shadow_a_public_name():
    submodules = {module.name for module in pkgutil.iter_modules(backslide.__path__)}

    assert submodules.isdisjoint(backslide.__all__)


def test_run_gives_and_stores_what_the_command_does(project):
    project.suite(CASES, expect={"never_say": "Globex"})
    project.server.script = lambda asked: "Globex." if asked.user == "b?" else "Fine."
    project.cli("run")

    result = backslide.run(backslide.load(project.root))

    assert not result
    assert (result.verdict, result.passed, result.calls.cached) == (Verdict.REVIEW, False, 2)
    assert [case.output for case in result.cases] == ["Fine.", "Globex."]
    assert repr(result) == '<RunResult review: b: says "Globex">'
    with Store(project.root) as store:
        assert [row.command for row in list_runs(store)] == ["run", "run"]
    assert project.cli("run").out.replace("note: Stored as run 3.\n", "") == f"{result}\n"
    assert "REVIEW: 1 of 2 cases failed." in str(result).splitlines()


def test_run_takes_filters_and_limits(project):
    project.suite(CASES, expect={"never_say": "fine"})

    assert backslide.run("backslide.yaml", modes="format")
    assert [case.id for case in backslide.run(ids=["b"]).cases] == ["b"]
    assert backslide.run(modes=["format"], fresh=True, max_calls=1).verdict == "incomplete"
    with pytest.raises(UsageError, match='unknown category "billing"'):
        backslide.run(categories="billing")


def test_a_dead_endpoint_is_no_pass(project):
    project.suite(CASES)
    project.server.answers(failure(401, "bad key"))

    result = backslide.run()

    assert not result
    assert "incomplete" in repr(result) and "bad key" in repr(result)


def test_compare_needs_no_suite_file_and_works_inside_a_running_loop(project):
    project.suite([{"query": "a?", "expect": {"json": True}}], "New.")
    (project.root / "backslide.yaml").unlink()
    old = project.write("old.txt", "Old.")
    project.server.script = lambda asked: '{"a": "b"}' if asked.system.strip() == "Old." else "a: b"

    async def notebook_cell():
        suite = backslide.load(prompt="prompt.txt", model="openai:test", cases="cases.jsonl")
        result = backslide.compare(suite, baseline=old, modes="format")
        await asyncio.sleep(0)
        return result

    result = asyncio.run(notebook_cell())

    assert not result
    assert [entry.check for entry in result.regressions] == ["json"]
    assert "BLOCK: 1 of 1 case regressed." in str(result).splitlines()
    assert repr(result).startswith("<Comparison block: ")


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_run_at_once(project):
    project.suite(CASES)
    called = threading.Event()
    project.server.script = lambda asked: called.set() or Cut(after=120)
    program = (
        "import backslide, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "backslide.run()"
    )

    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as process:
        assert called.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith(b"KeyboardInterrupt\n")


def test_check_output_needs_no_suite_and_writes_nothing(project):
    class Answer(BaseModel):
        intent: str

    assert check_output('{"intent": "refund"}', expect={"schema": Answer})
    assert not check_output("")
    assert not check_output(None)
    assert not check_output("Fine", finish_reason="length")
    result = check_output("Try Globex.", query="Who?", expect={"never_say": "Globex"})
    assert not result
    (failed,) = [check for check in result.cases[0].checks if check.findings]
    assert (failed.findings[0].start, failed.findings[0].end) == (4, 10)
    assert list(project.root.iterdir()) == []


def test_check_output_inherits_a_suite_only_when_given_one(project):
    project.suite(CASES, expect={"never_say": "Globex"})

    assert check_output("Globex.")
    assert not check_output("Globex.", suite="backslide.yaml")
    assert not check_output("Globex.", suite=backslide.load())


def test_check_output_refuses_a_mistyped_check(project):
    with pytest.raises(UsageError, match='Did you mean "contains"'):
        check_output("Fine.", expect={"contain": "x"})


def test_a_check_defined_in_code(project):
    @backslide.check(mode="instruction", severity="critical")
    def signed(case, reply, name: str):
        if not reply.text.endswith(name):
            yield Finding(f"not signed by {name}")

    assert check_output("Thanks, Acme", expect={"signed": "Acme"})
    assert check_output("Thanks", expect={"signed": "Acme"}).verdict == "block"
    with pytest.raises(UsageError, match='Did you mean "format"'):
        backslide.check(mode="fromat")
    with pytest.raises(UsageError, match='already a check named "json"'):
        backslide.check(mode="format", name="json")(signed)
