"""The user's processes: a job or a command that hangs or crashes harms no other."""

import asyncio

import pytest

from backslide.core.errors import EndpointError
from backslide.programs.processes import output_of
from backslide.programs.workdir import Workdir
from backslide.programs.workers import Code, NotRun, Thrown, Worker


@pytest.fixture
def node(tmp_path):
    yield (worker := Worker("javascript", Workdir(tmp_path), 30))
    worker.stop()


def together(worker, *sources):
    async def run():
        jobs = (worker.run(Code("javascript", source), {}) for source in sources)
        return await asyncio.gather(*jobs, return_exceptions=True)

    return asyncio.run(run())


def test_a_job_that_waits_holds_up_no_other(node):
    waits = "return new Promise((done) => { globalThis.wake = done })"
    answers = together(node, waits, "console.log('\\0answer 1'); wake('a'); return 'b'", "throw 1")
    assert [answers[0].value, answers[1].value, type(answers[2])] == ["a", "b", Thrown]


def test_a_crash_says_why_and_the_next_job_gets_a_new_process(node):
    with pytest.raises(NotRun, match=r"status 3\. no disk"):
        node.call(Code("javascript", "console.error('no disk'); process.exit(3)"), {})
    assert node.call(Code("javascript", "return n"), {"n": "x" * 10**6}) == "x" * 10**6


def test_a_job_that_another_held_up_is_run_again(tmp_path):
    worker = Worker("javascript", Workdir(tmp_path), 0.3)

    async def run():
        hog = worker.run(Code("javascript", "for (;;);"), {})
        other = worker.run(Code("javascript", "return 1"), {}, seconds=30)
        return await asyncio.gather(hog, other, return_exceptions=True)

    hog, other = asyncio.run(run())
    worker.stop()
    assert (str(hog), other.value) == ("timed out after 0.3 s", 1)


def test_a_command_is_not_kept_waiting_by_its_child_and_cannot_print_for_ever(tmp_path):
    def output(script):
        return asyncio.run(output_of(["sh", "-c", script], b"", Workdir(tmp_path), 30, "it"))

    assert output("sleep 60 & echo Fine.") == "Fine.\n"
    with pytest.raises(EndpointError, match="printed over"):
        output("yes")
