"""The checks that promptfoo's assertions are sorted into. `grading.py` decides them."""

from __future__ import annotations

from typing import Any

from backslide.checks.registry import check
from backslide.core.grades import Mode, Severity
from backslide.core.types import Case, Reply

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
