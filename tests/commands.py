"""Runs a command line in this process."""

import io
from typing import NamedTuple
from unittest.mock import patch

from gpuasm.cli import main


class Result(NamedTuple):
    exit_code: int
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self):
        return self.stdout_bytes.decode(errors="replace")

    @property
    def output(self):
        return self.stderr + self.stdout


def invoke(words, input=None):
    given = input.encode() if isinstance(input, str) else input or b""
    stdin, stdout, stderr = (
        io.TextIOWrapper(io.BytesIO(data), "utf-8", "backslashreplace", write_through=True)
        for data in (given, b"", b"")
    )
    with patch.multiple("sys", stdin=stdin, stdout=stdout, stderr=stderr):
        status = main([str(word) for word in words])
    return Result(status, stdout.buffer.getvalue(), stderr.buffer.getvalue().decode())
