"""Types for what users write as a check's setting."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from backslide.core.errors import unknown
from backslide.core.jsontext import as_text


class Options(BaseModel):
    """A mapping of options with no unknown keys. `true` stands for the defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    shorthand: ClassVar[str] = ""
    """The key that a bare value stands for, if any."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if value is True or value is None:
            return {}
        if not isinstance(value, dict):
            return {cls.shorthand: value} if cls.shorthand else value
        known = _keys_of(cls)
        for key in value:
            if key not in known and cls.model_config.get("extra") == "forbid":
                context = {"message": unknown("key", str(key), known), "key": key}
                raise PydanticCustomError("unknown_key", "{message}", context)
        return {key: item for key, item in value.items() if item is not None}

    def __add__(self, own: Self) -> Self:
        """These options under a case's own, for a check that adds up: its lists extend ours."""
        given = {key: getattr(own, key) for key in own.model_fields_set}
        lists = {k: getattr(self, k) + v for k, v in given.items() if isinstance(v, tuple)}
        return self.model_copy(update=given | lists)


@cache
def _keys_of(options: type[Options]) -> list[str]:
    return [field.alias or name for name, field in options.model_fields.items()]


def as_list(value: Any) -> Any:
    """A single value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def root_of(info: ValidationInfo) -> Path:
    """The folder at which a setting's paths start."""
    root: Path = info.context["root"] if info.context else Path.cwd()
    return root


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty, and would match any reply")
    return text


def _not_true(value: Any) -> Any:
    if value is True:
        raise ValueError("needs a value, not true")
    return value


def _compiled(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return re.compile(_not_blank(value))
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None


NOT_TRUE = BeforeValidator(_not_true)
ONE_OR_MORE = BeforeValidator(as_list)

Text = Annotated[str, BeforeValidator(as_text)]
Phrase = Annotated[Text, AfterValidator(_not_blank)]
Phrases = Annotated[tuple[Phrase, ...], ONE_OR_MORE, NOT_TRUE]
Pattern = Annotated[re.Pattern[str], BeforeValidator(_compiled), BeforeValidator(as_text)]
Patterns = Annotated[tuple[Pattern, ...], ONE_OR_MORE, NOT_TRUE]
Count = Annotated[int, Field(ge=0), NOT_TRUE]
ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


def _share(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(f"{value.strip().removesuffix('%').strip().replace(',', '.')}e-2")
    if isinstance(value, int | float) and value > 1:
        raise ValueError(f"is a share from 0 to 1. Write {value}% or {value / 100:g}.")
    return value


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_share), NOT_TRUE]
