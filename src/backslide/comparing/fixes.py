"""Tells the drift that a fix brings with it from the drift that only stands beside one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from backslide.comparing.waivers import is_count
from backslide.core.grades import Mode
from backslide.core.types import Finding
from backslide.engine.ledger import Line

_WORD = re.compile(r"\w+")
_QUOTED = re.compile(r'"([^"]+)"|\$\.([\w.]+)')
"""What a finding's message quotes, or the JSON field that it names."""


def comes_with(fixes: Sequence[Line], change: Finding) -> bool:
    """Whether a change is what one of these fixes is made of.

    A fixed reply must differ, so any fix explains what was added, dropped or reworded. A changed
    figure, name or negation is explained only where the old failure was about those very words.
    """
    if not change.about or any(fix.probe.check.decisive for fix in fixes):
        return True
    changed = {word.lower() for word in change.about}
    return any(not changed.isdisjoint(_subject(fix)) for fix in fixes)


def _subject(fix: Line) -> set[str]:
    if is_count(fix.result.name):
        return set()
    texts = []
    for finding in fix.result.findings:
        texts += ["".join(groups) for groups in _QUOTED.findall(finding.message)]
        if finding.start is not None:
            texts.append(fix.pair[0].text[finding.start : finding.end])
        if fix.result.mode is Mode.TOOLS:
            texts.append(finding.message)
    return set(_WORD.findall(" ".join(texts).lower()))
