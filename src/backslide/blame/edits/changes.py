"""Every edit between the two sides of a comparison, and the versions in between.

A mix is a tree of files: today's, with the edits that were not chosen taken back. It is loaded as
any other side is, so blame needs to know nothing of prompts' forms, tools or settings.
"""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from backslide.blame.edits.edit import Edit, aligned, likeness, words_of
from backslide.blame.edits.patch import saved_like, with_text
from backslide.blame.edits.prose import ProseEdits
from backslide.blame.edits.source import SourceEdits
from backslide.core.errors import UsageError
from backslide.core.tree import Tree
from backslide.core.version import PromptFile, Version
from backslide.programs.checkout import Checkout
from backslide.suite.baseline import Sides
from backslide.suite.load import Suite
from backslide.suite.versions import load

_PROSE = (
    *(".txt", ".md", ".mdx", ".prompt", ".prompty"),
    *(".j2", ".jinja", ".jinja2", ".njk", ".hbs", ".tmpl"),
)
_DATA = (".csv", ".tsv", ".lock", "-lock.json", "-lock.yaml", ".svg")
_WHOLE = "(the whole file)"
_LONGEST, _MOST_PAIRS, _ALIKE, _MIXES_KEPT = 1_000_000, 2500, 0.2, 64


class Changes:
    """The edits between two sides. One to a file that several prompts share is a single edit."""

    def __init__(self, suite: Suite, sides: Sides) -> None:
        self.suite, self.sides = suite, sides
        self._old = sides.baseline.tree or suite.tree
        self.runs_code = bool(self._old.sha and (sides.baseline.model.code or suite.other_kind))
        """Whether any file may matter, and not only those that loading reads."""
        self._today = suite.tree
        self.restored: Set[str] = set()
        """Deleted files that every mix holds, in case it names them."""
        self._files: dict[str, _FileEdits] = {}
        self._implied: dict[Edit, Set[Edit] | None] = {}
        """Edits that only name a new file. They apply with any edit in it, or else always."""
        self._flags = dict(self._flag_edits())
        self._find_files()
        if not self.runs_code:
            self._follow_prompts()
        found = [edit for file in self._files.values() for edit in file.edits]
        self.edits = tuple(e for e in (*found, *self._flags.values()) if e not in self._implied)
        self.version = lru_cache(_MIXES_KEPT)(self._version)

    @property
    def texts(self) -> Iterator[str]:
        """All that the edits were cut from."""
        for inside in (file.inside for file in self._files.values() if file.inside):
            yield from (inside.text(set()), inside.text(set(inside.edits)))

    def tree(self, chosen: Set[Edit]) -> Tree:
        """Today's files and flags, with only the chosen edits left in them."""
        chosen = {*chosen, *(e for e, by in self._implied.items() if by is None or by & chosen)}
        contents: dict[str, bytes | None] = {}
        for file in self._files.values():
            contents |= file.contents(chosen, self._old)
        kept = (key for key, edit in self._flags.items() if edit not in chosen)
        return self._today.edited(contents).flagged({key: self._old.flags[key] for key in kept})

    def _version(self, chosen: frozenset[int], case_file: str) -> Version:
        """The mix of the edits at these indexes, for one file's cases. Raises a UsageError."""
        if len(chosen) == len(self.edits):
            return self.sides.variant
        if self.runs_code and not chosen:
            return self.sides.baseline
        version = load(self.suite, self.tree({self.edits[at] for at in chosen}), [case_file])
        # Many a mix of code does not run, and trying it again would not help.
        model = replace(version.model, retries=0) if version.model.code else version.model
        if not self.runs_code:  # Both sides ran today's code, so each mix must.
            model = replace(version.model, code=None)
        features = {name: self.sides.variant.features[name] for name in version.absent}
        return replace(version, model=model, features={**version.features, **features})

    def _flag_edits(self) -> Iterator[tuple[str, Edit]]:
        old, new = self.sides.baseline, self.sides.variant
        if "prompt" in self._old.flags:
            yield "prompt", Edit("--baseline", None, f"prompt: {old.label}", f"prompt: {new.label}")
        if "swap" in self._old.flags:
            swaps = new.model.swaps
            yield "swap", Edit("--swap", None, ", ".join(swaps), ", ".join(swaps.values()))
        if "model" in self._old.flags:
            flag = "--model" if self.suite.overrides.model else "--baseline-model"
            yield "model", Edit(flag, None, f"model: {old.model.name}", f"model: {new.model.name}")

    def _find_files(self) -> None:
        old, today = self._old, self._today
        named = (name for case in self.sides.cases for name in case.files)
        read = sorted({*old.asked, *today.asked, *named}) if old.sha else []
        changed = [name for name in read if old.read(name) != today.read(name)]
        if self.runs_code:
            checkout = self.sides.baseline.model.code or Checkout(old)
            changed = sorted({*checkout.changed, *filter(self._holds_settings, changed)})
        else:
            # A file that was added or deleted matters only through the edit that names it.
            gone = {name: old.read(name) for name in changed if today.read(name) is None}
            self._today, self.restored = today.edited(gone), gone.keys()
            changed = [name for name in changed if name not in gone and old.read(name) is not None]
        changed = [name for name in changed if not self._changes_only_checks(name)]
        sources = _sources_of(old, changed)
        prompts = {file.path for file in _prompts(self.sides.variant) if file.is_whole}
        for name in changed:
            if name not in sources.values() or today.read(name) is not None:
                source = sources.get(name, name)
                self._files[name] = _file_edits(name, source, old, is_prompt=name in prompts)

    def _holds_settings(self, name: str) -> bool:
        return name in self.suite.files or self.suite.root / name == self.suite.path

    def _changes_only_checks(self, name: str) -> bool:
        """Whether this is the suite file or a case file, and both sides use today's anyway."""
        if self.suite.other_kind or not self._holds_settings(name):
            return False
        if (content := self._old.read(name)) is None:
            return True
        case_files = [name] if name in self.suite.files else []
        with suppress(UsageError):
            trees = self._today, self._today.edited({name: content})
            now, then = (replace(load(self.suite, t, case_files), label="") for t in trees)
            return now == then
        return bool(case_files)

    def _follow_prompts(self) -> None:
        """Search a prompt sentence by sentence even if it has another name now, or is new."""
        known = {file.name for file in _prompts(self.sides.baseline)}
        for old, new in _replaced_prompts(self.sides):
            is_new = old is None and not new.source and self._old.read(new.path) is None
            if new.name in known or not (old or is_new):
                continue
            if (before := self._as_if_in_place(old, new) if old else "") is None:
                continue
            text = self._today.text(new.path) or ""
            inside = _text_edits(new.path, before, text, is_prompt=new.is_whole)
            self._files[new.path] = _FileEdits(new.path, new.path, inside)
            known.add(new.name)
            for edit in self._edits_that_name(old, new):
                self._implied[edit] = None if old else set(inside.edits)

    def _as_if_in_place(self, old: PromptFile, new: PromptFile) -> str | None:
        """The new prompt's file, as it would be if it held the old prompt."""
        endings = {posixpath.splitext(file.path)[1] for file in (old, new)}
        if old.key == new.key and old.form == new.form and len(endings) == 1:
            return self._old.text(old.path)
        if old.is_chat or new.is_chat or old.fields != new.fields:
            return None
        return with_text(self._today, new, old.text)

    def _edits_that_name(self, old: PromptFile | None, new: PromptFile) -> Iterator[Edit]:
        stand_ins = self._old.flags.get("prompt")  # The prompts that --baseline names.
        if old and stand_ins and len(stand_ins) == len(self.suite.settings.prompt or ()):
            yield self._flags["prompt"]
        for name in filter(self._holds_settings, self._files):
            for edit in self._files[name].edits:
                before = edit.before.replace(old.name, new.name) if old else edit.before
                if new.name in edit.after and before == (edit.after if old else ""):
                    yield edit


