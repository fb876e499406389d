"""Adds cases to the end of a YAML case file, without rewriting what it holds."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import read_text, writing
from backslide.core.yamltext import parse_yaml


def addition(text: str, items: str, name: str) -> str:
    """What to put after `text` so that its cases end with `items`, which is a YAML list.

    The file is a list, or a mapping whose last key is `cases`. Any other raises a UsageError.
    """
    dashes = re.findall(r"(?m)^( *)-(?: |$)", text.rpartition("\ncases:")[2])
    added = "\n" * (text[-1:] not in ("", "\n")) + textwrap.indent(items, min(dashes, default=""))
    old, new = parse_yaml(text, name) or [], parse_yaml(items, name)
    try:
        whole = parse_yaml(text + added, name)
    except UsageError:
        whole = None
    if isinstance(old, dict) and whole == old | {"cases": [*(old.get("cases") or ()), *new]}:
        return added
    if isinstance(old, list) and whole == old + new:
        return added
    raise UsageError(
        f"{name}: cases can be added only to a file that ends with its list of cases, each after "
        'a "-". Name another file with --to.'
    )


def append_cases(path: Path, name: str, items: str, head: str = "") -> None:
    """Add `items` to a file. One that does not exist yet begins with `head`."""
    text = read_text(path, name) if path.exists() else ""
    start = "" if text else head
    added = start + addition(start + text, items if text else items.lstrip("\n"), name)
    with writing(path), path.open("a", encoding="utf-8", newline="") as file:
        file.write(added)
