"""Numbers that only order a text: those of list items, headings, steps and table rows."""

from __future__ import annotations

import re

from backslide.text.figures.types import Spot, word_set

_MARKER = re.compile(
    r"(?P<outline>\d{1,2}(?:\.\d{1,2}){1,3})\.?(?= +\S)"
    r"|(?P<count>\d{1,3})(?P<mark>[.)]\**+(?=[ \t]+\S)|[.、)](?=[^\W\d])|:(?= )| \|)"
)
_LINE_OPENING = re.compile(
    r"(?:\A|(?P<previous>\S?)[ \t]*\r?\n)[ \t>*_+•-]*(?P<heading>#+ [ *]*)?(?P<open>[(|] ?)?\Z"
)
_STEP = re.compile(r"\d{1,2}(?![.,:]?\d)")
_BEFORE_A_STEP = word_set("step steps option tip method point paso étape schritt passo")
_SECOND_ITEM = re.compile(r"(?<![\w.,])2[.)、]")


class Numbering:
    """Follows the numbering of one text, so that "2)" within a line can continue "1)"."""

    def __init__(self) -> None:
        self._seen = {0}
        self._inline: tuple[int, str] | None = None

    def end_of(self, spot: Spot) -> int | None:
        """Where the numbering at this spot ends. None if these digits are not numbering."""
        text, start = spot.text, spot.start
        if (
            spot.word in _BEFORE_A_STEP
            and spot.gap in (" ", " #")
            and (step := _STEP.match(text, start))
        ):
            return step.end()
        if not (marker := _MARKER.match(text, start)):
            return None
        opening = (
            _LINE_OPENING.search(text, max(start - 24, 0), start)
            if "\n" in spot.gap or not spot.word
            else None
        )
        if marker["outline"]:
            in_outline = opening and (
                opening["heading"] or (marker[0][-1] == "." and not opening["open"])
            )
            return marker.end() if in_outline else None
        count, mark = int(marker["count"]), marker["mark"][0]
        follows = count - 1 in self._seen
        if opening and (mark == " ") == ("|" in (opening["open"] or "")):
            # A wrapped line can start with the number that ends a sentence.
            plain = mark in ".)" and not opening["open"] and count < 100
            if not (follows or (plain and not (opening["previous"] or "").isalnum())):
                return None
            self._seen.add(count)
        elif mark not in ".)、" or not self._continues(spot, count, mark, marker.end()):
            return None
        self._inline = count, mark
        return marker.end("count")

    def _continues(self, spot: Spot, count: int, mark: str, end: int) -> bool:
        after_pause = bool(spot.gap.strip(" *")) or mark == ")"
        if count == 1:
            return after_pause and bool(_SECOND_ITEM.search(spot.text, end, end + 400))
        on_its_line = (
            "\n"
            not in spot.text[max(spot.start - 400, 0) : spot.start].rpartition(
                f"{count - 1}{mark}"
            )[2]
        )
        return (
            self._inline == (count - 1, mark)
            and on_its_line
            and (after_pause or spot.text[end : end + 2].strip().isupper())
            and spot.word not in ("is", "of", "to")
        )