def _prompts(version: Version) -> Iterator[PromptFile]:
    for feature in (version.shared, *version.features.values()):
        yield from feature.files


def _replaced_prompts(sides: Sides) -> Iterator[tuple[PromptFile | None, PromptFile]]:
    """Each of today's prompts, with the one that the baseline lists in its place."""
    for case in {case.file: case for case in sides.cases}.values():
        features = sides.baseline.feature(case), sides.variant.feature(case)
        old, new = ([*{file.name: file for file in one.listed}.values()] for one in features)
        for i, j in aligned([file.name for file in old], [file.name for file in new]):
            if j is not None and not features[1].builder:
                yield (None if i is None else old[i]), new[j]


@dataclass(slots=True)
class _FileEdits:
    """How one of today's files came from `source`, which is its name on the old side."""

    name: str
    source: str
    inside: ProseEdits | SourceEdits | None = None
    whole: Edit | None = None
    """The edit that adds, deletes or renames the file, or that changes one which is no text."""

    @property
    def edits(self) -> list[Edit]:
        return [*(self.inside.edits if self.inside else ()), *filter(None, [self.whole])]

    def contents(self, chosen: Set[Edit], old: Tree) -> dict[str, bytes | None]:
        """The files to lay over today's, so that only the chosen edits remain."""
        if chosen >= set(self.edits):
            return {}
        content = old.read(self.source)
        if self.inside:
            content = saved_like(old.today.read(self.name), self.inside.text(chosen))
        if self.whole and self.whole not in chosen:
            # Until a file is renamed, its edits are tried under its old name.
            return {self.name: None, self.source: content}
        return {self.name: content}


