"""The store, through real SQLite and real processes."""

import asyncio
import re
import signal
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from backslide.core.errors import StoreError
from backslide.engine.engine import Engine
from backslide.engine.side import LiveSide
from backslide.results.history import stored
from backslide.results.run import RunResult
from backslide.store.database import Store
from backslide.store.runs import list_runs, save_run
from backslide.suite.load import load_suite
from support.server import Cut, failure

MANY = [f"Question {n}" for n in range(30)]


def sql(project, statement):
    with closing(sqlite3.connect(project.root / ".backslide/store.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def made(project, *flags):
    return project.json("run", *flags).result["calls"]["made"]


def test_repeats_are_independent_and_a_rerun_gives_the_same(project, server):
    project.suite(model={"name": "openai:m", "params": {"seed": 7}})
    server.answers("A", "B", "C", "D")

    async def three():
        async with Engine(suite := load_suite()) as engine:
            return [
                (await LiveSide(engine, suite.version).draw(suite.cases[0], n)).text
                for n in range(3)
            ]

    assert asyncio.run(three()) == asyncio.run(three()) == ["A", "B", "C"]
    assert [asked.body["seed"] for asked in server.requests] == [7, 8, 9]


def test_any_change_to_the_request_or_endpoint_is_a_new_call(project, server):
    for settings in (
        {},
        {"model": {"name": "openai:test", "params": {"temperature": 0}}},
        {"model": {"name": "openai:test", "base_url": f"{server.url}/other"}},
        {"tools": [{"name": "find"}]},
        {"tools": [{"name": "find", "description": "Finds."}]},
    ):
        project.suite(**settings)
        assert (made(project), made(project)) == (1, 0)


def test_an_error_is_not_cached(project, server):
    project.suite()
    server.answers(failure(400), "Fine.")
    assert [project.cli("run").code for _ in range(2)] == [3, 0]


def test_replies_expire_and_fresh_bypasses_them(project):
    project.suite(["Twin", "Twin"])
    assert (made(project), made(project, "--fresh"), made(project)) == (1, 1, 0)
    sql(project, "UPDATE replies SET created = created - 8 * 86400")
    assert made(project) == 1
    project.suite(["Twin"], cache_days=0)
    assert made(project) == 1


def test_a_dry_run_counts_calls_and_a_budget_caps_them(project, server):
    project.suite(MANY)
    assert "30 calls would be made" in project.cli("run", "--dry-run").out
    assert (project.cli("run", "--max-calls", 0).code, server.requests) == (3, [])
    ran = project.cli("run", "--max-calls", 12)
    assert (ran.code, len(server.requests)) == (3, 12)
    assert "budget of 12 calls" in ran.out
    assert "18 calls would be made for 30 cases (12 cached)" in project.cli("run", "--dry-run").out


def test_awkward_characters_survive_the_store(project, server):
    server.answers("x\ud83d \0 \x1b[31m 日本")
    project.suite(expect={"equals": "y"})
    first, again = project.json("run"), project.json("run")
    assert first.result["cases"] == again.result["cases"]
    assert "\x1b" not in first.out
    with Store(project.root) as store:
        assert stored(store, 2, RunResult).cases[0].output == "x\ufffd \0 \x1b[31m 日本"


def test_four_processes_share_one_store(project):
    project.suite([{"query": q, "category": str(n % 4)} for n, q in enumerate(MANY)])
    processes = [project.spawn("run", "--category", n) for n in range(4)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, outputs
    assert made(project) == 0
    with Store(project.root) as store:
        assert len(list_runs(store)) == 5


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_run_loses_only_the_calls_in_flight(project, server, name, code):
    project.suite(MANY, concurrency=2)
    stuck = threading.Barrier(3)

    def script(asked):
        if MANY.index(asked.user) < 20:
            return "Fine."
        stuck.wait(60)
        return Cut(after=60)

    server.script = script
    process = project.spawn("run")
    stuck.wait(60)
    process.send_signal(getattr(signal, name))
    assert b"Traceback" not in process.communicate()[0]
    server.answers("Fine.")
    assert (process.returncode, made(project)) == (code, 10)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda p: p.write(".backslide/store.db", b"not a database" * 100), "store is damaged"),
        (lambda p: sql(p, "UPDATE replies SET reply = '{'"), "store is damaged"),
        (lambda p: sql(p, "PRAGMA user_version = 99"), "a newer Backslide wrote this store"),
    ],
)
def test_a_store_that_cannot_be_used_says_why(project, server, harm, message):
    project.suite()
    project.cli("run")
    harm(project)
    ran = project.cli("run")
    assert (ran.code, len(server.requests)) == (2, 1)
    assert message in ran.err


def test_a_full_disk_is_named(project):
    with Store(project.root) as store:
        store.query("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="the disk is full"):
            save_run(store, "run", "", "pass", (f"{hash(str(n))}" for n in range(50_000)))


def test_an_unwritable_report_path_costs_no_call(project, server):
    project.suite()
    ran = project.cli("run", "--json", "prompt.txt/result.json")
    assert (ran.code, server.requests) == (2, [])
    assert "cannot be written" in ran.err


def test_a_run_on_stored_replies_alone_says_so_and_how_old_they_are(project, server):
    project.suite()
    assert project.json("run").result["notes"] == []
    (note,) = project.json("run").result["notes"]
    assert re.match(r"The model was not called: .* oldest from \d{4}-\d\d-\d\d .*--fresh", note)
