import gzip
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.monitor import logs
from backslide.monitor.times import BadTime, instant
from support.traffic import GOOD, counts, exchange, totals, traffic


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def test_an_exchange_read_twice_counts_once_in_a_file_across_files_and_across_runs(project):
    records = traffic(30, failing=3)
    project.write("a.jsonl", records[:20] + records[:5])
    project.write("a.jsonl.1.gz", gzip.compress(lines(records[10:25])))
    first = project.json("monitor", "a.jsonl", "a.jsonl.1.gz")
    assert counts(first) == (40, 25, 15, 0)
    assert totals(first) == {"2025-W40": (3, 25)}

    project.write("b.jsonl", records)
    second = project.json("monitor", "b.jsonl")
    assert totals(second) == {"2025-W40": (3, 30)}
    assert (second.code, second.result["seen_before"]) == (0, 25)


def test_real_exchanges_with_the_same_text_count_twice(project):
    same = [
        exchange(0, id="a"),
        exchange(0, id="b"),
        exchange(1, id="a"),
        exchange(0, id="a", output="Another turn of conversation a."),
        exchange(2, id=None),
        exchange(3, id=None),
        exchange(3, id=None, user="someone else"),
    ]
    twice = [dict(reversed(exchange(2, id=None).items())), exchange(0, id="b", shipped_by="node-2")]
    project.write("log.jsonl", same + twice)
    assert counts(project.json("monitor", "log.jsonl")) == (9, 7, 2, 0)


def test_a_rerun_with_other_checks_or_a_better_mapping_replaces_the_scores(project):
    project.write("log.jsonl", [exchange(n, id=None, request=f"r{n}") for n in range(10)])
    project.write("backslide.yaml", "expect: {never_say: parcel}")
    assert totals(project.json("monitor", "log.jsonl")) == {"2025-W40": (10, 10)}
    project.write("backslide.yaml", "expect: {never_say: Globex}")
    ran = project.json("monitor", "log.jsonl", "--field", "id=request")
    assert (totals(ran), ran.result["flags"]) == ({"2025-W40": (0, 10)}, [])


def test_bad_lines_are_counted_and_located_and_the_run_goes_on(project, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LINE_CHARS", 1000)
    bad = [b"{", b'{"output": "caf\xe9"}', b"x" * 5000, b"17", b'{"query": "q"}', b"null"]
    bad += [json.dumps(exchange(**odd)).encode() for odd in ({"timestamp": None}, {"tools": 3})]
    body = b"\n".join(bad) + b"\n\n" + lines(traffic(5)) + b'{"id": "half", "que'
    project.write("log.jsonl", body)
    ran = project.json("monitor", "log.jsonl")
    assert (ran.code, counts(ran)) == (0, (14, 5, 0, 9))
    where = {
        s["reason"].split(":")[0]: s["examples"][0].split(": ")[0] for s in ran.result["skips"]
    }
    assert where["invalid JSON"] == "log.jsonl:1"
    assert where["not UTF-8 text"] == "log.jsonl:2"
    assert where["a line that is too long"] == "log.jsonl:3"
    assert where['no "timestamp"'] == "log.jsonl:7"
    assert where["an unfinished last line"] == "log.jsonl:15"
    assert "log.jsonl:15" in ran.out


@pytest.mark.parametrize("records", [[], [{"prompt": "q", "response": "a"}] * 100])
def test_none_scored_is_not_healthy_even_with_a_healthy_history(project, records):
    project.write("old.jsonl", traffic(10))
    assert project.cli("monitor", "old.jsonl").code == 0
    project.write("log.jsonl", records)
    ran = project.json("monitor", "log.jsonl")
    assert (ran.code, counts(ran)) == (3, (len(records), 0, 0, len(records)))
    assert f"{len(records)} read · 0 scored" in ran.out


def test_a_log_that_is_mostly_unreadable_is_not_healthy(project):
    project.write("log.jsonl", traffic(2) + traffic(98, timestamp="yesterday"))
    assert project.cli("monitor", "log.jsonl").code == 3


def test_a_truncated_gzip_file_gives_what_it_holds_and_is_incomplete(project):
    packed = gzip.compress(lines(traffic(400)))
    project.write("log.jsonl.gz", packed[: len(packed) // 2])
    project.write("more.jsonl", traffic(3, week=41))
    ran = project.json("monitor", "log.jsonl.gz", "more.jsonl")
    assert ran.code == 3 and "cut off" in ran.out
    assert 100 < totals(ran)["2025-W40"][1] < 400 and totals(ran)["2025-W41"] == (0, 3)


@pytest.mark.parametrize(
    "layout",
    [
        lambda records: b"\xef\xbb\xbf" + lines(records).replace(b"\n", b"\r\n\r\n"),
        lambda records: lines(records).rstrip(),
        lambda records: b" " + lines(records).replace(b"\n", b"\n "),
        lambda records: json.dumps(records).encode(),
        lambda records: json.dumps(records, indent=2).encode(),
        lambda records: "\n".join(json.dumps(r, indent=2) for r in records).encode(),
        lambda records: "\n".join(json.dumps(r, ensure_ascii=False) for r in records).encode(),
    ],
)
def test_layouts_give_one_result(project, layout):
    project.write("log.json", layout(traffic(4, failing=1, query="one\u2028two")))
    ran = project.json("monitor", "log.json")
    assert (counts(ran), totals(ran)) == ((4, 4, 0, 0), {"2025-W40": (1, 4)})


def test_fields_are_mapped_by_key_or_path(project):
    fields = {"query": "req.text", "output": "res.choices.0.text", "timestamp": "@time"}
    project.write("backslide.yaml", {"monitor": {"fields": fields}, "expect": {"contains": "way"}})
    record = {"req": {"text": "q"}, "res": {"choices": [{"text": GOOD}]}, "@time": 1759190400}
    project.write("log.jsonl", [record | {"git.sha": "abc123", "output": "not this"}])
    ran = project.json("monitor", "log.jsonl", "--field", "prompt_version=git.sha")
    assert totals(ran) == {"2025-W40": (0, 1)}
    assert ran.result["weeks"][0]["prompt_version"] == "abc123"


def test_rotated_logs_in_a_folder_share_a_category(project):
    for number, name in enumerate(["chat.jsonl", "chat.jsonl.1", "chat-2025-09-30.jsonl"]):
        project.write(f"logs/{name}", lines([exchange(number)]))
    (category,) = project.json("monitor", "logs").result["weeks"][0]["categories"]
    assert (category["name"], category["total"]) == ("chat", 3)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["missing.jsonl"], "missing.jsonl: no log"),
        ([], "name a log"),
        (["log.jsonl", "--threshold", "10"], "% or 0.1"),
        (["log.jsonl", "--field", "outpt=x"], 'Did you mean "output"'),
        (["log.jsonl", "--field", "output"], "OURS=THEIRS"),
        (["log.jsonl", "--sample", "1"], "needs a baseline"),
        (["log.jsonl", "--webhook", "${NO_SUCH_HOOK}"], "not set"),
        (["log.jsonl", "--workers", "2", "--cluster", "tcp://127.0.0.1:1"], "one of them"),
    ],
)
def test_wrong_usage(project, arguments, said):
    project.write("log.jsonl", traffic(1))
    ran = project.cli("monitor", *arguments)
    assert ran.code == 2 and said in ran.err


