"""`.include` and `.incbin`."""

import os
from collections.abc import Sequence

from gpuasm.source import _reader
from gpuasm.source.statement import Statement

_MAX_BYTES = 512 << 20


class Includes:
    def __init__(self, reader: _reader.Reader, folders: Sequence[str]) -> None:
        self._reader, self._folders = reader, folders
        #: The contents of each file that has been read, by path.
        self.files: dict[str, bytes] = {}

    def include_source(self, statement: Statement) -> None:
        path = self._find(statement)
        statement.finish()
        self._reader.open(self.files[path], path, statement.place)

    def include_bytes(self, statement: Statement) -> None:
        data = self.files[self._find(statement)]
        skip = 0
        if statement.accept(",") and statement.peek() != ",":
            skip = statement.integer(0, len(data))
        count = statement.integer(0, len(data) - skip) if statement.accept(",") else len(data)
        self._reader.emit(data[skip : skip + count], statement.place)

    def _find(self, statement: Statement) -> str:
        """Loads the file from the working directory, an include directory, or beside the including file."""
        name = os.fsdecode(statement.string())
        beside = os.path.dirname(self._reader.locate(statement.place)[0])
        for folder in ("", *self._folders, beside):
            path = os.path.join(folder, name)
            if path in self.files:
                return path
            if os.path.isfile(path):
                self.files[path] = self._load(path, statement)
                return path
        raise statement.error(f"cannot find {name}; -I adds a directory to search")

    def _load(self, path: str, statement: Statement) -> bytes:
        try:
            if os.path.getsize(path) + sum(map(len, self.files.values())) > _MAX_BYTES:
                self._reader.refuse(
                    statement.last, f"included files pass the limit of {_MAX_BYTES >> 20} MiB"
                )
            with open(path, "rb") as file:
                return file.read()
        except OSError as error:
            raise statement.error(f"cannot read {path}: {error.strerror}") from None
