"""Stand-in values for a prompt's variables, shaped by how the prompt uses each."""

from __future__ import annotations

import re
from typing import Any

from backslide.core.jinja import TAG
from backslide.core.version import PromptFile
from backslide.prompts.templates import placed_by

_AS_A_LIST = re.compile(r"\[\d+\]|\s*\|\s*(join|first|last|sort|unique|list)\b")
_AS_A_NUMBER = re.compile(r"\s*([<>*/]|[-+]\s*\d|\|\s*(round|abs|int|float)\b)|:[,.\d]+[df%]")


def sample_values(prompt: PromptFile) -> dict[str, Any]:
    """A value for each variable. Raises a UsageError if the prompt is no valid template."""
    code = "\n".join([*TAG.findall(prompt.text), *prompt.fields]).lower()
    code = re.sub(r"""\[["'](\w+)["']\]""", r".\1", code)
    code = re.sub(r"\.(items|keys|values|get)\(", ".key ", code)
    for item, items in reversed(re.findall(r"for (\w+) in ([\w.]+)", code)):
        code = re.sub(rf"(?<![\w.]){item}\b", f"{items}[0]", code)
    return {name: _sample(name, code) for name in sorted(placed_by(prompt))}


def _sample(path: str, code: str) -> Any:
    """A value for a variable, or for a part of one such as `order.items[0]`."""
    after = re.findall(rf"(?<![\w.]){re.escape(path)}(?!\w)(?=(.*))", code)
    if keys := [found[1] for rest in after if (found := re.match(r"\.(\w++)(?!\()", rest))]:
        return {key: _sample(f"{path}.{key}", code) for key in keys}
    if any(map(_AS_A_LIST.match, after)):
        return [_sample(f"{path}[0]", code)]
    name = path.rpartition(".")[2].partition("[")[0].replace("_", " ")
    return 1 if any(map(_AS_A_NUMBER.match, after)) else f"example {name}"
