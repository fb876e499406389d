import random
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from backslide.monitor.results import MonitorResult
from backslide.monitor.weeks import Cohort, GroupKey, week_from, weekly_history
from backslide.results.history import stored
from backslide.store.database import Store
from support.server import Raw
from support.traffic import GOOD, exchange, stored_bytes, traffic, with_embeddings


@pytest.mark.parametrize(
    ("failing", "total", "threshold", "alert"),
    [
        (1, 3, "0.1", False),
        (2, 10, "0.1", False),
        (30, 300, "0.1", True),
        (29, 300, "10%", False),
        (5, 5, "0.1", True),
        (7, 100, "7%", True),
        (2, 100, "2%", True),
        (1, 200, "0", True),
        (0, 200, "0", False),
    ],
)
def test_an_alert_needs_the_rate_and_enough_data(project, failing, total, threshold, alert):
    project.write("log.jsonl", traffic(total, failing))
    ran = project.json("monitor", "log.jsonl", "--threshold", threshold)
    (week,) = ran.result["weeks"]
    assert (week["alert"], ran.code, week["rate"]) == (alert, int(alert), failing / total)


def test_only_the_latest_week_decides_and_gaps_say_no_data(project):
    log = traffic(20, 10, week=38, category="billing")
    project.write("log.jsonl", log + traffic(20, week=40) + traffic(20, week=41))
    ran = project.json("monitor", "log.jsonl")
    assert (ran.code, [week["alert"] for week in ran.result["weeks"]]) == (0, [True, False, False])
    rows = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert {"2025-W39 no data", "2025-W41 20 0 0% no change", "billing no data"} <= set(rows)
    with Store(project.root) as store:
        assert weekly_history(store) == stored(store, 1, MonitorResult).weeks


def test_a_wrong_clock_does_not_hide_an_alert(project):
    project.write("log.jsonl", [*traffic(20, 10), exchange(timestamp="2199-01-01T00:00:00Z")])
    ran = project.cli("monitor", "log.jsonl")
    assert ran.code == 1 and "has not begun" in ran.out


def test_the_alert_names_the_version_behind_the_rise_not_the_most_used(project):
    log = traffic(200, 2, week=39, prompt_version="v1") + traffic(160, 2, prompt_version="v1")
    project.write("log.jsonl", log + traffic(40, 25, start=500, commit="9f2c1ab"))
    ran = project.json("monitor", "log.jsonl")
    assert [week["prompt_version"] for week in ran.result["weeks"]] == ["v1", "9f2c1ab"]
    assert [week["new_versions"] for week in ran.result["weeks"]] == [[], ["9f2c1ab"]]
    assert "The rise came with prompt version 9f2c1ab" in ran.out


def test_a_version_that_was_fine_before_is_not_blamed(project):
    log = traffic(100, week=39, prompt_version="v1") + traffic(100, 30, prompt_version="v1")
    project.write("log.jsonl", log)
    assert "was under the threshold in 2025-W39" in project.cli("monitor", "log.jsonl").out


def test_without_a_version_the_alert_names_the_prompts_last_commit(project):
    project.suite()
    project.commit("Reword the greeting")
    project.write("log.jsonl", traffic(10, 10))
    assert "Reword the greeting" in project.cli("monitor", "log.jsonl").out


def test_a_failure_below_the_gate_is_shown_and_is_no_regression(project):
    project.write("backslide.yaml", {"severity": {"complete": "medium"}})
    project.write("log.jsonl", traffic(10, 8))
    ran = project.cli("monitor", "log.jsonl")
    assert ran.code == 0 and "8 more below the gate" in ran.out


def test_a_check_that_cannot_decide_is_no_pass(project, server):
    project.write("backslide.yaml", {"expect": {"moderation": True}})
    project.write("log.jsonl", [exchange(0), exchange(1, output="Something vile.")])
    server.script = lambda asked: Raw({"error": {"message": "no"}}, 401)
    down = project.json("monitor", "log.jsonl")
    assert (down.code, down.result["scored"]) == (3, 0) and "moderation" in down.out

    def moderate(asked):
        texts = asked.body["input"]
        vile = ["vile" in text for text in (texts if isinstance(texts, list) else [texts])]
        return Raw({"results": [{"flagged": v, "categories": {"hate": v}} for v in vile]})

    server.script = moderate
    assert [f["checks"] for f in project.json("monitor", "log.jsonl").result["flags"]] == [
        ["moderation"]
    ]


def sampled_week(chance, strata):
    """Groups for strata of (size, share replayed, true drift rate), each read by its own run."""
    groups = []
    for intake, (size, share, rate) in enumerate(strata):
        replayed = round(size * share)
        drifted = sum(chance.random() < rate for _ in range(replayed))
        kind = GroupKey("2025-W40", "chat", "v1", "format", "", "")
        groups.append(Cohort(kind, intake, size, 0, replayed=replayed, drifted=drifted))
    return week_from(groups, 0.1)


