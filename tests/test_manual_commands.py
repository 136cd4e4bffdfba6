"""The commands in the manual's `console` blocks run, and print what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if "```console" in page.read_text()]
TOOLS = "cc", "git"
STATUS = "==== exit status "
#: A command may fail only where the manual shows why.
FAILURE = re.compile("error:|differ")


def steps(page):
    """Each command with the output that is shown for it."""
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S)
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)


def test_the_tasks_cover_the_whole_loop():
    commands = " ".join(command for page in PAGES for command, _ in steps(page))
    assert {"extract", "dis", "asm", "diff", "run", "replace"} <= set(re.findall(r"gpuasm (\w+)", commands))


@pytest.mark.skipif(
    sys.platform != "linux" or not all(map(shutil.which, TOOLS)), reason=f"needs Linux and {TOOLS}"
)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = 'gpuasm() { "$PYTHON" -m gpuasm "$@"; }\n'
    for command, _ in steps(page):
        script += f'{{ {command}\n}} 2>&1\necho "{STATUS}$?"\n'
    environment = os.environ | {
        "PYTHON": sys.executable,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    output = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, env=environment, text=True)
    results = re.findall(rf"(.*?){STATUS}(\d+)\n", output, re.S)
    for (command, shown), (printed, status) in zip(steps(page), results, strict=True):
        pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("..."))
        assert re.fullmatch(pattern, printed.strip("\n"), re.S), f"$ {command}\n{printed}"
        assert status == "0" or FAILURE.search(shown), f"$ {command}\n{printed}"
