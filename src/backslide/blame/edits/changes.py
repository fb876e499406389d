"""Every edit between the two sides of a comparison, and the versions in between."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from backslide.blame.edits.edit import Edit, aligned
from backslide.blame.edits.places import Places
from backslide.blame.edits.prose import ProseEdits
from backslide.blame.edits.values import Keys, ValueEdits, labelled
from backslide.core.types import Tool
from backslide.core.version import Feature, ModelSpec, PromptFile, Version
from backslide.suite.baseline import Sides
from backslide.suite.load import Suite

Files = tuple[PromptFile, ...]


@dataclass(frozen=True, slots=True)
class _Listed:
    """A place in a list of prompt files."""

    path: str
    prose: ProseEdits
    listing: Edit | None = None
    """The edit that puts the file here, or takes it away."""
    added: bool = False

    def file(self, chosen: Set[Edit]) -> PromptFile | None:
        if self.listing and (self.listing in chosen) != self.added:
            return None
        if self.added and not self.listing and chosen.isdisjoint(self.prose.edits):
            return None
        return PromptFile(self.path, self.prose.text(chosen))


@dataclass(frozen=True, slots=True)
class _Parts:
    system: list[_Listed]
    user: list[_Listed]
    tools: ValueEdits

    def feature(self, chosen: Set[Edit]) -> Feature:
        system, user = (
            tuple(filter(None, (listed.file(chosen) for listed in files)))
            for files in (self.system, self.user)
        )
        tools = (Tool(name, **fields) for name, fields in self.tools.value(chosen).items())
        return Feature(system, user[0] if user else None, tuple(tools))

    def edits(self) -> Iterator[Edit]:
        for listed in (*self.system, *self.user):
            yield from filter(None, (listed.listing, *listed.prose.edits))
        yield from self.tools.edits


class Changes:
    """An edit to something that several case files share, such as a preamble, is one edit."""

    def __init__(self, suite: Suite, sides: Sides) -> None:
        self.sides, self.places = sides, Places(suite)
        self._prose: Callable[[str, str, str], ProseEdits] = cache(ProseEdits)
        self._edit: Callable[[str, int | None, str, str], Edit] = cache(Edit)
        old, new = sides.baseline, sides.variant
        self._texts = old.prompts, new.prompts
        examples = {case.file: case for case in sides.cases}
        self._parts = {
            name: self._parts_of(name, old.feature(case), new.feature(case))
            for name, case in examples.items()
        }
        self._model = self._model_edit(old.model, new.model)
        self._params = ValueEdits(dict(old.model.params), dict(new.model.params), self._param_edit)
        found = [edit for parts in self._parts.values() for edit in parts.edits()]
        self.edits = tuple(dict.fromkeys(filter(None, [*found, self._model, *self._params.edits])))

    def hybrid(self, chosen: Set[Edit], label: str, files: Iterable[str] = ()) -> Version:
        """The baseline with the chosen edits applied, for these case files or else for all."""
        old, new = self.sides.baseline.model, self.sides.variant.model
        model = new if self._model is None or self._model in chosen else old
        features = {name: self._parts[name].feature(chosen) for name in files or self._parts}
        return Version(
            label, replace(model, params=self._params.value(chosen)), Feature(), features
        )

    def _parts_of(self, case_file: str, old: Feature, new: Feature) -> _Parts:
        source = self.places.source("tools", case_file)

        def tool_edit(keys: Keys, before: Any, after: Any) -> Edit:
            texts = (labelled(keys or ("tools",), value) for value in (before, after))
            return self._edit(*self.places.of_tool(source, keys), *texts)

        users = (tuple(filter(None, [feature.user])) for feature in (old, new))
        return _Parts(
            self._listed("prompt", case_file, old.system, new.system),
            self._listed("user_prompt", case_file, *users),
            ValueEdits(_by_name(old.tools), _by_name(new.tools), tool_edit),
        )

    def _listed(self, setting: str, case_file: str, old: Files, new: Files) -> list[_Listed]:
        """Lines up two lists of files: by name, and then renamed ones by their words."""
        kept = {file.path for file in old} & {file.path for file in new}
        keys = ([f.path if f.path in kept else f.text for f in files] for files in (old, new))

        def listing(before: str, after: str) -> Edit:
            place = self.places.of(self.places.source(setting, case_file), [setting])
            return self._edit(*place, *(path and f"{setting}: {path}" for path in (before, after)))

        found = []
        for i, j in aligned(*keys):
            path, text = _file(old, i) if j is None else _file(new, j)
            if i is not None and j is not None:
                found.append(_Listed(path, self._prose(path, old[i].text, text)))
            elif i is None and setting == "prompt" and self._is_new(path, text):
                found.append(_Listed(path, self._prose(path, "", text), added=True))
            else:
                before, after = (path if at is not None or path in kept else "" for at in (i, j))
                prose = self._prose(path, *(texts.get(path, text) for texts in self._texts))
                found.append(_Listed(path, prose, listing(before, after), added=i is None))
        return found

    def _is_new(self, path: str, text: str) -> bool:
        """Whether an added file was written for this change, so that each sentence is an edit."""
        old = self._texts[0]
        return bool(text.strip()) and path not in old and text not in old.values()

    def _model_edit(self, old: ModelSpec, new: ModelSpec) -> Edit | None:
        if _reached_by(old) == _reached_by(new):
            return None
        before, after = (
            f"model: {spec.name}" + (f", version {spec.version}" if spec.version else "")
            for spec in (old, new)
        )
        if old.base_url != new.base_url or before == after:
            # Addresses and headers can hold credentials, so they are not shown.
            after += ", with another base_url, key or header"
        return Edit(*self.places.of(self.places.source("model"), ["model", "name"]), before, after)

    def _param_edit(self, keys: Keys, before: Any, after: Any) -> Edit:
        place = self.places.of(self.places.source("params"), ["model", "params", *keys])
        return Edit(*place, *(labelled(keys or ("params",), value) for value in (before, after)))


def _file(files: Files, index: int | None) -> tuple[str, str]:
    assert index is not None
    return files[index].path, files[index].text


def _by_name(tools: Iterable[Tool]) -> dict[str, dict[str, Any]]:
    return {
        t.name: {"description": t.description, "parameters": dict(t.parameters), "strict": t.strict}
        for t in tools
    }


def _reached_by(spec: ModelSpec) -> tuple[object, ...]:
    return spec.name, spec.base_url, spec.api_key_env, spec.version, spec.headers
