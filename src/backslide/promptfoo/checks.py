"""The checks that a promptfoo test's assertions are sorted into. `promptfoo/grading.py` decides."""

from __future__ import annotations

from typing import Any

from backslide.checks.registry import check
from backslide.core.grades import Mode, Severity
from backslide.core.types import Case, Reply

_MODES = {
    "format": Mode.FORMAT,
    "tools": Mode.TOOLS,
    "limits": Mode.INSTRUCTION,
    **dict.fromkeys(("text", "code", "judge", "score"), Mode.ACCURACY),
}


async def _graded(case: Case, reply: Reply, assertions: Any, grader: Any) -> Any:
    return await grader.grade(case, reply, assertions)


for _name, _mode in _MODES.items():
    check(
        mode=_mode,
        severity=Severity.HIGH,
        name=f"promptfoo.{_name}",
        service="backslide.promptfoo.grading",
        judged=True,
    )(_graded)
