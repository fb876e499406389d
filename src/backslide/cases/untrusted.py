"""The checks that a log may not ask for, since anyone may be able to write a line of it."""

from __future__ import annotations

import re
from typing import Any

from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core.grades import Mode
from backslide.core.jsontext import dump_json
from backslide.core.names import field_name

_OUTSIDE = re.compile(r"^(?:file://)?(?:[/\\~]|\w:[/\\])|(?:^|[/\\])\.[^/\\]")
"""A path that leaves the suite's folder, or leads to a hidden file."""


def forbidden_in_a_log(check: str, setting: Any) -> str | None:
    """What this setting would do that only the suite may, if anything."""
    keys = set(map(field_name, setting)) if isinstance(setting, dict) else set()
    if all_checks()[check].mode is Mode.LEAKAGE and all_checks()[check].is_ours:
        lists_more = check == "secrets" or (keys and keys <= {"also", "private"})
        if setting is False or not (lists_more or _is_on(setting)):
            return "turn off or loosen a leak check"
    is_plain = setting is False or _is_on(setting) or (keys and keys <= {"model", "threshold"})
    if check == "moderation" and not is_plain:
        return "name an endpoint or a variable"
    if check == "schema" and isinstance(setting, str) and re.search(r":(?!//)|\{\{", setting):
        return "import a module"
    names = re.findall(r'"(file://[^"]*)"', dump_json(setting))
    names += re.findall(r'"\$ref": "([^"#]+)', dump_json(setting))
    if check in ("schema", "pinned_blocks"):
        names += [one for one in as_list(setting) if isinstance(one, str) and "\n" not in one]
    if any(_OUTSIDE.search(name) or "{{" in name for name in names):
        return "read a hidden file, or one outside the suite's folder"
    return None


def _is_on(setting: Any) -> bool:
    return str(setting).strip().lower() in ("true", "yes", "on", "{}")
