"""Runs other people's kernels on the emulator, and compares their results with NumPy's.

    python benchmarks/real_kernels.py [LIBRARY...] [--arch GLOB] [--case GLOB]

A library is cuRAND, rocRAND, cuBLAS or a ROCm build of Thrust. Triton's kernels need `triton`, and those of
CUB and Thrust need nvcc. Each case runs three times with every check on: as usual, with stretches at once,
and with none. Prints Markdown, and exits 1 for a fault, a wrong result, or runs that differ.
"""

import argparse
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from real import algorithms, generators, multiplies
from real.device import Case, Device, Launched, Library

import gpuasm
from gpuasm.emulator.running import Options

#: As `warm_up`: the usual, stretches at once, and none.
WARM_UPS = (Options.warm_up, 2, 2**32 - 1)
COMPILED_TARGETS = ("sm_80", "sm_90", "sm_100", "sm_120", "gfx942", "gfx950", "gfx1100", "gfx1201")
GOOD = "ok"


class Outcome(NamedTuple):
    verdict: str
    launches: list[Launched]


def run_once(case: Case, warm_up: int) -> Outcome:
    device = Device(warm_up)
    try:
        verdict = GOOD if case.holds(device) else "wrong result"
    except (gpuasm.LaunchError, gpuasm.RunError) as error:
        verdict = " ".join(str(error).split())
    return Outcome(verdict, device.launches)


def report(case: Case) -> bool:
    usual, *others = [run_once(case, warm_up) for warm_up in WARM_UPS]
    verdict = usual.verdict
    if any(other != usual for other in others):
        verdict = f"stretches change the run; as usual: {verdict}"
    instructions = sum(sum(launch.counts.values()) for launch in usual.launches)
    print(f"| {case.name} | {case.arch} | {len(usual.launches)} | {instructions:,} | {verdict} |", flush=True)
    return verdict == GOOD


def compiled_cases(targets: list[str], folder: Path) -> Iterator[Case]:
    if importlib.util.find_spec("triton"):
        from real import tiles

        for arch in targets:
            yield from tiles.cases(arch, folder)
    else:
        print("Triton is not installed, so its kernels are left out", file=sys.stderr)
    if shutil.which("nvcc"):
        for arch in targets:
            if arch.startswith("sm_"):
                yield from algorithms.compiled_cases(arch, folder)
    else:
        print("nvcc is not on the path, so CUB and Thrust are left out", file=sys.stderr)


def shipped_cases(file: str, arch_glob: str) -> list[Case]:
    by_target: dict[str, list[gpuasm.Module]] = {}
    for module in gpuasm.load(file):
        if module.kind in ("cubin", "code object") and fnmatchcase(module.arch, arch_glob):
            by_target.setdefault(module.target, []).append(module)
    cases: list[Case] = []
    for target, modules in by_target.items():
        library = Library(modules)
        for recipe in [*generators.RECIPES, *multiplies.RECIPES, *algorithms.RECIPES]:
            case = library.case(recipe, target)
            if case:
                cases.append(case)
    if not cases:
        print(f"{file} has none of the known kernels for these targets", file=sys.stderr)
    return cases


def all_cases(files: list[str], arch_glob: str, folder: Path) -> Iterator[Case]:
    for file in files:
        yield from shipped_cases(file, arch_glob)
    targets = [arch for arch in COMPILED_TARGETS if fnmatchcase(arch, arch_glob)]
    yield from compiled_cases(targets, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("libraries", nargs="*")
    parser.add_argument("--arch", default="*", help="a glob of targets")
    parser.add_argument("--case", default="*", help="a glob of the names in the first column")
    options = parser.parse_args()
    print("| Case | Target | Launches | Warp instructions | Result |")
    print("|---|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        cases = all_cases(options.libraries, options.arch, Path(folder))
        holds = [report(case) for case in cases if fnmatchcase(case.name, options.case)]
    if not holds:
        sys.exit("no case ran")
    sys.exit(not all(holds))


if __name__ == "__main__":
    main()