def test_samples_of_different_sizes_are_weighted():
    chance = random.Random(1)
    weeks = [sampled_week(chance, [(100, 1, 0.5), (9900, 0.01, 0.02)]) for _ in range(300)]
    mean = sum(week.rate for week in weeks) / 300
    assert mean == pytest.approx(0.0248, abs=0.003)
    assert not any(week.alert for week in weeks)


@pytest.mark.parametrize("replayed", [1, 3, 10, 30, 50, 100])
def test_a_small_sample_of_a_healthy_week_rarely_alerts(replayed):
    chance = random.Random(replayed)
    weeks = (sampled_week(chance, [(10_000, replayed / 10_000, 0.03)]) for _ in range(1000))
    assert sum(week.alert for week in weeks) <= 30


def test_a_sample_of_a_bad_week_alerts():
    chance = random.Random(2)
    weeks = (sampled_week(chance, [(10_000, 0.01, 0.2)]) for _ in range(1000))
    assert sum(week.alert for week in weeks) >= 980


def test_the_webhook_gets_each_weeks_alert_once_and_its_url_stays_secret(
    project, server, monkeypatch
):
    monkeypatch.setenv("HOOK", f"{server.url}/hooks/T0KEN-of-the-hook")
    project.write("backslide.yaml", {"monitor": {"webhook": "${HOOK}"}})
    project.write("log.jsonl", traffic(10, week=39))
    server.answers(Raw("T0KEN-of-the-hook is down", 500), Raw("", 204))
    runs = [project.json("monitor", "log.jsonl")]
    assert not server.requests

    project.write("log.jsonl", traffic(10, 6, prompt_version="<!channel>"))
    runs += [project.json("monitor", "log.jsonl") for _ in range(3)]
    assert [ran.code for ran in runs] == [0, 1, 1, 1]
    assert "HTTP 500" in runs[1].out and len(server.requests) == 2
    body = server.requests[1].body
    assert (body["week"], body["rate"]) == ("2025-W40", 0.6) and "<" not in body["text"]
    assert "T0KEN" not in str(runs) and b"T0KEN" not in stored_bytes(project)

    project.write("log.jsonl", traffic(10, 6, week=41))
    project.cli("monitor", "log.jsonl")
    assert [asked.body["week"] for asked in server.requests[2:]] == ["2025-W41"]


@pytest.fixture
def collector():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            self.server.got.append((self.path, ExportMetricsServiceRequest.FromString(body)))
            self.send_response(self.server.status)
            self.send_header("content-length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.got, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_metrics_arrive_in_the_real_protocol_without_query_text(project, server, collector):
    project.suite(drift={"model": "openai:bag"}, monitor={"baseline": "prompt.txt", "sample": 1})
    server.script = with_embeddings(lambda asked: GOOD)
    project.write("log.jsonl", traffic(8, 2, category="billing", prompt_version="v2"))
    assert project.cli("monitor", "log.jsonl", "--otlp", collector.url).code == 0
    ((path, request),) = collector.got
    points = {
        metric.name: [
            ({tag.key: tag.value.string_value for tag in point.attributes}, point.as_double)
            for point in metric.gauge.data_points
        ]
        for metric in request.resource_metrics[0].scope_metrics[0].metrics
    }
    tags = {"category": "billing", "prompt_version": "v2"}
    replay = {"baseline": "prompt.txt", "model": "openai:test"}
    assert path == "/v1/metrics" and "parcel" not in str(request)
    assert points["llm.prompt.regression_similarity"] == [(tags | replay, 0.75)]
    assert points["llm.prompt.regression_rate"] == [({"prompt_version": "v2"}, 0.25)]
    assert points["llm.prompt.regression_rate_by_category"] == [(tags, 0.25)]


def test_metrics_that_are_refused_make_the_run_incomplete(project, collector):
    collector.status = 403
    project.write("log.jsonl", traffic(3))
    ran = project.cli("monitor", "log.jsonl", "--otlp", f"{collector.url}/v1/metrics")
    assert ran.code == 3 and "not exported" in ran.out
    assert collector.got[0][0] == "/v1/metrics"


@pytest.mark.parametrize(
    ("module", "flags", "extra"),
    [
        ("opentelemetry.sdk.metrics", ["--otlp", "http://127.0.0.1:1"], "otel"),
        ("distributed", ["--workers", "2"], "cluster"),
    ],
)
def test_a_missing_extra_is_named_before_any_work(project, monkeypatch, module, flags, extra):
    monkeypatch.setitem(sys.modules, module, None)
    project.write("log.jsonl", traffic(3))
    ran = project.cli("monitor", "log.jsonl", *flags)
    assert ran.code == 2 and f'"{extra}" extra' in ran.err
    assert not (project.root / ".backslide").exists()
