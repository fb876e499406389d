"""Masks secrets in blame's edits. Whole texts are masked, since an edit can split a secret."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from backslide.core.redact import Redactor
from backslide.results.comparison import Blame, BlamedEdit


class MaskedWholes:
    def __init__(self, texts: Iterable[str], redactor: Redactor) -> None:
        pairs = ((text, redactor.text(text)) for text in set(texts))
        self._pairs = [(text, masked) for text, masked in pairs if text != masked]

    def blame(self, found: Blame) -> Blame:
        edits, ruled_out = (tuple(map(self._edit, own)) for own in (found.edits, found.ruled_out))
        return replace(found, edits=edits, ruled_out=ruled_out)

    def _edit(self, edit: BlamedEdit) -> BlamedEdit:
        return replace(edit, before=self._piece(edit.before), after=self._piece(edit.after))

    def _piece(self, piece: str) -> str:
        """Mask a piece by finding it in the whole text. Masking keeps every offset."""
        versions = [piece]
        for text, masked in self._pairs if piece else ():
            at = -1
            while (at := text.find(piece, at + 1)) >= 0:
                versions.append(masked[at : at + len(piece)])
        return max(versions, key=lambda version: version.count("*"))
