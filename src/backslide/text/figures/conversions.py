"""A quantity restated in another unit, as in `350°F (175°C)`."""

from __future__ import annotations

import math
import re
from decimal import Decimal

from backslide.text.figures.types import Figure

SIZES: tuple[dict[str, float], ...] = (
    {"millimetre": 1, "centimetre": 10, "metre": 1e3, "kilometre": 1e6}
    | {"inch": 25.4, "foot": 304.8, "mile": 1_609_344},
    {"milligram": 0.001, "gram": 1, "kilogram": 1000, "ounce": 28.35, "pound": 453.6},
    {"millilitre": 1, "litre": 1000, "teaspoon": 5, "tablespoon": 15, "cup": 240, "ounce": 29.57},
)
_IN_BRACKETS = re.compile(r"[^\d(\n]{0,20}\((?:about |approx\w*\.? |around |or |~)?")
_ROUNDING = 0.05


def restates(text: str, first: Figure, second: Figure) -> bool:
    """Whether the second figure, in brackets after the first, is the first rightly converted."""
    if not (isinstance(first.value, Decimal) and isinstance(second.value, Decimal)):
        return False
    if not _IN_BRACKETS.fullmatch(text, first.end, second.start):
        return False
    one, other = float(first.value), float(second.value)
    if first.unit == second.unit == "degree":
        pairs = (one, other), (other, one)
        return any(math.isclose((f - 32) / 1.8, c, rel_tol=_ROUNDING, abs_tol=1) for f, c in pairs)
    return first.unit != second.unit and any(
        math.isclose(one * sizes[first.unit], other * sizes[second.unit], rel_tol=_ROUNDING)
        for sizes in SIZES
        if first.unit in sizes and second.unit in sizes
    )
