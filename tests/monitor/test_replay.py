import random

import pytest

from support.server import failure
from support.traffic import GOOD, exchange, stored_bytes, totals, traffic, with_embeddings

OFF_TOPIC = "Bananas ripen best beside apples."
BAG = {"model": "openai:bag", "entailment": False}


@pytest.fixture
def replaying(project, server):
    project.suite(text="New.", drift=BAG, monitor={"baseline": "old.txt"})
    project.write("old.txt", "Old.")
    server.script = with_embeddings(lambda asked: GOOD)
    return project


def chats(server):
    return [asked for asked in server.requests if asked.messages]


def test_every_replay_is_recorded_and_a_rerun_pays_for_none(replaying, server):
    replaying.write("log.jsonl", traffic(14) + traffic(6, start=50, output=OFF_TOPIC))
    ran = replaying.json("monitor", "log.jsonl", "--sample", "100%")
    assert (ran.code, totals(ran)) == (1, {"2025-W40": (6, 20)})
    assert sorted(r["drift"] for r in ran.result["replays"]) == [False] * 14 + [True] * 6
    assert all((r["similarity"] < 0.5) == r["drift"] for r in ran.result["replays"])
    assert {asked.system for asked in chats(server)} == {"Old."}
    assert ran.result["flags"][0]["baseline"] == GOOD

    again = replaying.json("monitor", "log.jsonl", "--sample", "1")
    assert (again.result["calls"]["made"], again.result["weeks"]) == (0, ran.result["weeks"])
    assert again.result["flags"] == ran.result["flags"]


@pytest.mark.parametrize("flags", [["--sample", "0.2"], ["--sample", "1", "--max-calls", "250"]])
def test_a_sample_stands_for_the_whole_week(replaying, server, flags):
    log = traffic(400, failing=50) + traffic(100, start=500, output=OFF_TOPIC)
    replaying.write("log.jsonl", log)
    ran = replaying.json("monitor", "log.jsonl", *flags)
    (week,) = ran.result["weeks"]
    assert 60 < week["replayed"] < 140 and week["rate"] == pytest.approx(0.3, abs=0.08)
    assert week["interval"][0] < 0.3 < week["interval"][1]
    assert not ran.result["problems"]
    if "--max-calls" in flags:
        assert len(server.requests) == ran.result["calls"]["made"] <= 250
        assert "budget" in ran.out


def test_a_sample_of_0_makes_no_call(replaying, server):
    replaying.write("log.jsonl", traffic(20))
    assert "leaves drift out" in replaying.cli("monitor", "log.jsonl", "--sample", "0").out
    assert not server.requests


@pytest.mark.parametrize("kinds", [3, 6, 1000])
def test_a_baselines_own_variety_is_no_drift(replaying, server, kinds):
    chance = random.Random(kinds)

    def one_of_many(asked=None):
        words = random.Random(chance.randrange(kinds))
        return " ".join(["Well", "then", *("".join(words.choices("abcdef", k=6)) for _ in "1234")])

    replaying.write("log.jsonl", [exchange(n, output=one_of_many()) for n in range(100)])
    replaying.suite(
        drift=BAG,
        monitor={"baseline": "old.txt", "sample": 1, "max_calls": 2000},
        concurrency=1,
    )
    server.script = with_embeddings(one_of_many)
    ran = replaying.json("monitor", "log.jsonl")
    assert (ran.code, ran.result["weeks"][0]["replayed"]) == (0, 100)
    assert ran.result["weeks"][0]["drifted"] <= 5


@pytest.mark.parametrize("broken", [0, 105])
def test_a_rare_answer_of_the_baselines_is_taken_off_the_rate(replaying, server, broken):
    chance = random.Random(1)

    def mostly_good(asked=None):
        return "Expect our courier shortly." if chance.random() < 1 / 7 else GOOD

    healthy = [exchange(n, output=mostly_good()) for n in range(broken, 700)]
    replaying.write("log.jsonl", traffic(broken, output=OFF_TOPIC) + healthy)
    monitor = {"baseline": "old.txt", "sample": 1, "max_calls": 5000}
    replaying.suite(drift=BAG, monitor=monitor, concurrency=1)
    server.script = with_embeddings(mostly_good)
    ran = replaying.json("monitor", "log.jsonl")
    (week,) = ran.result["weeks"]
    assert week["baseline_drifted"] > 20 and "by the baseline's own variety" in ran.out
    assert week["rate"] == pytest.approx(broken / 700, abs=0.03)
    assert week["alert"] == bool(broken)


def test_drift_is_still_seen_against_a_baseline_that_varies(replaying, server):
    openings = iter(range(1000))
    vary = ["It ships today", "Expect our courier shortly"]
    server.script = with_embeddings(lambda asked: vary[next(openings) % 2])
    replaying.write("log.jsonl", traffic(1, output=OFF_TOPIC))
    assert totals(replaying.json("monitor", "log.jsonl", "--sample", "1")) == {"2025-W40": (1, 1)}


def test_a_baseline_that_is_down_is_incomplete(replaying, server):
    server.answers(failure(401))
    replaying.write("log.jsonl", traffic(5))
    ran = replaying.json("monitor", "log.jsonl", "--sample", "1")
    assert (ran.code, totals(ran)) == (3, {"2025-W40": (0, 5)})


def test_a_git_ref_or_a_model_can_be_the_baseline(replaying, server):
    replaying.commit()
    replaying.write("prompt.txt", "Newer.")
    replaying.write("log.jsonl", traffic(1))
    replaying.cli("monitor", "log.jsonl", "--sample", "1", "--base", "main")
    (replaying.root / "backslide.yaml").unlink()
    replaying.write("log.jsonl", traffic(1, week=41, system="As {{logged}}."))
    replaying.cli("monitor", "log.jsonl", "--sample", "1", "--baseline-model", "openai:older")
    asked = [(each.body["model"], each.system) for each in chats(server)]
    assert asked == [("test", "New."), ("older", "As {{logged}}.")]


def test_no_text_of_an_unflagged_replay_is_kept(replaying):
    replaying.write("log.jsonl", traffic(5))
    assert replaying.json("monitor", "log.jsonl", "--sample", "1").result["calls"]["made"] == 5
    assert b"parcel" not in stored_bytes(replaying)


def test_marks_on_drift_suggest_a_band_that_clears_them(replaying):
    reworded = "Your parcel is with the courier."
    replaying.write("log.jsonl", traffic(5, output=reworded))
    flags = replaying.json("monitor", "log.jsonl", "--sample", "1").result["flags"]
    said = replaying.cli("mark", *(flag["flag"] for flag in flags)).out
    band = float(said.partition("{high: ")[2].partition("}")[0])
    assert flags[0]["similarity"] - 0.011 <= band < flags[0]["similarity"]

    replaying.suite(drift=BAG | {"bands": {"high": band}})
    replaying.write("log.jsonl", traffic(5, week=41, output=reworded))
    ran = replaying.json("monitor", "log.jsonl", "--sample", "1", "--baseline", "old.txt")
    assert totals(ran) == {"2025-W40": (0, 5), "2025-W41": (0, 5)}
