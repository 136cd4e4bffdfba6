"""Times the hazard checker: on one kernel at growing sizes, and on every module of the given libraries.

    python benchmarks/check.py [LIBRARY...]

The kernels are made here from loops of loads, arithmetic and stores over random registers, and scheduled by
gpuasm in another process. Times are processor time, and include decoding. Those of a library also include
reading each module and each target's tables. Garbage is collected at the rate that the command sets.
Prints Markdown, and exits 1 if a floor is missed.
"""

import argparse
import gc
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import gpuasm
from gpuasm.__main__ import OBJECTS_PER_COLLECTION
from gpuasm.api import backend
from gpuasm.api.assembly import assemble
from gpuasm.api.sources import Source

FLOOR = 1_000_000  # instructions a second
#: How much dearer an instruction of the largest kernel may be than one of the smallest.
GROWTH = 2
SIZES = (10_000, 40_000, 160_000)

_SASS = [
    *["FFMA R{0}, R{1}, R{2}, R{3} ;", "IMAD R{0}, R{1}, R{2}, R{3} ;", "FADD R{0}, R{1}, R{2} ;"] * 4,
    *["LDS R{0}, [R{1}] ;", "STS [R{0}], R{1} ;", "MUFU.EX2 R{0}, R{1} ;"],
    "ISETP.GE.AND P0, PT, R{0}, R{1}, PT ;",
]
_AMD = [
    *["v_fma_f32 v{0}, v{1}, v{2}, v{3}", "v_add_f32 v{0}, v{1}, v{2}", "s_add_u32 s{0}, s{1}, s{2}"] * 4,
    *["global_load_dword v{0}, v{1}, s[0:1]", "ds_write_b32 v{0}, v{1}", "v_exp_f32 v{0}, v{1}"],
]
#: The lines of a loop, its branch, and the end of the kernel.
KERNELS = {
    "sm_90": (_SASS, "@P0 BRA {} ;", "EXIT ;"),
    "gfx942": ([*_AMD, "v_mfma_f32_16x16x4_f32 a[0:3], v{0}, v{1}, a[0:3]"], "s_cbranch_scc0 {}", "s_endpgm"),
    "gfx1200": (_AMD, "s_cbranch_scc0 {}", "s_endpgm"),
}
LOOP = 40


def kernel(arch: str, size: int) -> Iterator[str]:
    (lines, branch, end), rng = KERNELS[arch], random.Random(size)
    for loop in range(size // LOOP):
        yield f".L{loop}:"
        yield from (rng.choice(lines).format(*rng.choices(range(2, 96), k=4)) for _ in range(LOOP - 1))
        yield branch.format(f".L{loop}")
    yield end


def scheduled(arch: str, size: int) -> bytes:
    source = Source("\n".join(kernel(arch, size)).encode(), arch=arch, bare=True)
    return assemble(source, schedule=True).data


def scaling() -> bool:
    """The smallest kernel only loads the checker."""
    print("| Target | Instructions | Seconds | A second |\n|---|--:|--:|--:|")
    holds = True
    for arch in KERNELS:
        vendor, codec, rates = backend.for_target(arch), backend.codec(arch), []
        with ProcessPoolExecutor(1) as pool:
            first, *others = pool.map(partial(scheduled, arch), (10 * LOOP, *SIZES))
        vendor.check([vendor.lift_code(codec, first, 0)])
        for code in others:
            start = time.process_time()
            routine = vendor.lift_code(codec, code, 0)
            (findings,) = vendor.check([routine])
            seconds, count = time.process_time() - start, routine.count
            rates.append(count / seconds)
            print(f"| {arch} | {count:,} | {seconds:.3f} | {rates[-1]:,.0f} |", flush=True)
            holds &= not any(finding.severity == "error" for finding in findings)
        holds &= rates[-1] >= FLOOR and rates[0] <= GROWTH * rates[-1]
    return holds


def sweep(libraries: list[str]) -> bool:
    totals: dict[str, Counter[str]] = {}
    for module in (module for library in libraries for module in gpuasm.load(library)):
        if module.kind not in ("cubin", "code object"):
            continue
        data, total, start = module.data, totals.setdefault(module.arch, Counter()), time.process_time_ns()
        vendor = backend.for_target(module.arch)
        routines = vendor.lift(data).routines
        total.update(each.severity for found in vendor.check(routines) for each in found if not each.if_new)
        total.update(modules=1, nanoseconds=time.process_time_ns() - start)
        total.update(instructions=sum(each.count for each in routines))
    whole = totals["all"] = sum(totals.values(), Counter[str]())
    print("\n| Target | Modules | Instructions | Errors | Warnings | A second |\n|---|--:|--:|--:|--:|--:|")
    for arch, total in totals.items():
        counts = " | ".join(f"{total[key]:,}" for key in ("modules", "instructions", "error", "warning"))
        print(f"| {arch} | {counts} | {1e9 * total['instructions'] / total['nanoseconds']:,.0f} |")
    return not whole["error"] and 1e9 * whole["instructions"] >= FLOOR * whole["nanoseconds"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "libraries", nargs="*", metavar="LIBRARY", help="compiler output, which must be clean"
    )
    libraries = parser.parse_args().libraries
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    sys.exit(not (scaling() & (not libraries or sweep(libraries))))


if __name__ == "__main__":
    main()
