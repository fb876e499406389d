"""An application's packages: whether two sides ask for the same, and where `setup` puts them."""

from __future__ import annotations

import json
import re
import site
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BIN = "Scripts" if sys.platform == "win32" else "bin"
_PIP = "pip install -r {}"
_PYTHON = {
    r"uv\.lock": "uv sync",
    r"poetry\.lock": "poetry install",
    r"pdm\.lock": "pdm sync",
    r"Pipfile(\.lock)?": "pipenv sync",
    r"[\w.-]*(requirements|constraints)[\w./-]*\.(txt|in)": _PIP,
    r"pyproject\.toml|setup\.py": "pip install .",
}
_OTHERS = {
    r"pnpm-lock\.yaml": "pnpm install",
    r"yarn\.lock": "yarn install",
    r"bun\.lockb?": "bun install",
    r"package-lock\.json|npm-shrinkwrap\.json": "npm ci",
    r"package\.json": "npm install",
    r"composer\.lock": "composer install",
    r"Gemfile(\.lock)?": "bundle install",
}
"""The files that name packages, each with the command that installs them."""
_NAMES_PACKAGES = re.compile(r"dependenc|^overrides$|^resolutions$|^sources$", re.IGNORECASE)


def installers(names: list[str], *, only_python: bool) -> Iterator[tuple[str, str]]:
    """Those of these files that name packages, lock files first, each with its command."""
    for pattern, command in (_PYTHON if only_python else _PYTHON | _OTHERS).items():
        for name in names:
            if re.search(rf"(?:^|/)(?:{pattern})$", name):
                yield name, command.format(name)


def asked_for(name: str, content: bytes | None) -> Any:
    """The part of such a file that names packages. A manifest holds other settings too."""
    text = (content or b"").decode(errors="replace")
    try:
        if name.endswith("pyproject.toml"):
            return _package_lists(tomllib.loads(text))
        if name.endswith("package.json"):
            return _package_lists(json.loads(text or "{}"))
    except ValueError:
        return text
    return sorted(filter(None, (re.sub(r"(^|\s)#.*", "", x).strip() for x in text.splitlines())))


def _package_lists(settings: Any) -> dict[str, Any]:
    found = {}
    for key, value in settings.items() if isinstance(settings, dict) else ():
        if lists := value if _NAMES_PACKAGES.search(key) else _package_lists(value):
            found[key] = lists
    return found


def make_environment(folder: Path) -> None:
    """A virtual environment for `setup`, so that a bare `pip install` never changes the user's.

    It sees this interpreter's packages behind its own, pip among them.
    """
    import venv

    venv.create(folder, symlinks=sys.platform != "win32")
    lines = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (_site_packages(folder) / "behind.pth").write_text("".join(lines), "utf-8")
    (folder / BIN / "pip.cmd").write_text("@python -m pip %*\n")
    for name in ("pip", "pip3"):
        (folder / BIN / name).write_text('#!/bin/sh\nexec python -m pip "$@"\n')
        (folder / BIN / name).chmod(0o755)


def has_packages(environment: Path) -> bool:
    return any(_site_packages(environment).glob("*.dist-info"))


def _site_packages(environment: Path) -> Path:
    return next(environment.glob("[Ll]ib/**/site-packages"))
