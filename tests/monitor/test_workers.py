"""On real Dask schedulers with two worker processes, on loopback."""

import gzip
import logging
import shutil

import pytest
from distributed import LocalCluster

from support.traffic import GOOD, counts, exchange, traffic, with_embeddings

OWN_CHECKS = """
    import os, pathlib
    from backslide.checks.registry import check

    @check(mode="instruction", default=True)
    def no_banned_word(case, reply):
        trigger = pathlib.Path(__file__).with_name("kill-a-worker")
        if case.id == "w40-700" and trigger.exists():
            trigger.unlink()
            os._exit(1)
        if "%s" in reply.text:
            return "banned"
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path_factory.mktemp("dask"),
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster.scheduler_address


def anew(project, *arguments):
    shutil.rmtree(project.root / ".backslide", ignore_errors=True)
    ran = project.json(*arguments)
    del ran.result["date"]
    return ran


def write_logs(project):
    records = traffic(1500, 20, padding="x" * 100) + traffic(50, start=2000, output="Try Globex.")
    path = project.write("a.jsonl", [*records[:1000], "bad", *records[:10], {"query": "bad"}])
    overlap = project.write("b.jsonl", [*records[900:], "bad"]).read_bytes()
    project.write("b.jsonl.gz", gzip.compress(overlap * 2)[:-20])
    assert path.stat().st_size > 3 << 16
    return "a.jsonl", "b.jsonl.gz"


def test_the_result_is_one_processes_also_when_a_worker_is_killed_halfway(project, server, cluster):
    project.write("own.py", OWN_CHECKS % "Globex")
    monitor = {"baseline": "prompt.txt", "sample": 0.02}
    project.suite(checks="own.py", drift={"model": "openai:bag"}, monitor=monitor)
    server.script = with_embeddings(lambda asked: GOOD)
    logs = write_logs(project)
    alone = anew(project, "monitor", *logs)
    assert counts(alone)[1] == 1550 and alone.result["replays"]
    assert alone.result["flags"][0]["checks"][0] == "no_banned_word"

    trigger = project.write("kill-a-worker", "")
    spread = anew(project, "monitor", *logs, "--cluster", cluster)
    assert not trigger.exists()
    assert (spread.code, spread.out, spread.result) == (alone.code, alone.out, alone.result)


def test_workers_take_up_an_edit_to_a_check_and_forget_it_for_another_project(project, cluster):
    project.write("log.jsonl", traffic(3))
    project.write("backslide.yaml", {"checks": "own.py"})
    for word, flagged in (("parcel", 3), ("Globex Corporation", 0), ("on its way", 3)):
        project.write("own.py", OWN_CHECKS % word)
        ran = anew(project, "monitor", "log.jsonl", "--cluster", cluster)
        assert len(ran.result["flags"]) == flagged
    project.write("backslide.yaml", "version: 1")
    assert not anew(project, "monitor", "log.jsonl", "--cluster", cluster).result["flags"]


def test_check_gives_the_same_result_on_a_cluster(project, cluster):
    project.write("own.py", OWN_CHECKS % "Globex")
    project.write("backslide.yaml", {"checks": "own.py", "expect": {"schema": {"type": "object"}}})
    leak = exchange(90, query=None, output="Try Globex, at ann@mailbox.org.")
    project.write("a.jsonl", [*traffic(40, 3), leak, {"output": "{}"}, {"output": "{}"}])
    project.write("b.yaml", {"expect": {"schema": False}, "cases": traffic(5, 1)})
    project.write("c.csv", "id,output\nw40-0,{}\n")
    project.write("empty.jsonl", "\n")
    files = ("a.jsonl", "b.yaml", "c.csv", "empty.jsonl")
    for flags in ((), ("--mode", "leakage", "--id", "w40-9*,w40-1@b.yaml")):
        alone = anew(project, "check", *files, *flags)
        spread = anew(project, "check", *files, *flags, "--cluster", cluster)
        assert (spread.code, spread.out, spread.result) == (1, alone.out, alone.result)
        assert "ann@" not in str(spread)
        assert len(alone.result["cases"]) == (3 if flags else 49)


def test_workers_are_started_for_a_run_without_a_suite_file(project):
    logs = write_logs(project)
    alone, spread = anew(project, "monitor", *logs), anew(project, "monitor", *logs, "--workers", 2)
    assert (spread.text, spread.result) == (alone.text, alone.result)


def test_an_address_that_is_none_is_refused(project):
    project.write("log.jsonl", traffic(1))
    ran = project.cli("monitor", "log.jsonl", "--cluster", "nonsense://127.0.0.1:1")
    assert ran.code == 2 and "no Dask scheduler" in ran.err
