"""What users stored with a release opens, whole, in every later one."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from backslide.store.database import Store

RELEASED = sorted((Path(__file__).parent / "released").iterdir())


def rows(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(statement).fetchall()


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def released(project, request):
    shutil.copytree(request.param, project.root, dirs_exist_ok=True)
    project.write(".backslide/store.db", (project.root / "store.db").read_bytes())
    return project


def test_todays_format_has_a_sample(project):
    with Store(project.root) as store:
        ((version,),) = store.query("PRAGMA user_version")
    assert f"format-{version}" in [folder.name for folder in RELEASED]


def test_every_run_is_shown_and_written_again(released):
    runs = rows(released.root / "store.db", "SELECT id, document FROM runs")
    assert len(runs) >= 10
    for number, document in runs:
        ran = released.json("report", number)
        assert ran.code == 0
        kept = json.loads(zlib.decompress(document))
        kept.pop("texts", None)  # The prompts are stored for the site, and are no part of the JSON.
        assert kept.items() <= ran.result.items()
    assert released.cli("report", "--site", "site").code == 0


def test_replies_are_reused_and_the_exception_still_clears_its_case(released):
    ran = released.json("compare", "--baseline", "old.txt")
    assert (ran.code, ran.ids("accepted"), ran.result["calls"]["made"]) == (0, ["blue"], 0)


def test_production_counts_and_marks_are_kept(released):
    exchange = {"id": "new", "timestamp": "2026-10-07T10:00:00Z", "query": "Hi", "output": "Hello."}
    released.write("later.jsonl", [exchange])
    (week,) = released.json("monitor", "later.jsonl").result["weeks"]
    assert (week["week"], week["total"], week["regressions"]) == ("2026-W41", 4, 1)


def test_the_admission_record_is_read(released):
    ran = released.json("admit", "fixtures", "--check", "--model", "python:sample_app:answer")
    (entry,) = ran.result["admissions"]
    assert (ran.code, entry["doc_class"], entry["owner"]) == (1, "api-reference", "docs-team")
    assert entry["date"] in (released.root / "admissions.json").read_text()