def _text_edits(name: str, old: str, new: str, *, is_prompt: bool) -> ProseEdits | SourceEdits:
    """`is_prompt` says that the whole file is a prompt, whatever its name ends in."""
    kind = ProseEdits if is_prompt or name.lower().endswith(_PROSE) else SourceEdits
    return kind(name, old, new)


def _file_edits(name: str, source: str, old: Tree, *, is_prompt: bool) -> _FileEdits:
    file = _FileEdits(name, source)
    before, after = _text(old, source), _text(old.today, name)
    if before is not None and after is not None:
        file.inside = _text_edits(name, before, after, is_prompt=is_prompt)
    if source != name:
        file.whole = Edit(name, None, f"(the file {source})", f"(the file {name})", is_code=True)
    elif file.inside is None:
        was, now = ("" if tree.read(name) is None else _WHOLE for tree in (old, old.today))
        file.whole = Edit(name, None, was, now, is_code=True)
    return file


def _sources_of(old: Tree, changed: Sequence[str]) -> dict[str, str]:
    """The file that each new one was renamed from or, for a prompt, copied from."""
    added = [name for name in changed if old.read(name) is None]
    free = [name for name in changed if old.today.read(name) is None]

    def words(tree: Tree, name: str) -> frozenset[str]:
        return words_of((tree.read(name) or b"")[:_LONGEST].decode(errors="replace"))

    found = {}
    for name in added if len(added) * max(1, len(free)) <= _MOST_PAIRS else ():
        ending = posixpath.splitext(name)[1]
        known = [other for other in free if other.endswith(ending)]
        if name.lower().endswith(_PROSE):
            beside = old.glob(posixpath.join(posixpath.dirname(name), f"*{ending}"))
            known += [one for one in beside if one not in changed][: _MOST_PAIRS // len(added)]
        new = words(old.today, name)
        # A file that is gone is the likelier source.
        bonus = dict.fromkeys(free, _ALIKE / 2)
        shares = {one: likeness(new, words(old, one)) + bonus.get(one, 0) for one in known}
        if shares and shares[best := max(shares, key=shares.__getitem__)] >= _ALIKE:
            found[name] = best
            free = [other for other in free if other != best]
    return found


def _text(tree: Tree, name: str) -> str | None:
    if len(tree.read(name) or b"") > _LONGEST or name.lower().endswith(_DATA):
        return None
    try:
        return tree.text(name)
    except UsageError:
        return None
