"""Imports the user's own code: targets, Pydantic models and checks."""

from __future__ import annotations

import pkgutil
import sys
from pathlib import Path
from typing import Any

from backslide.core.errors import UsageError


def import_object(name: str, root: Path) -> Any:
    """`package.module` or `package.module:attribute`, looked for beside the suite file first."""
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise UsageError(f'cannot import "{name}": {type(error).__name__}: {error}') from error
