"""Finds nvdisasm and runs it."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from gpuasm.solver.cache import Cache, OracleError

INSTALL = "install it with: pip install nvidia-cuda-nvdisasm==13.5.76"

Result = subprocess.CompletedProcess[str]


class Nvdisasm:
    """The wheel's copy, which is the pinned version, or else the one on the path."""

    def __init__(self) -> None:
        wheel = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")
        path = shutil.which("nvdisasm", path=os.pathsep.join([str(wheel), os.environ.get("PATH", "")]))
        if not path:
            raise OracleError(f"nvdisasm not found; {INSTALL}")
        self._path = path
        version = re.search(r"\bV(\d+(?:\.\d+)+)", self._run("--version").stdout)
        if not version:
            raise OracleError(f"{path} does not report a version; {INSTALL}")
        self.name = f"nvdisasm {version[1]}"

    def cache(self, topic: str) -> Cache:
        """For this version's answers."""
        return Cache(f"{self.name.replace(' ', '-')}-{topic}")

    def read(self, data: bytes, *options: str) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "probes")
            path.write_bytes(data)
            return self._run(*options, str(path))

    def _run(self, *arguments: str) -> Result:
        result = subprocess.run([self._path, *arguments], capture_output=True, text=True)
        if result.returncode in (-signal.SIGINT, -signal.SIGTERM, -signal.SIGKILL):
            raise OracleError("nvdisasm was stopped from outside; solve again to resume")
        return result