@pytest.mark.parametrize(
    "written",
    [
        *("2025-09-28T23:30:00Z", "2025-09-29T01:30:00+02:00", "2025-09-28 18:30:00 -0500"),
        *("2025-09-28 23:30:00 UTC", "2025-09-28 23:30:00 +0000 UTC", "20250928T233000Z"),
        *("2025/9/28 23:30:00,000z", "2025-09-28T23:30:00.000000000Z", " 1759102200 "),
        *("1759102200.0", "1759102200000", "1759102200000000", "1759102200000000000"),
        *("1.7591022e+18", "Sun, 28 Sep 2025 23:30:00 GMT"),
    ],
)
def test_timestamps_as_people_log_them(written):
    assert instant(written) == datetime(2025, 9, 28, 23, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    ["01/02/2025", "", None, "0", "20250928", "12:30", "2025-13-01", "2025-09-28 10:00 CST"],
)
def test_a_doubtful_timestamp_is_never_guessed(written):
    with pytest.raises(BadTime):
        instant(written)


@given(st.text("0123456789-+:/.TZ eE", max_size=30) | st.datetimes().map(datetime.isoformat))
def test_any_text_is_a_time_or_a_bad_time(written):
    try:
        assert 2001 <= instant(written).year <= 2286
    except BadTime as error:
        assert "timestamp" in str(error)


def test_weeks_are_iso_weeks_in_utc(project):
    times = ["2024-12-30T00:30:00+01:00", "2024-12-30T00:30:00Z", "2024-12-31 12:00"]
    project.write("log.jsonl", [exchange(timestamp=time) for time in times])
    ran = project.json("monitor", "log.jsonl")
    assert totals(ran) == {"2024-W52": (0, 1), "2025-W01": (0, 2)}
    assert "read as UTC" in ran.out


@given(
    sizes=st.lists(st.integers(0, 40), max_size=20), step=st.integers(1, 200), packed=st.booleans()
)
def test_parts_hold_each_line_once_wherever_they_are_cut(tmp_path_factory, sizes, step, packed):
    path = tmp_path_factory.getbasetemp() / "parts.jsonl"
    data = b"".join(b'{"a": "%s"}\n' % (b"x" * size) if size else b"\n" for size in sizes)
    path.write_bytes(gzip.compress(data) if packed else data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logs, "_SMALLEST_PART", step)
        parts = logs.split(logs.LogPart(path, "log"))
    values = [{"a": "x" * size} if size else None for size in sizes]
    assert [line for part in parts for line in logs.read(part)] == list(enumerate(values, 1))


def test_workers_unpack_a_log_only_a_few_times_however_well_it_packs(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_SMALLEST_PART", 100)
    data = b'{"system": "%s"}\n' % (b"Be kind. " * 10) * 5000
    (tmp_path / "log.gz").write_bytes(gzip.compress(data))
    parts = logs.split(logs.LogPart(tmp_path / "log.gz", "log"))
    assert len(parts) > 16 and sum(part.start for part in parts) < 20 * len(data)


def test_categories_that_differ_in_letter_case_are_one(project):
    project.write(
        "log.jsonl", traffic(2, category="Billing") + traffic(3, 1, 41, category="billing")
    )
    weeks = project.json("monitor", "log.jsonl").result["weeks"]
    rates = [(rate["name"], rate["total"]) for week in weeks for rate in week["categories"]]
    assert rates == [("Billing", 2), ("Billing", 3)]


def test_what_the_model_was_given_but_the_log_does_not_hold_is_not_invented(project):
    project.suite(user_prompt="ticket.txt")
    project.write("ticket.txt", "Returns go under RET-2041. {{ query }}")
    log = [
        exchange(1, output="Quote RET-2041."),
        exchange(2, query=None, output="ORD-4411 is on its way."),
        exchange(3, output="Quote RET-9999."),
    ]
    project.write("log.jsonl", log)
    assert [flag["id"] for flag in project.json("monitor", "log.jsonl").result["flags"]] == [
        "w40-3"
    ]
