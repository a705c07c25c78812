"""Locks between processes, on every host."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Waits for an exclusive lock on `path`, which the system releases if the process dies.

    SQLite has the standard library's only file lock that works on both Unix and Windows.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()  # raises an OSError that names the file if it cannot be written
    # The timeout is short because Ctrl-C is handled only between attempts.
    with contextlib.closing(sqlite3.connect(path, timeout=0.5)) as connection:
        while not _try_lock(connection):
            pass
        yield


def _try_lock(connection: sqlite3.Connection) -> bool:
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True
