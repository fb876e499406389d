"""Where a version's settings are written: in the suite file, a case file or a flag."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from backslide.blame.edits.values import Keys
from backslide.core.files import Data, read_data
from backslide.suite.load import Suite

Place = tuple[str, int | None]


class Places:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._read: dict[str, Data] = {}

    def source(self, setting: str, case_file: str = "") -> str:
        """The file that gives a case file's cases a setting, or the flag that stands in for it."""
        suite = self._suite
        if case_file and getattr(suite.files[case_file], setting) is not None:
            return case_file
        overridden = {"prompt": suite.overrides.prompt, "model": suite.overrides.model}
        return f"--{setting}" if overridden.get(setting) or not suite.path else suite.path.name

    def data(self, source: str) -> Data | None:
        """A source's content, or None for a flag."""
        suite = self._suite
        if source not in suite.files and not (suite.path and source == suite.path.name):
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
        tools = data.value.get("tools") if data else None
        listed = isinstance(tools, list)
        for index, entry in enumerate(written_tools(tools)):
            tool = definition(entry)
            if keys and tool["name"] == keys[0]:
                steps: list[str | int] = ["tools", index] if listed else ["tools"]
                steps += ["function"] * (tool is not entry)
                return self.of(source, [*steps, *(spelt(tool, k) for k in keys[1:2]), *keys[2:]])
        return self.of(source, ["tools"])


def written_tools(tools: Any) -> list[dict[str, Any]]:
    return tools if isinstance(tools, list) else [tools] if tools else []


def definition(entry: dict[str, Any]) -> dict[str, Any]:
    """A written tool without OpenAI's wrapper."""
    inner = entry.get("function")
    return inner if isinstance(inner, dict) else entry


def spelt(tool: dict[str, Any], key: str) -> str:
    """A key as a written tool spells it."""
    return "input_schema" if key == "parameters" and "input_schema" in tool else key
