"""Numbers that only order a text: those of list items, headings, steps and table rows."""

from __future__ import annotations

import re

from backslide.text.figures.types import Spot
from backslide.text.words import word_set

_MARKER = re.compile(
    r"(?P<outline>\d{1,2}(?:\.\d{1,2}){1,3})\.?(?= +\S)"
    r"|(?P<count>\d{1,3})(?P<mark>[.)]\**+(?=[ \t]+\S)|[.、)](?=[^\W\d])|:(?= )| \|)"
)
_LINE_OPENING = re.compile(
    r"(?:\A|(?P<previous>\S?)[ \t]*+\r?\n)[ \t>*_+•-]*+(?P<heading>#++ [ *]*+)?(?P<open>[(|] ?)?\Z"
)
_STEP = re.compile(r"\d{1,2}(?![.,:]?\d)")
_BEFORE_A_STEP = word_set("step steps option tip method point paso étape schritt passo")
_SECOND_ITEM = re.compile(r"(?<![\w.,])2[.)、]")
_LONGEST_ITEM = 400


class Numbering:
    """Follows the numbering of one text, so that "2)" within a line can continue "1)"."""

    def __init__(self) -> None:
        self._seen = {0}
        self._last = (0, "", 0)
        """The last item's count, its mark and its offset."""

    def end_of(self, spot: Spot) -> int | None:
        """Where the numbering at this spot ends. None if these digits are not numbering."""
        text, start = spot.text, spot.start
        is_step = spot.word in _BEFORE_A_STEP and spot.gap in (" ", " #")
        if is_step and (step := _STEP.match(text, start)):
            return step.end()
        if not (marker := _MARKER.match(text, start)):
            return None
        opening = _LINE_OPENING.search(text, max(start - 24, 0), start)
        if marker["outline"]:
            in_outline = opening and (opening["heading"] or marker[0][-1] == ".")
            return marker.end() if in_outline else None
        count, mark = int(marker["count"]), marker["mark"][0]
        if opening and (mark == " ") == ("|" in (opening["open"] or "")):
            # A wrapped line can start with the number that ends a sentence.
            wrapped = (opening["previous"] or "").isalnum()
            is_item = mark in ".)" and count < 100 and not (wrapped or opening["open"])
            if not (is_item or count - 1 in self._seen):
                return None
            self._seen.add(count)
        elif mark not in ".)、" or not self._is_inline_item(spot, count, mark):
            return None
        self._last = count, mark, start
        return marker.end("count")

    def _is_inline_item(self, spot: Spot, count: int, mark: str) -> bool:
        if mark != ")" and not spot.gap.strip(" *"):
            return False
        if count == 1:
            return bool(_SECOND_ITEM.search(spot.text, spot.start, spot.start + _LONGEST_ITEM))
        *last, at = self._last
        near = spot.start - at < _LONGEST_ITEM and "\n" not in spot.text[at : spot.start]
        return near and last == [count - 1, mark]
