"""Durable records in one SQLite file."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from jldvideo.errors import JldError
from jldvideo.files import data_folder

FORMAT_VERSION = 1
_APPLICATION_ID = 0x4A4C4456  # "JLDV"
FILE_NAME = "jldvideo.sqlite"


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Store:
    """JSON records by key. Each `put` is on disk when it returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reporting():
            self._database = database = sqlite3.connect(path, timeout=30, check_same_thread=False)
            mark, version = (
                database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
            )
            if not (mark or database.execute("SELECT 1 FROM sqlite_master").fetchone()):
                database.executescript(
                    f"BEGIN IMMEDIATE; PRAGMA application_id={_APPLICATION_ID}; PRAGMA user_version={FORMAT_VERSION};"
                    "CREATE TABLE IF NOT EXISTS records "
                    "(key TEXT PRIMARY KEY, record TEXT NOT NULL, crc32 INTEGER NOT NULL); COMMIT"
                )
            elif mark != _APPLICATION_ID or version > FORMAT_VERSION:
                database.close()
                raise JldError(f"{path}: was written by another program or a newer jldvideo, and is left as it is")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValueError) as error:
            advice = "It is damaged; move it aside, with the results beside it, and run again"
            if isinstance(error, sqlite3.OperationalError):
                advice = "If the disk is full, make room and run again: what was stored is kept"
            raise JldError(f"{self.path}: {error}. {advice}") from error

    def get(self, key: str) -> Any:
        with self._reporting():
            row = self._database.execute("SELECT record, crc32 FROM records WHERE key = ?", (key,)).fetchone()
        # SQLite does not notice a changed digit. A damaged record counts as missing, and its work is done again.
        return json.loads(row[0]) if row and zlib.crc32(str(row[0]).encode()) == row[1] else None

    def put(self, records: dict[str, Any]) -> None:
        with self._reporting(), self._database:
            texts = {key: json.dumps(record) for key, record in records.items()}
            rows = [(key, text, zlib.crc32(text.encode())) for key, text in texts.items()]
            self._database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()


@contextmanager
def open_cache() -> Iterator[Store]:
    """The user's own store, for commands that are run without an output folder."""
    data_folder().mkdir(parents=True, exist_ok=True)
    with closing(Store(data_folder() / FILE_NAME)) as store:
        yield store
