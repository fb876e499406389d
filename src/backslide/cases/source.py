"""`cases`: where the cases are, and which of their columns is which."""

from __future__ import annotations

from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from backslide.cases.fields import FIELDS
from backslide.checks.registry import all_checks
from backslide.checks.settings import Options, Phrase, Text
from backslide.core.errors import unknown
from backslide.core.names import field_name


class CaseSource(Options):
    """A case file, folder or glob. Any other key is a field or a check, and names its column."""

    model_config = ConfigDict(extra="allow")
    shorthand = "file"

    file: Phrase = Field(description="A case file, folder or glob.")
    sheet: Text = Field(default="", description="For a workbook, the sheet that holds the cases.")

    @model_validator(mode="after")
    def _names_columns(self) -> Self:
        for key, column in self._named.items():
            if key not in (known := {*FIELDS, *all_checks(), "expected"}):
                raise ValueError(
                    f"{unknown('field', key, known)} Ours comes first, then your column."
                )
            if not isinstance(column, str | int):
                raise ValueError(f"{key} should be the name of a column")
        return self

    @property
    def columns(self) -> dict[str, str]:
        return {key: str(column) for key, column in self._named.items() if key in FIELDS}

    @property
    def checks(self) -> dict[str, str]:
        """`equals: answer` stands for `expect: {equals: "{{ answer }}"}`."""
        return {
            "answers" if key == "expected" else key: f"{{{{ {field_name(str(column))} }}}}"
            for key, column in self._named.items()
            if key not in FIELDS
        }

    @property
    def _named(self) -> dict[str, Any]:
        return {field_name(key): value for key, value in (self.model_extra or {}).items()}
