"""`gpuasm docs` when its processes fail."""

import os
import signal

from gpuasm.reference.site import build
from tests import commands


def be_killed(job):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_worker_gives_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "core_count", lambda: 2)
    monkeypatch.setattr(build, "_write_pages", be_killed)
    result = commands.invoke(["docs", "-o", str(tmp_path), "--arch", "sm_75"])
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert line.startswith("gpuasm: error: a worker was killed")
