"""`backslide monitor` and `backslide mark`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from cyclopts import Group, Parameter

from backslide.cases.files import relative_name
from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS, ONE_PROCESS, ClusterFlags, SuiteFile
from backslide.cli.output import NO_JSON, JsonFlag
from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.validation import validating
from backslide.monitor.flags import advice_on_marks, find_flag, newest_flags, prune, set_mark
from backslide.monitor.logs import find_logs
from backslide.monitor.reports import show_flags, show_monitor
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.watch import watch
from backslide.reports.terminal.screen import Screen
from backslide.store.database import Store
from backslide.suite.load import Suite, load_settings
from backslide.suite.settings import Overrides


@Parameter(name="*", group=Group.create_ordered("Monitoring (each overrides the suite file)"))
@dataclass(frozen=True, kw_only=True)
class MonitorFlags:
    field: tuple[str, ...] = ()
    """OURS=THEIRS, as in output=response.text: where the log keeps a field. Repeat it."""
    threshold: float | str | None = None
    """The weekly rate that alerts, as 0.1 or 10%. Default: 10%."""
    webhook: str | None = None
    """Post the latest week's alert to this URL, once."""
    otlp: str | None = None
    """Export metrics to this OTLP/HTTP endpoint (extra `otel`)."""
    keep_days: float | None = None
    """Prune the text of flags older than this. Without a log, do only that."""
    base: str | None = None
    """Replay a sample on the prompts and model of this git ref."""
    baseline: tuple[Path, ...] = ()
    """Replay a sample on this prompt file. Repeat it to join several."""
    baseline_model: str | None = None
    """Replay a sample on this model."""
    sample: float | str | None = None
    """The share of exchanges to replay, as 0.1 or 10%; 1 is all. Default: 10%."""
    max_calls: int | None = None
    """The replay's budget. The sample shrinks to fit it. Default: 1000."""
    model: str | None = None
    """The model, where no suite file names one."""
    base_url: str | None = None
    """The model's endpoint."""

    def load(self, named: Path | None) -> Suite:
        suite = load_settings(named, Overrides(model=self.model, base_url=self.base_url))
        values: dict[str, Any] = suite.settings.section(MonitorSettings).model_dump()
        given = {name: value for name, value in vars(self).items() if value is not None}
        values |= {name: given[name] for name in given.keys() & values.keys() - {"baseline"}}
        for mapping in self.field:
            ours, equals, theirs = mapping.partition("=")
            if not equals:
                raise UsageError(f"--field {mapping}: write OURS=THEIRS, as in output=response")
            values["fields"][ours.strip()] = theirs.strip()
        if self.base or self.baseline or self.baseline_model:
            prompts = [relative_name(path, suite.root) for path in self.baseline]
            values["baseline"] = {"ref": self.base, "prompt": prompts, "model": self.baseline_model}
        if self.sample is not None and not values["baseline"]:
            raise UsageError("--sample needs a baseline: --baseline, --base or --baseline-model")
        with validating(Data("flags", values, line=0)):
            monitor = MonitorSettings.model_validate(values)
        return replace(suite, settings=suite.settings.model_copy(update={"monitor": monitor}))


AS_IN_THE_SUITE = MonitorFlags()


def monitor(
    *logs: Path,
    suite: SuiteFile = None,
    flags: MonitorFlags = AS_IN_THE_SUITE,
    where: ClusterFlags = ONE_PROCESS,
    reports: JsonFlag = NO_JSON,
) -> int:
    """Score production logs, week by week.

    Exits 1 when the latest week alerts, and 3 when it could not be scored.

    Example: `backslide monitor logs/chat.jsonl logs/chat.jsonl.1.gz --threshold 5%`

    Parameters
    ----------
    logs
        Files, folders or globs: JSON Lines or CSV of exchanges, each with a `timestamp`, `query`
        and `output`, or OpenTelemetry, OpenInference or Langfuse spans. Any may be gzipped.
    """
    cluster, loaded = where.chosen(), flags.load(suite)
    if not logs:
        if flags.keep_days is None:
            raise UsageError("name a log to read: backslide monitor LOG...")
        with Store(loaded.root) as store:
            Screen().line(prune(store, flags.keep_days))
        return 0
    work = partial(watch, logs=find_logs(logs, loaded), cluster=cluster)
    return drive(loaded, ANY_CALLS, reports, work=work, show=show_monitor)


def mark(*flags: str, undo: bool = False, suite: SuiteFile = None) -> int:
    """Mark a production flag as a false positive.

    It no longer counts as a regression. With no flag named, this lists the newest.

    Example: `backslide mark 3f9a1c07be42`

    Parameters
    ----------
    flags
        Flags as `backslide monitor` shows them, or the ids of flagged exchanges.
    undo
        Take the mark off again.
    """
    if undo and not flags:
        raise UsageError("--undo needs the id of the flag to unmark")
    loaded, screen = load_settings(suite), Screen()
    with Store(loaded.root) as store:
        if not flags:
            show_flags(screen, newest := newest_flags(store)[:50])
            if not newest:
                screen.line("There are no flags. `backslide monitor LOG` makes them.")
            return 0
        for flag in [find_flag(store, name) for name in flags]:
            set_mark(store, flag, not undo)
            state = "counts as a regression" if undo else "is marked as a false positive"
            screen.line(f"{flag.flag} ({flag.id}) {state}.")
        for advice in advice_on_marks(store, loaded):
            screen.line(("note: ", "cyan"), advice)
    return 0
