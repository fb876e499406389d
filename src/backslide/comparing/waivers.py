"""Waivers in a comparison: checks that drift is as it was reviewed, and finds unused waivers."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from backslide.checks.registry import all_checks
from backslide.core.grades import Mode
from backslide.core.types import Case, Reply, ToolCall
from backslide.drift.noise import similarity_of
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line
from backslide.engine.outcome import Outcome
from backslide.engine.probe import Probe
from backslide.engine.waivers import Waivers
from backslide.results.comparison import WaiverUse
from backslide.suite.waivers import Waiver

_CALL = re.compile(r"^-> ([\w.:/-]+)\(", re.MULTILINE)


def from_transcript(transcript: str) -> Reply:
    """A reply as the waivers' file writes it down: its text, then a line for each call."""
    transcript = transcript.strip()
    text, *rest = _CALL.split(transcript) if transcript.endswith(")") else [transcript]
    calls = zip(rest[::2], rest[1::2], strict=True)
    return Reply(text, tuple(ToolCall(name, given.rstrip()[:-1]) for name, given in calls))


async def is_as_reviewed(engine: Engine, item: Waiver, line: Line) -> bool:
    """Whether the new reply meets the waiver's `min_similarity`, and agrees with its `reply`."""
    least = item.min_similarity
    if least and (await similarity_of(engine, line.probe, line.pair[1]) or 0) < least:
        return False
    if item.reply is None:
        return True
    texts = item.reply, line.pair[1].transcript
    reviewed, today = (Outcome(line.case, from_transcript(text)) for text in texts)
    return await Probe(engine, line.probe.check, reviewed).fails(today) is False


def uses_of(
    waivers: Waivers, cases: Collection[Case], modes: Collection[Mode], *, whole: bool
) -> tuple[WaiverUse, ...]:
    """Each waiver's status. `cases` were fully compared; `whole` says that they are all cases."""
    ids = {case.id for case in cases}

    def status(item: Waiver) -> str:
        if item.expired or item.hash in waivers.used:
            return "expired" if item.expired else "used"
        tried = whole or (item.cases and ids.issuperset(item.cases))
        return "unused" if tried and all_checks()[item.check].mode in modes else "not tried"

    return tuple(
        WaiverUse(
            status=status(item),
            cases=item.cases,
            category=item.category,
            check=item.check,
            reason=item.reason,
            owner=item.owner,
            expires=item.expires.isoformat(),
            file=waivers.file.name,
            line=waivers.file.line(index),
            hash=item.hash,
        )
        for index, item in enumerate(waivers.file.items)
    )


def stale_notes(uses: Sequence[WaiverUse]) -> Iterator[str]:
    for status, words in (("expired", "expired"), ("unused", "unused, since it cleared nothing")):
        if stale := [use for use in uses if use.status == status]:
            first = stale[0]
            scope = first.category or ", ".join(first.cases[:3]) or "every case"
            more = f" (and {len(stale) - 1} more)" if len(stale) > 1 else ""
            yield (
                f"{first.file}:{first.line}: the exception for {first.check} on {scope} "
                f"({first.owner}, until {first.expires}) is {words}{more}. "
                "Remove with `backslide accept --prune`."
            )
