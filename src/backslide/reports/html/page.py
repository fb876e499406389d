"""Fills a template, with its style and script inside it and a policy that allows only those."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from inspect import getmembers, isfunction
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from backslide.core.files import read_text
from backslide.reports import wording
from backslide.reports.plain import visible
from backslide.results.blame import places
from backslide.text.words import percent

_HERE = Path(__file__).parent


def page_pieces(
    template: str, styles: Sequence[str], scripts: Sequence[str], **values: Any
) -> Iterator[str]:
    style, script = _joined(["base.css", *styles]), _joined(["theme.js", *scripts])
    policy = (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    shell = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}
    return _environment().get_template(template).generate(values | shell)


def fragment(template: Path, **values: Any) -> Markup:
    """A part of a page, from a plugin's own template."""
    return Markup(_environment().from_string(read_text(template)).render(values))


def _joined(names: Sequence[str]) -> str:
    return "\n".join(read_text(_HERE / "assets" / name) for name in names)


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _shown(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= dict(getmembers(wording, isfunction), percent=percent, places=places)
    environment.filters["number"] = "{:,}".format
    return environment
