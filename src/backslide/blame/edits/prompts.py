"""The edits between two states of one prompt, in any form, and the prompts in between."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import replace
from pathlib import PurePath

from backslide.blame.edits.edit import Edit
from backslide.blame.edits.files import FileEdits, TextEdits
from backslide.blame.edits.prose import ProseEdits
from backslide.core.version import PromptFile
from backslide.prompts.read import Absent, Prompt


class PromptEdits:
    """A text is edited as a text, however its file quotes it. A chat is edited as its file, and
    read again; so is a string that the application reads for itself, `in_tree`.
    """

    def __init__(self, old: Prompt, new: Prompt, files: FileEdits, *, in_tree: bool) -> None:
        self._old, self._new = old, new
        before, after = old[0], new[0]
        self._text: TextEdits | None = None
        self._as_file = False
        is_chat = before.is_chat or after.is_chat
        same_kind = PurePath(before.path).suffix == PurePath(after.path).suffix
        if before.origin and after.origin and same_kind and (is_chat or in_tree):
            self._text = files.of(after.path, before.origin.file, after.origin.file)
            self._as_file = True
        elif not is_chat and after.origin:
            self._text = ProseEdits(after.path, before.text, after.text, after.line)
        elif not is_chat:
            self._text = files.of(after.path, before.text, after.text, as_prose=True)
        self._own = self._text.edits if self._text else ()
        if not self._own and [_read_as(one) for one in old] != [_read_as(one) for one in new]:
            self._text = None
            self._own = (Edit(after.path, None, _described(before), _described(after)),)
        included = [{n: f for file in side for n, f in file.includes} for side in (old, new)]
        self._included = {
            name: (
                file,
                files.of(file.path, included[0].get(name, file).text, file.text, as_prose=True),
            )
            for name, file in (included[0] | included[1]).items()
        }

    @property
    def edits(self) -> Iterator[Edit]:
        yield from self._own
        yield from (edit for _, text in self._included.values() for edit in text.edits)

    def prompt(self, chosen: Set[Edit]) -> Prompt:
        """Raises a UsageError where the mix is no prompt."""
        includes = tuple(
            (name, replace(file, text=text.text(chosen)))
            for name, (file, text) in self._included.items()
        )
        return tuple(replace(file, includes=includes) for file in self._files(chosen))

    def _files(self, chosen: Set[Edit]) -> Prompt:
        before, after = self._old[0], self._new[0]
        if chosen >= set(self._own):
            return self._new
        if self._text is None:
            return self._old
        text = self._text.text(chosen)
        if not self._as_file:
            like = before if chosen.isdisjoint(self._own) else after
            fields = tuple(f for f in dict.fromkeys((*after.fields, *before.fields)) if f in text)
            return (
                replace(after, text=text, template=like.template, form=like.form, fields=fields),
            )
        assert before.origin and after.origin
        try:
            files = after.origin.reread(text) if not chosen.isdisjoint(self._own) else self._old
        except Absent:
            files = before.origin.reread(text)
        return tuple(replace(file, path=after.path) for file in files)


def _read_as(file: PromptFile) -> object:
    return file.text, file.template, file.message, file.front


def _described(file: PromptFile) -> str:
    return f"prompt: {file.name}" + (f", template: {file.template}" if file.template else "")
