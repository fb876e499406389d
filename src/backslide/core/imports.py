"""Imports the user's own code: targets, Pydantic models and checks."""

from __future__ import annotations

import pkgutil
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from backslide.core.errors import UsageError


def import_object(name: str, root: Path) -> Any:
    """`package.module` or `package.module:attribute`, looked for beside the suite file first."""
    sys.path[:] = [str(root), *(folder for folder in sys.path if folder != str(root))]
    top = name.partition(":")[0].partition(".")[0]
    own = PathFinder.find_spec(top, [str(root)])
    if own and own.origin and top in sys.modules:
        loaded = getattr(sys.modules[top], "__file__", None) or ""
        if Path(loaded).resolve() != Path(own.origin).resolve():
            # Python would hand back the other one, and the wrong code would be tested.
            raise UsageError(f'another module named "{top}" is already loaded; rename yours')
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise UsageError(f'cannot import "{name}": {type(error).__name__}: {error}') from error
