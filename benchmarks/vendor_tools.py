"""Times gpuasm beside nvdisasm, cuobjdump, llvm-objdump and llvm-mc, as whole processes in one run.

    python benchmarks/vendor_tools.py LIBRARY...

The libraries supply the large inputs: the largest sm_90 cubin under 4 MB, and the largest gfx942 code object
under 9 MB. The small ones come from `examples/`. Prints Markdown, and exits 1 if a floor is missed.
"""

import argparse
import compileall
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

LARGE_CUBIN, LARGE_CODE_OBJECT = 4_000_000, 9_000_000
SMALL_SOURCE = Path(__file__).parent.parent / "examples/amd/kernels.gfx942.s"
MC_FLAGS = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj"]
#: Zero padding decodes as this, and no assembler takes it.
PADDING = "v_cndmask_b32_e32 v0, s0, v0, vcc"
Command = list[str | Path]


class Race(NamedTuple):
    work: str
    input: Path
    ours: Command
    theirs: Command
    #: Ratios of their time to ours: the least that is acceptable, and the one to aim for.
    floor: float
    goal: float | None = None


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
        subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        return Cost(time.perf_counter() - start, int(report.read()) / 1024)


def median(costs: tuple[Cost, ...]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def largest(modules: list[gpuasm.Module], arch: str, limit: int, folder: Path) -> Path:
    fitting = [each for each in modules if each.arch == arch and each.kind != "ptx" and each.size < limit]
    if not fitting:
        sys.exit(f"the libraries hold no module for {arch} of under {limit} bytes")
    module = max(fitting, key=lambda module: module.size)
    (folder / module.name).write_bytes(module.data)
    return folder / module.name


def output(command: Command) -> str:
    return subprocess.run([tool(command[0]), *command[1:]], capture_output=True, text=True, check=True).stdout


def edited_source(module: Path, before: str, line: str) -> Path:
    """Its exact source, with a new line before the first instruction that has the mnemonic `before`."""
    source = module.with_suffix(".edited.s")
    source.write_text(
        re.sub(rf"(?m)^(?=.*\b{before} )", f"{line}\n", output(["gpuasm", "dis", module]), count=1)
    )
    return source


def cubin_races(modules: list[gpuasm.Module], folder: Path) -> Iterator[Race]:
    cubin = largest(modules, "sm_90", LARGE_CUBIN, folder)
    nvdisasm = ["nvdisasm", "-c", cubin]
    yield Race("Exact source of a cubin", cubin, ["gpuasm", "dis", cubin], nvdisasm, 15, 50)
    build = ["gpuasm", "asm", edited_source(cubin, "S2R", "NOP ;"), "-o", folder / "out"]
    yield Race("Checked build of a cubin", cubin, build, nvdisasm, 10, 25)
    yield Race(
        "Listing a large cubin", cubin, ["gpuasm", "dis", "--style", "vendor", cubin], nvdisasm, 15, 100
    )
    word = folder / "word.bin"
    word.write_bytes(gpuasm.asm("FFMA R7, R2, R3, R7", "sm_90"))
    decode = ["gpuasm", "dis", "--raw", "--arch", "sm_90", word]
    yield Race("Decoding one word", word, decode, ["nvdisasm", "-b", "SM90", word], 2)


def code_object_races(modules: list[gpuasm.Module], folder: Path) -> Iterator[Race]:
    path = largest(modules, "gfx942", LARGE_CODE_OBJECT, folder)
    objdump = ["llvm-objdump-22", "-d", path]
    yield Race("Exact source of a code object", path, ["gpuasm", "dis", path], objdump, 3, 10)
    build = ["gpuasm", "asm", edited_source(path, "v_mov_b32_e32", "s_nop 0"), "-o", folder / "out"]
    yield Race("Checked build of a code object", path, build, objdump, 3, 10)
    yield Race(
        "Listing a large code object", path, ["gpuasm", "dis", "--style", "vendor", path], objdump, 3, 20
    )
    lines = re.findall(r"^\t([a-z].*?) *//", output(objdump), re.MULTILINE)
    source = path.with_suffix(".s")
    source.write_text("".join(f"{line}\n" for line in lines if line != PADDING))
    flags = [*MC_FLAGS, source, "-o", folder / "out"]
    yield Race("`mc` on a large source", source, ["gpuasm", "mc", *flags], ["llvm-mc-22", *flags], 2)


def small_races(folder: Path) -> Iterator[Race]:
    path = folder / "small.co"
    output(["gpuasm", "asm", SMALL_SOURCE, "-o", path])
    listing = ["gpuasm", "dis", "--style", "vendor", path]
    yield Race("Listing a small code object", path, listing, ["llvm-objdump-22", "-d", path], 0.5, 1)
    source = path.with_suffix(".s")
    source.write_text(output(["gpuasm", "dis", "--style", "llvm", path]))
    flags = [*MC_FLAGS, source, "-o", folder / "out"]
    yield Race(
        "`mc` on one ordinary source", source, ["gpuasm", "mc", *flags], ["llvm-mc-22", *flags], 0.5, 1
    )


def run(race: Race, runs: int) -> bool:
    """Prints the race's row, and tells whether it reaches its floor."""
    pairs = [(measure(race.ours), measure(race.theirs)) for _ in range(runs)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    ratio = theirs.seconds / ours.seconds
    cells = [
        race.work,
        f"{race.input.stat().st_size / 1e6:.2f} MB",
        f"{ours.seconds:.3f} s, {ours.megabytes:.0f} MB",
        f"{race.theirs[0]}: {theirs.seconds:.3f} s, {theirs.megabytes:.0f} MB",
        f"{ratio:.2f}x" if ratio < 1 else f"{ratio:.1f}x",
        f"{race.floor}x",
        f"{race.goal}x" if race.goal else "",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return ratio >= race.floor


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
    library = max(by_library, key=lambda each: sum(module.kind == "cubin" for module in by_library[each]))
    # Where Python may not write bytecode, it would compile each changed file at every start.
    compileall.compile_dir(Path(gpuasm.__file__).parent, quiet=1)
    print("| Work | Input | gpuasm | Against | Speed | Floor | Goal |\n|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        races = [*cubin_races(modules, folder), *code_object_races(modules, folder), *small_races(folder)]
        listers: tuple[Command, Command] = ["gpuasm", "ls", library], ["cuobjdump", "-lelf", library]
        races.append(Race("`ls` of a library", library, *listers, 1))
        missed = [race.work for race in races if not run(race, options.runs)]
    start = median(tuple(measure(["gpuasm", "--help"]) for _ in range(options.runs)))
    print(f"\n`gpuasm --help` takes {1000 * start.seconds:.0f} ms.")
    print(f"A Python loop over `isa.decode` reads {decode_rate() / 1e6:.1f} million mnemonics a second.")
    sys.exit(f"below the floor: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
