"""`cases`: where the cases are, and which of their columns is which."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from backslide.cases.fields import FIELDS
from backslide.checks.registry import all_checks
from backslide.checks.settings import ONE_OR_MORE, Options, Text, as_list
from backslide.core.errors import unknown
from backslide.core.names import field_name


class CaseSource(Options):
    """A case, or a `file` of them. Beside `file`, a field or a check names its column."""

    model_config = ConfigDict(extra="allow")
    shorthand = "file"

    file: Text = Field(default="", description="A case file, folder or glob.")
    sheet: Text = Field(default="", description="For a workbook, the sheet that holds the cases.")

    @model_validator(mode="after")
    def _names_columns(self) -> Self:
        for key, column in self._named.items() if self.file else ():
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


def is_inline(item: Any) -> bool:
    """Whether an item of the suite's `cases` is a case itself."""
    return isinstance(item, dict) and {"file", "path", "files"}.isdisjoint(item)


def _names_files(written: Any) -> Any:
    for item in as_list(written):
        has_file = item.get("file") if isinstance(item, dict) else str(item).strip()
        if not (has_file or (is_inline(item) and item is not written)):
            raise ValueError('"file" is required. Cases that stand here are written as a list.')
    return written


CaseSources = Annotated[tuple[CaseSource, ...], ONE_OR_MORE, BeforeValidator(_names_files)]
