"""Where results go besides the terminal: a webhook, and metrics over OTLP."""

from __future__ import annotations

import html
import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from urllib.parse import urlsplit

from backslide.core.errors import UsageError, missing_extra
from backslide.monitor.results import MonitorResult, Week
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.weeks import groups
from backslide.store.database import Store
from backslide.targets.http import parsed_url

_TIMEOUT = 10
_POSTED = ("week", "total", "regressions", "rate", "threshold", "prompt_version")
_GAUGES = {
    "regression_similarity": "Mean similarity of replayed replies to the baseline's",
    "regression_rate": "Share of the latest week's exchanges that regressed",
    "regression_rate_by_category": "The regression rate of each category",
    "regression_rate_by_mode": "The regression rate of each failure mode",
    "regression_alert": "1 while the latest week alerts",
    "exchanges": "Exchanges scored in the latest week",
}
Point = tuple[str, float, dict[str, str]]


def addresses(settings: MonitorSettings) -> tuple[str | None, str | None]:
    """The URLs of the webhook and of OTLP. What is wrong with them is found before any work."""
    if settings.otlp:
        try:
            import_module("opentelemetry.sdk.metrics")
            import_module("opentelemetry.exporter.otlp.proto.http.metric_exporter")
        except ImportError:
            raise missing_extra("Exporting metrics", "otel") from None
    return _address("webhook", settings.webhook), _address("otlp", settings.otlp)


def _address(setting: str, written: str | None) -> str | None:
    """The URL with its variables filled in. It may hold a token, so no message repeats it."""
    if written is None:
        return None
    url = os.path.expandvars(written).strip()
    if "${" in url:
        raise UsageError(f"{setting}: its environment variable is not set")
    parsed_url(url, setting)
    return url


async def post_alert(store: Store, url: str, week: Week) -> list[str]:
    """Post a week's alert, unless a run has done so. Returns what went wrong."""
    if not store.query("INSERT OR IGNORE INTO monitor_posts VALUES (?) RETURNING 1", [week.week]):
        return []
    import aiohttp

    # Chat services read <...> as a mention or a link, and a version's name comes from a log.
    body = {"text": html.escape(f"Backslide alert: {week.summary}.", quote=False)}
    body |= {name: getattr(week, name) for name in _POSTED}
    failure: str | None = "interrupted"
    try:
        timeout = aiohttp.ClientTimeout(total=_TIMEOUT)
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.post(url, json=body, allow_redirects=False) as response,
        ):
            failure = None if 200 <= response.status < 300 else f"HTTP {response.status}"
    except (aiohttp.ClientError, OSError, ValueError) as error:
        failure = type(error).__name__
    finally:
        if failure:
            store.query("DELETE FROM monitor_posts WHERE week = ?", [week.week])
    return [f"the alert was not posted ({failure}); the next run retries"] if failure else []


def export(store: Store, url: str, result: MonitorResult, week: Week) -> list[str]:
    """Send the week's gauges. Returns what went wrong."""
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
    from opentelemetry.sdk.resources import Resource

    reader, service = InMemoryMetricReader(), os.environ.get("OTEL_SERVICE_NAME", "backslide")
    provider = MeterProvider([reader], Resource.create({"service.name": service}))
    meter = provider.get_meter("backslide")
    gauges = {n: meter.create_gauge(f"llm.prompt.{n}", description=d) for n, d in _GAUGES.items()}
    for name, value, tags in _points(store, result, week):
        gauges[name].set(value, tags)
    metrics = reader.get_metrics_data()
    provider.shutdown()
    if metrics is None:
        return ["the metrics were not exported: OTEL_SDK_DISABLED is set"]
    parts = urlsplit(url)
    path = parts.path.rstrip("/").removesuffix("/v1/metrics") + "/v1/metrics"
    exporter = OTLPMetricExporter(parts._replace(path=path).geturl(), timeout=_TIMEOUT)
    # Its own log of a failure repeats the address.
    logging.getLogger("opentelemetry.exporter").setLevel(logging.CRITICAL)
    sent = exporter.export(metrics) is MetricExportResult.SUCCESS
    exporter.shutdown()
    return [] if sent else ["the metrics were not exported: the OTLP endpoint did not accept them"]


def _points(store: Store, result: MonitorResult, week: Week) -> Iterator[Point]:
    """Tags are names of categories, modes, versions and models. None holds an exchange's text."""
    tags = {"prompt_version": week.prompt_version or "unknown"}
    yield "regression_rate", week.rate, tags
    yield "regression_alert", float(week.alert), tags
    yield "exchanges", week.total, tags
    for tag, rates in (("category", week.categories), ("mode", week.modes)):
        for rate in rates:
            if rate.rate is not None:
                yield f"regression_rate_by_{tag}", rate.rate, tags | {tag: rate.name}
    replayed = defaultdict(list)
    for group in groups(store):
        if group.key.week == week.week and group.replayed:
            replayed[group.key.category, group.key.prompt_version or "unknown"].append(group)
    baseline = {k: v for t in result.tested for k, v in (("baseline", t.label), ("model", t.model))}
    for (category, version), some in replayed.items():
        mean = sum(g.similarity_sum for g in some) / sum(g.replayed for g in some)
        own = {"category": category, "prompt_version": version}
        yield "regression_similarity", mean, own | baseline
