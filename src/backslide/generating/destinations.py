"""The files that new cases go to. A case file has one prompt, so each prompt gets its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from backslide.cases.appending import addition
from backslide.cases.files import parse_case_file, read_case_file
from backslide.core.errors import UsageError
from backslide.core.files import check_writable, read_text
from backslide.core.types import Case
from backslide.core.yamltext import yaml_item, yaml_value
from backslide.prompts.settings import FeatureSettings
from backslide.suite.load import Suite, notes_on, with_cases


@dataclass(frozen=True, slots=True)
class Destination:
    name: str
    source: str
    """A case file of the suite that has the same prompt. Empty for the suite file's prompt."""
    head: str
    """The settings that a new file begins with."""
    settings: FeatureSettings

    def case(self, suite: Suite, record: Mapping[str, Any]) -> Case:
        """The case that this record is, once it is in the file. Raises a UsageError."""
        file = parse_case_file(yaml_item(record).encode(), self.name)
        alone = with_cases(suite, [replace(file, settings=self.settings)])
        notes_on(alone)  # It raises for a check that cannot fail.
        return replace(alone.cases[0], feature=self.source)


class Destinations:
    """`to` takes the first prompt. Raises a UsageError at once if no case can be added to it."""

    def __init__(self, suite: Suite, to: str) -> None:
        if not to.lower().endswith((".yaml", ".yml")):
            raise UsageError(f"--to: {to} should end in .yaml")
        self._suite, self._to = suite, PurePosixPath(to)
        self._known = [self._open(to, to)] if to in suite.files else []
        check_writable(suite.root / to)

    def among(self, sources: Sequence[str]) -> Destination:
        """The file for a case that runs on the prompt of one of these case files."""
        features = list(map(self._suite.feature_of, sources))
        for known in self._known:
            if self._suite.feature_of(known.source) in features:
                return known
        stem = f"{self._to.stem}-{PurePosixPath(sources[0]).stem or 'suite'}"
        name = self._to.with_stem(stem) if self._known else self._to
        self._known.append(self._open(str(name), sources[0]))
        return self._known[-1]

    def _open(self, name: str, source: str) -> Destination:
        root = self._suite.root
        if (root / name).exists():
            addition(read_text(root / name, name), "- a case\n", name)
            return Destination(name, source, "", read_case_file(root, name).settings)
        written = read_case_file(root, source).data.value if source in self._suite.features else {}
        keys = FeatureSettings.model_fields.keys() - {"expect"}
        own = {key: value for key, value in written.items() if key in keys}
        lines = "".join(f"{key}: {yaml_value(value)}\n" for key, value in own.items())
        head = f"{lines}cases:\n" if own else ""
        return Destination(name, source, head, FeatureSettings.model_validate(own))
