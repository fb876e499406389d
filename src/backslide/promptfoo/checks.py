"""What every run knows of promptfoo: its key in a suite file, its checks and their results.

Assertions are sorted into these checks, and `grading.py` decides them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from backslide.checks.registry import check
from backslide.checks.settings import Phrase
from backslide.core.grades import Mode, Severity, Status
from backslide.core.types import Case, Reply

if TYPE_CHECKING:
    from backslide.engine.outcome import Outcome

_BY_CHECK = {
    "format": "is-json contains-json",
    "tools": "is-valid-openai-tools-call is-valid-openai-function-call is-valid-function-call",
    "limits": "latency cost",
    "text": """
        equals contains icontains contains-any contains-all icontains-any icontains-all starts-with
        regex levenshtein word-count similar is-refusal finish-reason""",
    "code": "javascript python",
    "judge": """
        llm-rubric g-eval model-graded-closedqa factuality model-graded-factuality answer-relevance
        context-faithfulness context-recall context-relevance""",
    "score": "assert-set",
}
_MODES = {"format": Mode.FORMAT, "tools": Mode.TOOLS, "limits": Mode.INSTRUCTION}
KINDS = {kind: f"promptfoo.{name}" for name, kinds in _BY_CHECK.items() for kind in kinds.split()}
"""The types of assertion, each with the check that holds it."""
NOT_SUPPORTED = (
    *("bleu", "gleu", "meteor", "rouge-n", "classifier", "moderation", "guardrails", "perplexity"),
    *("is-sql", "contains-sql", "is-xml", "contains-xml", "is-html", "contains-html", "webhook"),
    *("select-best", "max-score", "ruby", "pi", "perplexity-score", "tool-call-f1", "skill-used"),
    *("rouge-l", "rouge-s", "agent-rubric", "search-rubric", "conversation-relevance"),
    *("trajectory", "trace-error-spans", "trace-span-count", "trace-span-duration"),
)

SECTION = Annotated[
    Phrase | None,
    Field(None, description="A promptfoo config, which gives the prompts, models and cases."),
]


def case_fields(outcome: Outcome) -> dict[str, Any]:
    """Where the case stands in the config, and the status that its assertions alone give it."""
    case = outcome.case
    if case.row is None:
        return {"promptfoo": None}
    own = {result.status for result in outcome.checks if result.name.startswith("promptfoo.")}
    status = "fail" if Status.FAIL in own else "pass"
    if outcome.error or Status.ERROR in own:
        status = "error"
    return {"promptfoo": {"test": case.row, "column": case.column, "status": status}}


async def _graded(case: Case, reply: Reply, assertions: Any, grader: Any) -> Any:
    return await grader.grade(reply, *assertions)


for _name in _BY_CHECK:
    check(
        mode=_MODES.get(_name, Mode.ACCURACY),
        severity=Severity.HIGH,
        name=f"promptfoo.{_name}",
        service="backslide.promptfoo.grading",
        judged=True,
    )(_graded)
