"""The types of assertion, each with the check of ours that holds it."""

_BY_CHECK = {
    "promptfoo.text": """
        equals contains icontains contains-any contains-all icontains-any icontains-all starts-with
        regex levenshtein word-count similar is-refusal finish-reason""",
    "promptfoo.format": "is-json contains-json",
    "promptfoo.tools": """
        is-valid-openai-tools-call is-valid-openai-function-call is-valid-function-call""",
    "promptfoo.code": "javascript python",
    "promptfoo.judge": """
        llm-rubric g-eval model-graded-closedqa factuality model-graded-factuality answer-relevance
        context-faithfulness context-recall context-relevance""",
    "promptfoo.limits": "latency cost",
    "promptfoo.score": "assert-set",
}
KINDS = {kind: check for check, kinds in _BY_CHECK.items() for kind in kinds.split()}
NOT_SUPPORTED = (
    *("bleu", "gleu", "meteor", "rouge-n", "classifier", "moderation", "guardrails", "perplexity"),
    *("is-sql", "contains-sql", "is-xml", "contains-xml", "is-html", "contains-html", "webhook"),
    *("select-best", "max-score", "ruby", "pi", "perplexity-score", "tool-call-f1"),
)
