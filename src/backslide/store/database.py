"""The SQLite file under `.backslide/`, and its migrations."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from backslide.core.errors import StoreError
from backslide.core.redact import Redactor

_MIGRATIONS = Path(__file__).parent / "migrations"
"""Run in order of name. The format version is their number, so a released one never changes."""


def folder_of(root: Path) -> Path:
    """Where the store of the suite in `root` is. A read-only checkout names another place."""
    return Path(os.environ.get("BACKSLIDE_STORE") or root / ".backslide").expanduser()


class Store:
    """One connection. Several processes may share the file."""

    def __init__(self, root: Path, redactor: Redactor | None = None) -> None:
        self.redactor = redactor
        """Masks each run as it is read."""
        self.path = folder_of(root) / "store.db"
        with self.guarded():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # A folder that the user named may hold files that git should see.
            if self.path.parent.name == ".backslide" or not any(self.path.parent.iterdir()):
                with suppress(FileExistsError), (self.path.parent / ".gitignore").open("x") as file:
                    file.write("*\n")
            self._connection = sqlite3.connect(self.path, timeout=60, isolation_level=None)
            try:
                # A change of journal mode does not wait for other connections, so they take turns.
                with FileLock(self.path.with_suffix(".lock")):
                    self._migrate()
            except BaseException:
                self._connection.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run one statement, committed at once, and return its rows."""
        with self.guarded():
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Several statements that take effect together or not at all."""
        with self.guarded(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    @contextmanager
    def guarded(self, *signs_of_damage: type[Exception]) -> Iterator[None]:
        """Turn the file's errors, and these others, into a StoreError that says what to do."""
        errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError, *signs_of_damage)
        try:
            yield
        except errors as cause:
            problem = f"the store is damaged ({cause}). Move its folder aside to start anew."
            if "full" in str(cause) or "No space" in str(cause):
                problem = "the disk is full. Free some space and run again."
            elif isinstance(cause, OSError | sqlite3.OperationalError):
                problem = f"cannot be used ({cause}). Is the folder writable and not full? "
                problem += "BACKSLIDE_STORE can name another."
            raise StoreError(f"{self.path}: {problem}") from None

    def _migrate(self) -> None:
        migrations = sorted(_MIGRATIONS.glob("*.sql"))
        found = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if found > len(migrations):
            raise StoreError(
                f"{self.path}: a newer Backslide wrote this store (format {found}; this one reads "
                f"up to {len(migrations)}). Upgrade Backslide."
            )
        self._connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;")
        for number, migration in enumerate(migrations[found:], found + 1):
            script = migration.read_text(encoding="utf-8")
            self._connection.executescript(f"BEGIN; {script} PRAGMA user_version={number}; COMMIT;")
