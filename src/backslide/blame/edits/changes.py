"""Every edit between the two sides of a comparison, and the versions in between."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import Any

from backslide.blame.edits.edit import Edit, aligned
from backslide.blame.edits.files import FileEdits, TreeEdits
from backslide.blame.edits.places import Places
from backslide.blame.edits.prompts import PromptEdits
from backslide.blame.edits.values import Keys, ValueEdits, labelled
from backslide.core.types import Tool
from backslide.core.version import Feature, ModelSpec, PromptFile, Version
from backslide.suite.baseline import Sides
from backslide.suite.load import Suite

Files = tuple[PromptFile, ...]


@dataclass(frozen=True, slots=True)
class _Listed:
    """A place in a list of prompts."""

    content: PromptEdits
    listing: Edit | None = None
    """The edit that puts the prompt here, or takes it away."""
    added: bool = False

    def files(self, chosen: Set[Edit]) -> Files:
        if self.listing and (self.listing in chosen) != self.added:
            return ()
        if self.added and not self.listing and chosen.isdisjoint(self.content.edits):
            return ()
        return self.content.prompt(chosen)


@dataclass(frozen=True, slots=True)
class _Parts:
    system: list[_Listed]
    user: list[_Listed]
    tools: ValueEdits

    def feature(self, chosen: Set[Edit]) -> Feature:
        system, user = (
            tuple(file for listed in prompts for file in listed.files(chosen))
            for prompts in (self.system, self.user)
        )
        tools = (Tool(name, **fields) for name, fields in self.tools.value(chosen).items())
        return Feature(system, user[0] if user else None, tuple(tools))

    def edits(self) -> Iterator[Edit]:
        for listed in (*self.system, *self.user):
            yield from filter(None, (listed.listing, *listed.content.edits))
        yield from self.tools.edits


class Changes:
    """An edit to something that several case files share, such as a preamble, is one edit."""

    def __init__(self, suite: Suite, sides: Sides) -> None:
        self.sides, self.places, self.files = sides, Places(suite), FileEdits(suite.root)
        self._edit: Callable[[str, int | None, str, str], Edit] = cache(Edit)
        self._contents: dict[object, PromptEdits] = {}
        old, new = sides.baseline, sides.variant
        self._prompts = [_by_name(_every_file(version)) for version in (old, new)]
        examples = {} if sides.translate else {case.file: case for case in sides.cases}
        self._parts = {
            name: self._parts_of(name, old.feature(case), new.feature(case))
            for name, case in examples.items()
        }
        if sides.translate:
            self._model = None if sides.tree else Edit("the flags", None, old.label, new.label)
            old = new
        else:
            self._model = self._model_edit(old.model, new.model)
        self._params = ValueEdits(dict(old.model.params), dict(new.model.params), self._param_edit)
        self.tree = TreeEdits(sides.tree, self.files) if sides.tree else None
        found = [edit for parts in self._parts.values() for edit in parts.edits()]
        found += filter(None, [self._model, *self._params.edits])
        self.edits = tuple(dict.fromkeys([*found, *(self.tree.edits if self.tree else ())]))

    @property
    def texts(self) -> Iterator[str]:
        """All that the edits were cut from."""
        yield from self.files.wholes
        for prompts in self._prompts:
            yield from (file.text for prompt in prompts.values() for file in prompt)

    def hybrid(self, chosen: Set[Edit], label: str, files: Iterable[str] = ()) -> Version:
        """The baseline with the chosen edits applied, for these case files or else for all."""
        tree = self.tree.tree(chosen) if self.tree else None
        if self.sides.translate and self._model and self._model not in chosen:
            return self.sides.baseline
        if self.sides.translate:
            return replace(self.sides.translate(tree), label=label)
        old, new = self.sides.baseline.model, self.sides.variant.model
        model = new if self._model is None or self._model in chosen else old
        model = replace(model, params=self._params.value(chosen), code=tree)
        if tree and tree.is_mix:
            model = replace(model, retries=0)  # Many a mix does not run.
        features = {name: self._parts[name].feature(chosen) for name in files or self._parts}
        return Version(label, model, Feature(), features)

    def _parts_of(self, case_file: str, old: Feature, new: Feature) -> _Parts:
        source = self.places.source("tools", case_file)

        def tool_edit(keys: Keys, before: Any, after: Any) -> Edit:
            texts = (labelled(keys or ("tools",), value) for value in (before, after))
            return self._edit(*self.places.of_tool(source, keys), *texts)

        users = (tuple(filter(None, [feature.user])) for feature in (old, new))
        return _Parts(
            self._listed("prompt", case_file, old.system, new.system),
            self._listed("user_prompt", case_file, *users),
            ValueEdits(_definitions(old.tools), _definitions(new.tools), tool_edit),
        )

    def _listed(self, setting: str, case_file: str, before: Files, after: Files) -> list[_Listed]:
        """Lines up two lists of prompts: by name, and then renamed ones by their words."""
        old, new = (_in_order(files) for files in (before, after))
        kept = {file.name for file in before} & {file.name for file in after}
        keys = (
            [p[0].name if p[0].name in kept else _words(p) for p in side] for side in (old, new)
        )

        def listing(before: str, after: str) -> Edit:
            place = self.places.of(self.places.source(setting, case_file), [setting])
            return self._edit(*place, *(name and f"{setting}: {name}" for name in (before, after)))

        found = []
        for i, j in aligned(*keys):
            prompt = old[i or 0] if j is None else new[j]
            name = prompt[0].name
            if i is not None and j is not None:
                found.append(_Listed(self._content(old[i], prompt)))
            elif i is None and setting == "prompt" and self._is_new(prompt):
                empty = (replace(prompt[0], text="", origin=None),)
                found.append(_Listed(self._content(empty, prompt), added=True))
            else:
                names = (name if at is not None or name in kept else "" for at in (i, j))
                content = self._content(*(side.get(name, prompt) for side in self._prompts))
                found.append(_Listed(content, listing(*names), added=i is None))
        return found

    def _content(self, old: Files, new: Files) -> PromptEdits:
        if (old, new) not in self._contents:
            in_tree = self.sides.tree is not None
            self._contents[old, new] = PromptEdits(old, new, self.files, in_tree=in_tree)
        return self._contents[old, new]

    def _is_new(self, prompt: Files) -> bool:
        """Whether an added text was written for this change, so that each sentence is an edit."""
        old, text = self._prompts[0], _words(prompt)
        known = prompt[0].name in old or text in map(_words, old.values())
        return bool(text.strip()) and not (known or prompt[0].is_chat)

    def _model_edit(self, old: ModelSpec, new: ModelSpec) -> Edit | None:
        if _reached_by(old) == _reached_by(new):
            return None
        before, after = (
            f"model: {spec.name}" + (f", version {spec.version}" if spec.version else "")
            for spec in (old, new)
        )
        if old.base_url != new.base_url or before == after:
            # Addresses and headers can hold credentials, so they are not shown.
            after += ", with another address, key, header or body"
        if (source := self.places.source("model")) != "--model" and self.sides.model_by_flag:
            source = "--baseline-model"
        return Edit(*self.places.of(source, ["model", "name"]), before, after)

    def _param_edit(self, keys: Keys, before: Any, after: Any) -> Edit:
        place = self.places.of(self.places.source("params"), ["model", "params", *keys])
        old, new = (labelled(keys or ("params",), value) for value in (before, after))
        return Edit(*place, old, new)


def _in_order(files: Iterable[PromptFile]) -> list[Files]:
    """Each prompt, as its one text or the messages of its chat."""
    groups = groupby(enumerate(files), lambda one: (one[1].name, one[1].message is None and one[0]))
    return [tuple(file for _, file in group) for _, group in groups]


def _every_file(version: Version) -> Iterator[Files]:
    for feature in (version.shared, *version.features.values()):
        yield from _in_order(feature.listed)


def _by_name(prompts: Iterable[Files]) -> dict[str, Files]:
    return {prompt[0].name: prompt for prompt in prompts}


def _words(prompt: Files) -> str:
    return "\n".join(file.text for file in prompt)


def _definitions(tools: Iterable[Tool]) -> dict[str, dict[str, Any]]:
    return {
        t.name: {"description": t.description, "parameters": dict(t.parameters), "strict": t.strict}
        for t in tools
    }


def _reached_by(spec: ModelSpec) -> tuple[object, ...]:
    return spec.name, spec.base_url, spec.api_key_env, spec.version, spec.headers, spec.options
