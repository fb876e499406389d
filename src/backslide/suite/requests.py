"""What a version asks of its model for one case."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.types import Case, Message
from backslide.core.version import Feature, Request, Version
from backslide.suite.templates import fill, placed_by


def request_for(version: Version, case: Case, max_turns: int) -> Request:
    feature = version.feature(case)
    if feature.builder:
        return feature.builder.request(feature, case)
    context = context_text(case)
    values: dict[str, Any] = {"id": case.id, "category": case.category, **case.variables}
    values |= {"query": case.query, "context": context}
    parts = [fill(prompt, values, case) for prompt in feature.system]
    system = "\n\n".join([part.rstrip("\n") for part in parts[:-1]] + parts[-1:])
    user = fill(feature.user, values, case) if feature.user else case.query
    if not user.strip():
        raise UsageError(f'{case.where}: case "{case.id}" needs a "query"')
    if context and "context" not in placed(feature):
        user = f"{context}\n\n{user}"
    inputs = {"query": case.query, "context": context, "variables": case.variables}
    return Request(
        system=system,
        messages=(*case.messages, Message("user", user)),
        tools=feature.tools if case.tools is None else case.tools,
        tool_results=case.tool_results,
        max_turns=max_turns if case.tool_results else 1,
        inputs=inputs if version.model.is_application else None,
    )


def as_given(case: Case, request: Request) -> Case:
    """The case as checks see it: with the prompt, message and tools that the model was given."""
    asked = [message.content for message in request.messages if message.role == "user"]
    return replace(
        case,
        system=request.system,
        user=asked[-1] if asked else "",
        tools=request.tools,
        variables_given=request.inputs is not None,
    )


def context_text(case: Case) -> str:
    return "\n\n".join(f"[{p.id}] {p.text}" if p.id else p.text for p in case.context)


def placed(feature: Feature) -> frozenset[str]:
    """The variables that a feature's prompts use."""
    return frozenset().union(*map(placed_by, feature.files))
