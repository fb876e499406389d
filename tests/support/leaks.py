"""Searches what a command left for planted secrets."""

import re
import sqlite3
import zlib
from base64 import b64decode
from contextlib import closing

CLEAR = "typeof(reply) = 'text'"


def stored(project):
    """The store's files as they lie on the disk, and each run and step unpacked."""
    folder = project.root / ".backslide"
    found = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    with closing(sqlite3.connect(folder / "store.db")) as store:
        runs = store.execute("SELECT id, document FROM runs").fetchall()
        steps = store.execute(f"SELECT key, reply ->> '$.extra.wire' FROM replies WHERE {CLEAR}")
        found |= {f"step {key}": zlib.decompress(b64decode(wire)) for key, wire in steps if wire}
    return found | {f"run {number}": zlib.decompress(document) for number, document in runs}


def digits(number):
    """A pattern for planted digits, which a hash or a time may also hold by chance."""
    return rf"(?<![0-9a-f.]){number}(?![0-9a-f]{{8}})"


def leaks(places, *planted):
    pattern = re.compile("|".join(planted).encode(), re.IGNORECASE)
    return {name: found for name, data in places.items() if (found := pattern.findall(data))}
