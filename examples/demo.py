"""Disassembles, edits and rebuilds one CUDA and one AMD kernel, shows what changed, and runs both.

    python examples/demo.py FOLDER

Both kernels are saxpy, y = a*x + y. The edit adds a line that squares x first, so the code after it moves.
"""

import difflib
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

EXAMPLES = Path(__file__).resolve().parent
SHOWN_CHANGES = 24
LAUNCH = "--kernel saxpy --grid 16 --block 64"


class Edit(NamedTuple):
    source: str
    module: str
    #: The new line goes before the first that has this text.
    before: str
    line: str
    #: With a = 2 and y = 0.
    arguments: str


EDITS = [
    Edit(
        "cuda/kernels.sm_90.s",
        "saxpy.cubin",
        "FFMA R7, R2, UR6, R7",
        "FMUL R2, R2, R2 ;",
        "1000 2.0 x.npy zeros:1000",
    ),
    Edit(
        "amd/kernels.gfx1100.s",
        "saxpy.hsaco",
        "v_fmac_f32_e32 v3, s0, v2",
        "v_mul_f32 v2, v2, v2",
        "2.0 x.npy zeros:1000 1000",
    ),
]


def gpuasm(folder: Path, *args: str | Path, quiet: bool = False) -> str:
    if not quiet:
        print("$ gpuasm", *args, flush=True)
    command = [sys.executable, "-m", "gpuasm", *args]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def demonstrate(edit: Edit, folder: Path) -> None:
    print(f"\n== {edit.module}")
    gpuasm(folder, "asm", EXAMPLES / edit.source, "-o", edit.module, quiet=True)
    source, edited = folder / f"{edit.module}.s", f"edited.{edit.module}"
    gpuasm(folder, "dis", edit.module, "-o", source.name, "--force")

    print(f"# insert `{edit.line}` before `{edit.before}`")
    pattern = f"^.*{re.escape(edit.before)}"
    source.write_text(re.sub(pattern, rf"    {edit.line}\n\g<0>", source.read_text(), count=1, flags=re.M))
    gpuasm(folder, "asm", "--strict", source.name, "-o", edited)

    print("# the kernel before and after, as the vendor would list it")
    listings = (
        gpuasm(folder, "dis", "--style", "vendor", "--kernel", "saxpy", module, quiet=True).splitlines()
        for module in (edit.module, edited)
    )
    changes = list(difflib.unified_diff(*listings, edit.module, edited, n=2, lineterm=""))
    if not changes:
        sys.exit("the edit changed nothing")
    print(*changes[:SHOWN_CHANGES], sep="\n")


def run_both(edit: Edit, folder: Path) -> None:
    for module, formula in ((edit.module, "2*x"), (f"edited.{edit.module}", "2*x*x")):
        print(f"\n== {module} computes {formula}, on the emulator")
        print(gpuasm(folder, "run", module, *LAUNCH.split(), *edit.arguments.split()), end="")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    scratch = Path(sys.argv[1])
    scratch.mkdir(parents=True, exist_ok=True)
    for each in EDITS:
        demonstrate(each, scratch)
    print(f"\nThe sources and modules are in {scratch}. There, x.npy holds 0, 1, 2 ... 999.")
    np.save(scratch / "x.npy", np.arange(1000, dtype=np.float32))
    for each in EDITS:
        run_both(each, scratch)
