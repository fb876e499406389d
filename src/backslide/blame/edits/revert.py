"""The working tree's files with some edits reverted, and the version that they then hold."""

from __future__ import annotations

from collections.abc import Iterable, Set
from copy import deepcopy
from dataclasses import replace
from typing import Any

from backslide.blame.edits.changes import Changes
from backslide.blame.edits.edit import Edit
from backslide.blame.edits.places import Places, definition, spelt, written_tools
from backslide.blame.edits.rewrite import NoPatch, rewritten
from backslide.blame.edits.strings import written_back
from backslide.core.jsontext import dump_json
from backslide.core.types import Tool
from backslide.core.version import Feature, ModelSpec, PromptFile, Version
from backslide.prompts.tools import ToolSettings
from backslide.suite.features import working_files
from backslide.suite.load import Suite

_MODEL_KEYS = ("name", "base_url", "api_key_env", "headers", "version", "params")


def reverted(suite: Suite, changes: Changes, guilty: Set[Edit]) -> tuple[Version, dict[str, str]]:
    """The repaired version, and the new text of each file that has to change for it."""
    variant, read = changes.sides.variant, working_files(suite.root)
    chosen = set(changes.edits) - guilty
    if changes.tree and (whole := [edit for edit in changes.tree.whole if edit in guilty]):
        raise NoPatch(f"{whole[0].file} is guilty as a whole, so revert it by hand")
    hybrid, texts = changes.hybrid(chosen, "repaired"), changes.files.texts(chosen)
    if changes.sides.translate:
        return hybrid, texts
    for file in (file for feature in hybrid.features.values() for file in feature.files):
        saved = texts.get(file.path) or read(file.path)
        if file.origin is None:
            texts[file.path] = file.text
        elif file.is_chat or saved is None:
            texts[file.path] = saved or file.origin.file
        else:
            texts[file.path] = written_back(file, saved)
    texts = {name: text for name, text in texts.items() if text != read(name)}

    def as_patched(file: PromptFile) -> PromptFile:
        """One file has one text, whoever else lists it."""
        return file if file.origin else replace(file, text=texts.get(file.path, file.text))

    settings, features = _Settings(changes.places), {}
    for name, wanted in hybrid.features.items():
        settings.revert_feature(name, variant.features.get(name, variant.shared), wanted)
        user = wanted.user and as_patched(wanted.user)
        features[name] = Feature(tuple(map(as_patched, wanted.system)), user, wanted.tools)
    settings.revert_model(variant.model, hybrid.model)
    return replace(hybrid, features=features), texts | settings.texts()


class _Settings:
    """The values of the suite file and of case files, as they are to be."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._values: dict[str, Any] = {}
        self._wanted: dict[tuple[str, str], object] = {}

    def texts(self) -> dict[str, str]:
        files = ((self._places.data(source), value) for source, value in self._values.items())
        return {data.name: rewritten(data, value) for data, value in files if data}

    def revert_feature(self, case_file: str, now: Feature, wanted: Feature) -> None:
        paths, user = _paths(wanted.system), wanted.user and wanted.user.name
        for setting, one in (("prompt", paths), ("user_prompt", user), ("tools", wanted.tools)):
            source = self._places.source(setting, case_file)
            if self._wanted.setdefault((source, setting), one) != one:
                raise NoPatch(
                    f'"{setting}" in {source} serves several case files, and the edit concerns '
                    "only some, so revert it by hand"
                )
        if _paths(now.system) != paths:
            self._of("prompt", case_file)["prompt"] = paths[0] if len(paths) == 1 else paths
        if (now.user and now.user.name) != user:
            _put(self._of("user_prompt", case_file), "user_prompt", user)
        if dump_json(now.tools) != dump_json(wanted.tools):
            value = self._of("tools", case_file)
            written = {definition(e)["name"]: e for _, e in written_tools(value)}
            entries = [_tool(tool, written.get(tool.name, {})) for tool in wanted.tools]
            if list(written) != [tool.name for tool in wanted.tools]:
                if isinstance(value, list):
                    value[:] = entries
                else:
                    value["tools"] = entries

    def revert_model(self, now: ModelSpec, wanted: ModelSpec) -> None:
        for key in _MODEL_KEYS:
            if dump_json(getattr(now, key)) != dump_json(setting := getattr(wanted, key)):
                value = self._of("params" if key == "params" else "model")
                if isinstance(value["model"], str) and key == "name":
                    value["model"] = setting
                    continue
                if isinstance(value["model"], str):
                    value["model"] = {"name": value["model"]}
                _put(value["model"], key, setting)

    def _of(self, setting: str, case_file: str = "") -> Any:
        source = self._places.source(setting, case_file)
        if (data := self._places.data(source)) is None:
            raise NoPatch(f"the guilty edit is in {source}, which is a flag and no file")
        if source not in self._values:
            self._values[source] = deepcopy(data.value)
        return self._values[source]


def _paths(files: Iterable[PromptFile]) -> list[str]:
    return list(dict.fromkeys(file.name for file in files))


def _put(values: dict[str, Any], key: str, value: Any) -> None:
    if value in (None, [], {}):
        values.pop(key, None)
    else:
        values[key] = value


def _tool(tool: Tool, entry: dict[str, Any]) -> dict[str, Any]:
    """A tool, in the form in which it is written now. Defaults stay unwritten."""
    written = definition(entry)
    written["name"] = tool.name
    for key, default in ToolSettings(name=tool.name):
        value = getattr(tool, key)
        if value != default or spelt(written, key) in written:
            written[spelt(written, key)] = value
    if written.get("strict", True) is None:
        del written["strict"]
    return entry
