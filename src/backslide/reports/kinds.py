"""What `report` needs to know of a command's stored results. Plugins describe theirs with these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from backslide.reports.terminal.screen import Screen
from backslide.results.base import Result
from backslide.store.database import Store
from backslide.store.runs import RunRow


@dataclass(frozen=True, slots=True)
class Section:
    """A part of the site's front page."""

    id: str
    title: str
    html: Markup
    alert: str = ""
    """A sentence for the top of the page."""


@dataclass(frozen=True, slots=True)
class ResultKind:
    result: type[Result]
    show: Callable[[Screen, Any], None]
    charts: str = ""
    """The title of its own pass rates on the site, if it does not test the suite."""
    is_charted: Callable[[Any], bool] = lambda _: True
    by_branch: bool = True
    """False where its runs say the same, whichever checkout made them."""
    section: Callable[[Store, Sequence[RunRow]], Section | None] | None = None
    """Makes its part of the site from the followed runs."""
    link: str = ""
    """Where the site shows such a run, if that has no page of its own."""
