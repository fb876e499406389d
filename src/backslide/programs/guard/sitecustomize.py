"""Keeps a side's Python on that side's own files. Python runs this as it starts.

An editable install, a path file or the application itself can put the working tree on the import
path. The baseline would then run today's code, and any change would pass. It runs on the user's
interpreter, so it imports nothing of Backslide's.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import threading
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

WORKING = Path(os.environ.get("BACKSLIDE_WORKING_TREE", ""))
OWN = Path(os.environ.get("BACKSLIDE_OWN_TREE", ""))
BYTECODE = Path(os.environ.get("BACKSLIDE_BYTECODE", ""))
_DESTRUCTIVE = ("sqlite3.connect", "os.remove", "os.rename", "os.truncate", "shutil.rmtree")
_checking = threading.local()


def moved(path: str) -> str | None:
    """Where this side has a file of the working tree. None for any other, or a shared one."""
    if WORKING == OWN or "site-packages" in path or not os.path.isabs(path):  # noqa: PTH117
        return None
    real = Path(path).resolve()
    elsewhere = (OWN, Path(sys.base_prefix).resolve() / "lib", Path(__file__).resolve().parents[1])
    if not real.is_relative_to(WORKING) or any(map(real.is_relative_to, elsewhere)):
        return None
    own = OWN / real.relative_to(WORKING)
    return None if own.resolve() == real else str(own)


class OwnFiles:
    """Asks the other finders, and turns what they find in the working tree into this side's."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        finders = (one for one in sys.meta_path if one is not self and hasattr(one, "find_spec"))
        spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        if not (spec and spec.origin and (own := moved(spec.origin))):
            return spec
        if not Path(own).is_file():
            raise ModuleNotFoundError(f"No module named {name!r} at this commit", name=name)
        return importlib.util.spec_from_file_location(name, own)


def _refuse_todays_files(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook that checks each absolute path into the working tree. See `_refuse`."""
    if (event != "open" and event not in _DESTRUCTIVE) or getattr(_checking, "now", False):
        return
    _checking.now = True
    try:
        for path in (str(one) for one in arguments[:2] if isinstance(one, (str, Path))):
            if path.startswith(str(WORKING)) and (own := moved(path)) and Path(path).exists():
                flags = arguments[2] if event == "open" else os.O_WRONLY
                _refuse(Path(path), Path(own), flags)
    finally:
        _checking.now = False


def _refuse(todays: Path, own: Path, flags: int) -> None:
    """Raise if the old code would overwrite today's file, or read one that has changed."""
    writes = flags & (os.O_WRONLY | os.O_RDWR)
    if writes and flags & os.O_APPEND:
        return
    both_exist = own.is_file() and todays.is_file()
    if writes or (both_exist and own.read_bytes() != todays.read_bytes()):
        raise RuntimeError(
            f"it {'could change' if writes else 'reads'} today's {todays.relative_to(WORKING)} by "
            "an absolute path. Make it relative, or name it under `share`"
        )


def _keep_bytecode_apart() -> None:
    """Each side compiles its own files once, so that neither is slower for lack of a cache."""
    read, write = SourceFileLoader.get_data, SourceFileLoader.set_data
    may_write = not sys.dont_write_bytecode

    def cached(path: str) -> str | None:
        is_own = path.startswith(f"{OWN}{os.sep}") and "site-packages" not in path
        return f"{BYTECODE}{path[len(str(OWN)) :]}" if is_own and "__pycache__" in path else None

    def set_data(loader: Any, path: str, data: bytes, **options: Any) -> None:
        if (own := cached(path)) or (may_write and "site-packages" in path):
            write(loader, own or path, data, **options)

    def get_data(loader: Any, path: str) -> bytes:
        return read(loader, cached(path) or path)

    SourceFileLoader.get_data, SourceFileLoader.set_data = get_data, set_data  # type: ignore[assignment]
    sys.dont_write_bytecode = False


def _installed_from_here() -> list[str]:
    """This side's source for each project that `pip install .` copied, to import before it."""
    found = []
    for record in (
        r for folder in sys.path for r in Path(folder).glob("*.dist-info/direct_url.json")
    ):
        about = json.loads(record.read_bytes())
        source = Path(unquote(urlsplit(about.get("url", "")).path))
        is_copy = "dir_info" in about and not about["dir_info"].get("editable")
        wheel = record.with_name("WHEEL")
        is_pure = wheel.is_file() and b"Purelib: true" in wheel.read_bytes()
        if is_copy and is_pure and source.is_relative_to(WORKING):
            own = OWN / source.relative_to(WORKING)
            found.append(str(own / "src" if (own / "src").is_dir() else own))
    return found


def _start() -> None:
    here = str(Path(__file__).parent)
    sys.path[:] = [moved(folder) or folder for folder in sys.path if folder != here]
    sys.path[:0] = _installed_from_here()
    _keep_bytecode_apart()
    if WORKING != OWN:
        sys.meta_path.insert(0, OwnFiles())
        sys.addaudithook(_refuse_todays_files)
    if (theirs := PathFinder.find_spec("sitecustomize")) and theirs.loader:
        theirs.loader.exec_module(importlib.util.module_from_spec(theirs))


if __name__ == "sitecustomize" and WORKING.is_absolute():
    _start()
