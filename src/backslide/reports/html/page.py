"""Fills a template, with its style and script inside it and a policy that allows only those."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator
from functools import cache
from inspect import getmembers, isfunction
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from backslide.core.files import read_text
from backslide.reports import wording
from backslide.reports.excerpts import readable, readable_excerpts
from backslide.reports.plain import visible
from backslide.results.comparison import places
from backslide.text.words import percent, some_of

_HERE = Path(__file__).parent
_ASSETS = {
    "report.html": ["diff.js", "folds.js", "row.js", "prompts.js", "cases.js"],
    "site.html": ["site.css", "diff.js", "row.js", "prompts.js"],
    "rank.html": ["site.css"],
}


def page_pieces(template: str, **values: Any) -> Iterator[str]:
    names = ["base.css", "report.css", "theme.js", *_ASSETS[template]]
    style, script = (
        "\n".join(read_text(_HERE / "assets" / name) for name in names if name.endswith(kind))
        for kind in (".css", ".js")
    )
    policy = (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    shell = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}
    return _environment().get_template(template).generate(values | shell)


def fragment(template: Path, **values: Any) -> Markup:
    """A part of a page, from a plugin's own template."""
    return Markup(_environment().from_string(read_text(template)).render(values))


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
    environment.filters |= dict(getmembers(wording, isfunction), places=places)
    environment.filters |= {"percent": percent, "some_of": some_of, "number": "{:,}".format}
    environment.globals |= {"readable": readable, "excerpts": readable_excerpts}
    return environment
