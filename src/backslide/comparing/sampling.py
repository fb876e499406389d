"""A fixed order of cases that has nothing to do with their files, so its start is a fair sample."""

import zlib
from collections.abc import Iterable

from backslide.core.types import Case
from backslide.engine.ledger import Line


def sample_order(case: Case) -> int:
    return zlib.crc32(case.id.encode(errors="replace"))


def shuffled(lines: Iterable[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: sample_order(line.case))
