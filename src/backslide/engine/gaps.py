"""Why a run is incomplete."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from backslide.checks.tools import idle_bans
from backslide.core.errors import nearest
from backslide.core.grades import Status
from backslide.core.types import Case, Tool
from backslide.engine.outcome import Outcome

_PROBLEMS_SHOWN = 5


NOTHING_CHECKED = "nothing was checked: no check applied to any reply"


class Gaps:
    """Gathers the reasons why a run is incomplete. `unread` are the suite's own."""

    def __init__(self, unread: Sequence[str] = ()) -> None:
        self._unread = unread
        self._cases: dict[str, set[str]] = {}
        self._decided = False
        self._with_calls: dict[str, Case] = {}
        self._offered: dict[str, Tool] = {}
        self._stubbed: set[str] = set()

    def see(self, outcome: Outcome) -> None:
        if outcome.error:
            self.add(outcome.case.id, f"no reply: {outcome.error}")
        for result in outcome.checks:
            if result.status is Status.ERROR and result.mode.gates:
                self.add(outcome.case.id, f"{result.name} could not decide: {result.detail}")
            elif not self._decided:
                self._decided = result.mode.gates and result.status is not Status.SKIP

    def see_tools(self, outcome: Outcome) -> None:
        """Note the tools of an application's steps or of a log, which no suite file lists."""
        case, reply = outcome.case, outcome.reply
        if reply and (reply.steps or (case.recorded and case.tools)):
            tools = (*(case.tools or ()), *(tool for step in reply.steps for tool in step.tools))
            self._offered = {c.name: Tool(c.name) for c in reply.tool_calls} | self._offered
            self._offered |= {tool.name: tool for tool in tools}
            self._stubbed.update(case.tool_results or () if reply.steps else ())
            if case.has_check("calls"):
                self._with_calls[case.id] = case

    def add(self, case: str, reason: str) -> None:
        self._cases.setdefault(reason, set()).add(case)

    def checked(self) -> None:
        """Note that something other than a reply's own checks was decided."""
        self._decided = True

    @property
    def cases(self) -> set[str]:
        """The ids of the cases that lack a reply or a decision."""
        return set().union(*self._cases.values())

    @property
    def problems(self) -> tuple[str, ...]:
        counts = Counter({reason: len(cases) for reason, cases in self._cases.items()})
        lines = [
            f"{count} cases: {reason}" if count > 1 else f"{min(self._cases[reason])}: {reason}"
            for reason, count in counts.most_common()
        ]
        lines += self._unread
        idle = idle_bans(self._with_calls.values(), self._offered.values())
        lines += dict.fromkeys(problem for _, problem in idle)
        for name in sorted(self._stubbed - self._offered.keys()):
            if meant := nearest(name, self._offered.keys() - self._stubbed, 0.8):
                lines.append(f'tool_results: no step offers "{name}". Did you mean "{meant}"?')
        if len(lines) > _PROBLEMS_SHOWN:
            lines[_PROBLEMS_SHOWN:] = [f"and {len(lines) - _PROBLEMS_SHOWN} other errors"]
        return tuple(lines) or (() if self._decided else (NOTHING_CHECKED,))
