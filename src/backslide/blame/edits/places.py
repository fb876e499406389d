"""Where a version's settings are written: in the suite file, a case file or a flag."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from backslide.blame.edits.values import Keys
from backslide.cases.references import SCHEME
from backslide.core.files import Data, Steps, read_data
from backslide.prompts.tools import LISTS, SCHEMAS
from backslide.suite.features import inheriting
from backslide.suite.load import Suite

Place = tuple[str, int | None]


class Places:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._read: dict[str, Data] = {}
        self._tool_files: set[str] = set()

    def source(self, setting: str, case_file: str = "") -> str:
        """The file that gives a case file's cases a setting, or the flag that stands in for it."""
        suite = self._suite
        own = suite.files[case_file] if case_file else suite.settings
        if setting == "tools" and isinstance(named := inheriting(own, suite.settings).tools, str):
            self._tool_files.add(name := named.removeprefix(SCHEME))
            return name
        if case_file and getattr(own, setting) is not None:
            return case_file
        overridden = {"prompt": suite.overrides.prompt, "model": suite.overrides.model}
        return f"--{setting}" if overridden.get(setting) or not suite.path else suite.path.name

    def data(self, source: str) -> Data | None:
        """A source's content, or None for a flag."""
        suite = self._suite
        if source not in (*suite.files, *self._tool_files, suite.path and suite.path.name):
            return None
        if source not in self._read:
            self._read[source] = read_data(suite.root / source, source)
        return self._read[source]

    def of(self, source: str, steps: Sequence[str | int]) -> Place:
        data = self.data(source)
        return source, data.line_of(steps) if data else None

    def of_tool(self, source: str, keys: Keys) -> Place:
        """The place of a tool's name and the keys below it, in whichever form it is written."""
        data = self.data(source)
        for at, entry in written_tools(data.value if data else None):
            tool = definition(entry)
            if keys and tool["name"] == keys[0]:
                steps = [*at, *(key for key, inner in entry.items() if inner is tool)]
                return self.of(source, [*steps, *(spelt(tool, k) for k in keys[1:2]), *keys[2:]])
        return self.of(source, ["tools"])


def written_tools(value: Any, at: Steps = ()) -> Iterator[tuple[Steps, dict[str, Any]]]:
    """Each tool in a file's value, with the steps to it."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from written_tools(item, (*at, index))
    elif isinstance(value, dict) and "name" in definition(value):
        yield at, value
    elif isinstance(value, dict):
        for key in value.keys() & {"result", *LISTS}:
            yield from written_tools(value[key], (*at, key))


def definition(entry: dict[str, Any]) -> dict[str, Any]:
    """A written tool without its vendor's wrapper."""
    inner = entry.get("function") or entry.get("toolSpec")
    return inner if isinstance(inner, dict) else entry


def spelt(tool: dict[str, Any], key: str) -> str:
    """A key as a written tool spells it."""
    return next((name for name in SCHEMAS if name in tool), key) if key == "parameters" else key
