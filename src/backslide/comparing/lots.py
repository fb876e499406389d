"""An order of cases whose start is a fair sample."""

import zlib
from collections.abc import Iterable

from backslide.core.types import Case
from backslide.engine.ledger import Line


def lot(case: Case) -> int:
    """A fixed order that has nothing to do with the files, so its start is a fair sample."""
    return zlib.crc32(case.id.encode(errors="replace"))


def shuffled(lines: Iterable[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: lot(line.case))
