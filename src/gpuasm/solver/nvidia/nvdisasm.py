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

#: CUDA 13 dropped these targets.
_CUDA_12_TARGETS = ("SM70", "SM72")
_INSTALL = "install it with: pip install nvidia-cuda-nvdisasm==13.5.76"
_INSTALL_CUDA_12 = "put the nvdisasm of CUDA 12.9 on the path, such as conda-forge's cuda-nvdisasm=12.9.88"

Result = subprocess.CompletedProcess[str]


class Nvdisasm:
    """The first nvdisasm that knows a target: the wheel's, whose version is pinned, or one on the path."""

    def __init__(self, arch: str) -> None:
        #: As nvdisasm spells it.
        self.target = "SM" + arch.removeprefix("sm_")
        advice = _INSTALL_CUDA_12 if self.target in _CUDA_12_TARGETS else _INSTALL
        installed = _installed()
        if not installed:
            raise OracleError(f"nvdisasm not found; {advice}")
        knowing = [path for path in installed if f"'{self.target}'" in _run(path, "--help").stdout]
        if not knowing:
            raise OracleError(f"{installed[0]} does not know {self.target}; {advice}")
        self._path = knowing[0]
        version = re.search(r"\bV(\d+(?:\.\d+)+)", _run(self._path, "--version").stdout)
        if not version:
            raise OracleError(f"{self._path} does not report a version; {advice}")
        self.name = f"nvdisasm {version[1]}"

    def cache(self, topic: str) -> Cache:
        """For this version's answers."""
        return Cache(f"{self.name.replace(' ', '-')}-{topic}")

    def read(self, data: bytes, *options: str) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "probes")
            path.write_bytes(data)
            return _run(self._path, *options, str(path))


def _installed() -> list[str]:
    wheel = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")
    found = (shutil.which("nvdisasm", path=folder) for folder in [str(wheel), *os.get_exec_path()])
    return list(dict.fromkeys(path for path in found if path))


def _run(path: str, *arguments: str) -> Result:
    result = subprocess.run([path, *arguments], capture_output=True, text=True)
    if result.returncode in (-signal.SIGINT, -signal.SIGTERM, -signal.SIGKILL):
        raise OracleError("nvdisasm was stopped from outside; solve again to resume")
    return result
