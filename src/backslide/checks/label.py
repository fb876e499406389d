"""A classifier's answer, held against the row's label."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field

from backslide.checks.registry import check
from backslide.checks.settings import NOT_TRUE, Options, Phrase
from backslide.core.grades import Mode
from backslide.core.jsonspans import span_of
from backslide.core.jsontext import dump_json, steps_of, text_or_json, value_at
from backslide.core.normal import normal
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import body_of, content
from backslide.text.words import excerpt

LABEL = "label"
_WRAPPER = r"[\s`*《》〈〉\p{Quotation_Mark}]*"
_FULL_STOP = r"(?:(?![?!？！؟])\p{Sentence_Terminal})?"


class Label(Options):
    """A bare text stands for `{is: text}`."""

    shorthand = "is"

    right: Phrase = Field(alias="is", description="The right answer.")
    field: Phrase | None = Field(
        default=None, description="The JSON field that holds the answer, such as `result.intent`."
    )


@check(mode=Mode.ACCURACY, decisive=True, of_the_answer=True)
def label(case: Case, reply: Reply, wanted: Annotated[Label, NOT_TRUE]) -> Iterator[Finding]:
    """The reply, or its JSON `field`, is this label. It gates on the set's rates, not on each row.

    Letter case, quotes, emphasis and a final full stop do not count.
    """
    answer = answer_in(reply, wanted.field)
    if answer is not None and spelling(answer) == spelling(wanted.right):
        return
    said = f'no "{wanted.field}"' if answer is None else dump_json(excerpt(answer, 60))
    message = f"answered {said}; the label is {dump_json(wanted.right)}"
    yield Finding(message, *_span(reply, wanted.field), cause="wrong labels")


def answer_in(reply: Reply, field: str | None) -> str | None:
    """A field is sought in the reply's JSON, and then in the arguments of its calls."""
    if field is None:
        start, end = body_of(reply.text)
        return reply.text[start:end]
    for text in (reply.text, *(call.arguments for call in reply.tool_calls)):
        value: Any = content(text).value
        value = value_at(value, field)
        if value is not None:
            return str(text_or_json(value))
    return None


@lru_cache(maxsize=1024)
def spelling(answer: str) -> str:
    """Equal for two ways to write one label, in any script. `1.0` is `1`."""
    import regex

    bare = regex.sub(f"^{_WRAPPER}", "", normal(answer).text)
    bare = regex.sub(f"(?r){_WRAPPER}{_FULL_STOP}{_WRAPPER}\\Z", "", bare, count=1)
    bare = regex.sub(r"^(-?\d+)\.0+$", r"\1", bare)
    return " ".join(bare.casefold().split()) or answer.strip()


def _span(reply: Reply, field: str | None) -> tuple[int, int]:
    said = content(reply.text)
    if field is None or not said.is_json:
        return 0, len(reply.text)
    start, _ = body_of(reply.text)
    return span_of(reply.text, steps_of(field, said.value), start)
