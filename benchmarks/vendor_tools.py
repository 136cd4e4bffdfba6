"""Times gpuasm beside nvdisasm, cuobjdump, llvm-objdump and llvm-mc, as whole processes in one run.

    python benchmarks/vendor_tools.py LIBRARY...

The libraries supply the inputs: the sm_90 cubins and gfx942 code objects whose sizes are nearest to a usual
one and to ten times that. Prints Markdown, and exits 1 if a floor is missed.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gpuasm

CUBIN_SIZES = (400_000, 4_000_000)
CODE_OBJECT_SIZES = (900_000, 9_000_000)
#: Zero padding decodes as this, and no assembler takes it.
PADDING = "v_cndmask_b32_e32 v0, s0, v0, vcc"
Command = list[str | Path]


class Race(NamedTuple):
    work: str
    input: Path
    ours: Command
    theirs: Command
    #: The least ratio of their time to ours, at the larger size.
    floor: float = 0


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def tool(name: str | Path) -> str:
    wheels = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin")
    path = os.pathsep.join([str(wheels), sysconfig.get_path("scripts"), os.environ["PATH"]])
    return shutil.which(name, path=path) or sys.exit(f"{name} is not installed")


def measure(command: Command) -> Cost:
    """GNU time starts the command, as a child of this process would inherit its peak memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        timed = [tool("time"), "-f", "%M", "-o", report.name, tool(command[0]), *command[1:]]
        start = time.perf_counter()
        subprocess.run(timed, stdout=subprocess.DEVNULL, check=True)
        return Cost(time.perf_counter() - start, int(report.read()) / 1024)


def median(costs: tuple[Cost, ...]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def nearest(modules: list[gpuasm.Module], arch: str, size: int, folder: Path) -> Path:
    code = [module for module in modules if module.arch == arch and module.kind != "ptx"]
    if not code:
        sys.exit(f"the libraries hold no module for {arch}")
    module = min(code, key=lambda module: abs(module.size - size))
    (folder / module.name).write_bytes(module.data)
    return folder / module.name


def cubin_races(modules: list[gpuasm.Module], folder: Path) -> Iterator[Race]:
    for size in CUBIN_SIZES:
        cubin, large = nearest(modules, "sm_90", size, folder), size == max(CUBIN_SIZES)
        source, nvdisasm = cubin.with_suffix(".s"), ["nvdisasm", "-c", cubin]
        measure(["gpuasm", "dis", cubin, "-o", source])
        yield Race(
            "Disassemble a cubin", cubin, ["gpuasm", "dis", "--style", "vendor", cubin], nvdisasm, 15 * large
        )
        yield Race(
            "The same, to exact source", cubin, ["gpuasm", "dis", cubin], ["cuobjdump", "-sass", cubin]
        )
        build = ["gpuasm", "asm", "--no-check", source, "-o", folder / "out"]
        yield Race("Assemble a cubin", cubin, build, nvdisasm, 5 * large)
    word = folder / "word.bin"
    word.write_bytes(gpuasm.asm("FFMA R7, R2, R3, R7", "sm_90"))
    decode = ["gpuasm", "dis", "--raw", "--arch", "sm_90", word]
    yield Race("Decode one word", word, decode, ["nvdisasm", "-b", "SM90", word], 2)


def code_object_races(modules: list[gpuasm.Module], folder: Path) -> Iterator[Race]:
    for size in CODE_OBJECT_SIZES:
        path, large = nearest(modules, "gfx942", size, folder), size == max(CODE_OBJECT_SIZES)
        objdump = ["llvm-objdump-22", "-d", path]
        yield Race(
            "Disassemble a code object",
            path,
            ["gpuasm", "dis", "--style", "vendor", path],
            objdump,
            3 * large,
        )
        yield Race("The same, to exact source", path, ["gpuasm", "dis", path], objdump)
        listing = subprocess.run([tool(objdump[0]), *objdump[1:]], capture_output=True, text=True, check=True)
        lines = re.findall(r"^\t([a-z].*?) *//", listing.stdout, re.MULTILINE)
        source = path.with_suffix(".s")
        source.write_text("".join(f"{line}\n" for line in lines if line != PADDING))
        flags = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", source, "-o", folder / "out"]
        yield Race("Assemble AMD source", source, ["gpuasm", "mc", *flags], ["llvm-mc-22", *flags], 2 * large)


def decode_rate() -> float:
    """Instructions a second in a Python loop that reads `mnemonic`."""
    isa = gpuasm.ISA("sm_90")
    code = isa.asm("LDG.E R2, desc[UR4][R2.64]\nFFMA R7, R2, UR6, R7\nIADD3 R0, R1, 0x4, RZ\nEXIT") * 250_000
    start = time.perf_counter()
    mnemonics = [instruction.mnemonic for instruction in isa.decode(code)]
    return len(mnemonics) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("libraries", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="alternating runs, of which the median counts")
    options = parser.parse_args()
    by_library = {library: gpuasm.load(library) for library in options.libraries}
    modules = [module for found in by_library.values() for module in found]
    largest = max(by_library, key=lambda library: sum(m.kind == "cubin" for m in by_library[library]))
    missed = []
    print("| Work | Input | gpuasm | Peer | Peer's cost | Speed |\n|---|--:|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        listing = Race(
            "List a library", largest, ["gpuasm", "ls", largest], ["cuobjdump", "-lelf", largest], 1
        )
        for race in [*cubin_races(modules, Path(name)), *code_object_races(modules, Path(name)), listing]:
            pairs = [(measure(race.ours), measure(race.theirs)) for _ in range(options.runs)]
            ours, theirs = map(median, zip(*pairs, strict=True))
            costs = [f"{cost.seconds:.3f} s, {cost.megabytes:.0f} MB" for cost in (ours, theirs)]
            size, ratio = f"{race.input.stat().st_size / 1e6:.1f} MB", theirs.seconds / ours.seconds
            print(
                f"| {race.work} | {size} | {costs[0]} | {race.theirs[0]} | {costs[1]} | {ratio:.1f}x |",
                flush=True,
            )
            missed += [race.work] * (ratio < race.floor)
    start = median(tuple(measure(["gpuasm", "--help"]) for _ in range(options.runs)))
    print(f"\n`gpuasm --help` takes {1000 * start.seconds:.0f} ms.")
    print(f"A Python loop over `isa.decode` reads {decode_rate() / 1e6:.1f} million mnemonics a second.")
    sys.exit(f"below the floor: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
