"""Reads the names in a `-m` or `-k` expression."""

from __future__ import annotations

import re
from collections.abc import Collection

from backslide.core.errors import nearest, unknown
from backslide.core.grades import Mode

_ARGUMENTS = re.compile(r"""\(\s*\w+\s*=(?:'[^']*'|"[^"]*"|[^()'"])*\)""")
_TOKEN = re.compile(r"[()]|[^\s()]+")
_MODES = tuple(map(str, Mode))


def names_in(expression: str) -> dict[str, bool]:
    """Each name in the expression, and whether it occurs without a `not`."""
    names: dict[str, bool] = {}
    groups, wanted = [True], True
    for token in _TOKEN.findall(_ARGUMENTS.sub("", expression)):
        if token == "not":
            wanted = not wanted
            continue
        if token == "(":
            groups.append(wanted)
        elif token == ")":
            groups = groups[:-1] or groups
        elif token not in ("and", "or"):
            names[token] = names.get(token, False) or wanted
        wanted = groups[-1]
    return names


def mistyped_mode(expression: str, markers: Collection[str], *, only_suites: bool) -> str | None:
    """What is wrong with a name in `-m` that is neither a mode nor one of the user's `markers`.

    A project need not register its markers, and the tests that bear one may not be in this run.
    So a name that resembles no mode is refused only where it is selected beside modes or suites.
    """
    names = names_in(expression)
    about_modes = only_suites or any(names.get(mode) for mode in _MODES)
    for name, wanted in names.items():
        if name in _MODES or name in markers:
            continue
        if nearest(name, _MODES, 0.8) or (wanted and about_modes):
            return f"{unknown('mode', name, _MODES)} If it is a marker of yours, register it."
    return None
