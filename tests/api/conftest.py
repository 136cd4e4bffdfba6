"""The command line, in a scratch folder."""

from pathlib import Path

import pytest

from tests import commands


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in a folder where `in.s` holds the source."""
    monkeypatch.chdir(tmp_path)

    def invoke(command, source=None, **options):
        if source is not None:
            Path("in.s").write_bytes(source.encode())
        return commands.invoke(command.split(), **options)

    return invoke
