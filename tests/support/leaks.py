"""Searches what a command left for planted secrets."""

import re
import sqlite3
import zlib
from contextlib import closing


def stored(project):
    """The store's files as they lie on the disk, and each run unpacked."""
    folder = project.root / ".backslide"
    found = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    with closing(sqlite3.connect(folder / "store.db")) as store:
        runs = store.execute("SELECT id, document FROM runs").fetchall()
    return found | {f"run {number}": zlib.decompress(document) for number, document in runs}


def leaks(places, *planted):
    pattern = re.compile("|".join(planted).encode(), re.IGNORECASE)
    return {name: found for name, data in places.items() if (found := pattern.findall(data))}
