"""The tutorial's commands run, and print what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SEPARATOR = "==== next command ===="


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler")
def test_the_tutorial(tmp_path):
    blocks = re.findall(r"^```console\n(.*?)^```", (ROOT / "docs" / "tutorial.md").read_text(), re.M | re.S)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)
    assert {"ls", "extract", "dis", "asm", "replace"} <= {command.split()[1] for command, _ in steps}
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = 'gpuasm() { "$PYTHON" -m gpuasm "$@"; }\n' + "".join(
        f"{{ {command}; }} 2>&1 || exit 1\necho '{SEPARATOR}'\n" for command, _ in steps
    )
    environment = os.environ | {"PYTHON": sys.executable}
    result = subprocess.run(
        ["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-2000:]
    for (command, shown), printed in zip(steps, result.stdout.split(f"{SEPARATOR}\n"), strict=False):
        pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("..."))
        assert re.fullmatch(pattern, printed.strip("\n"), re.S), f"$ {command}\n{printed}"
