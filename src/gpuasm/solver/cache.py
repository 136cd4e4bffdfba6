"""An oracle's answers on disk, so that an interrupted or repeated solve asks nothing twice."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from gpuasm.errors import Error

_LOCK_SECONDS = 60


class OracleError(Error):
    """A vendor's tool is missing or does not work, or its answers cannot be stored."""


def directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpuasm")


class Cache:
    """Maps requests to answers. `name` holds all else that an answer depends on: tool, version, target."""

    def __init__(self, name: str) -> None:
        self.path = directory() / f"{name}.sqlite"

    def answers(
        self, requests: Sequence[bytes], ask: Callable[[list[bytes]], Sequence[bytes]]
    ) -> list[bytes]:
        """Each request's answer. Those not yet stored go to `ask` in one call, and are stored together."""
        keys = [hashlib.blake2b(request, digest_size=16).digest() for request in requests]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=_LOCK_SECONDS)) as store:
                store.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, answer BLOB)")
                found = {}
                for key in keys:
                    for (packed,) in store.execute("SELECT answer FROM answers WHERE key = ?", (key,)):
                        found[key] = zlib.decompress(packed)
                missing = {
                    key: request for key, request in zip(keys, requests, strict=True) if key not in found
                }
                if missing:
                    found.update(zip(missing, ask(list(missing.values())), strict=True))
                    with store:
                        rows = [(key, zlib.compress(found[key], 1)) for key in missing]
                        store.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)
        except (sqlite3.Error, zlib.error) as error:
            raise OracleError(f"{self.path}: {error}; delete this cache file and solve again") from None
        return [found[key] for key in keys]
