"""Times `diff` and `stats` on long kernels, to show that both grow in line with their input.

    python benchmarks/judging.py [--instructions 100000]

Prints Markdown, and exits 1 if a goal is missed. Times are the processor time of the whole command.
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import gpuasm

#: For a kernel of 100,000 instructions.
GOAL_SECONDS = 6
REGISTERS = 96
#: For each target: how a kernel starts, its lines, a branch to a label, a no-op and its end.
DIALECTS = {
    "sm_90": (
        [
            "LDC.64 R2, data",
            "ISETP.EQ.AND P0, PT, R2, RZ, PT",
            *(f"MOV R{8 + n}, 1" for n in range(REGISTERS)),
        ],
        ["FFMA R{}, R{}, R{}, R{}"] * 12
        + ["IADD3 R{0}, R{1}, {4}, R{2}"] * 2
        + ["LDG.E R{0}, [R2.64+{4}]", "STG.E [R2.64+{4}], R{0}"],
        "@P0 BRA `({})",
        "NOP",
        "EXIT",
    ),
    "gfx942": (
        ["s_load_dwordx2 s[8:9], kernarg, data", "s_cmp_eq_u32 s8, 0"]
        + [f"v_mov_b32 v{8 + n}, 1" for n in range(REGISTERS)],
        ["v_fma_f32 v{}, v{}, v{}, v{}"] * 12
        + ["v_add_u32 v{0}, {4}, v{1}"] * 2
        + ["global_load_dword v{0}, v0, s[8:9] offset:{4}", "global_store_dword v0, v{0}, s[8:9] offset:{4}"],
        "s_cbranch_scc1 {}",
        "s_nop 0",
        "s_endpgm",
    ),
}
#: By the name of each shape, the length of its basic blocks.
SHAPES = {"one block": None, "loops of 25": 25}


def versions(arch, size, block):
    """A random kernel; the same with no-ops and other registers; and the same with a change near its end."""
    start, kinds, branch, no_op, end = DIALECTS[arch]

    def source(registers, has_no_ops=False, last_offset=0):
        rng, lines = random.Random(1), []
        for index in range(size):
            if block and index % block == 0:
                lines += [branch.format(f"L{index - block}")] if index else []
                lines.append(f"L{index}:")
            if has_no_ops and index % 1000 == 0:
                lines.append(no_op)
            lines.append(rng.choice(kinds).format(*rng.choices(registers, k=4), 4 * rng.randrange(512)))
        lines.append(kinds[-1].format(*registers[:4], last_offset))
        return "\n".join(
            [f".target {arch}", ".kernel long", ".param data, ptr", *start, *lines, end, ".end_kernel"]
        )

    plain = list(range(8, 8 + REGISTERS))
    return source(plain), source(plain[::-1], has_no_ops=True), source(plain, last_offset=4)


def seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run([sys.executable, "-m", "gpuasm", *arguments], capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert not result.stderr, result.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, result.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instructions", type=int, default=100_000)
    parser.add_argument("--keep", metavar="DIR", help="keep the modules here, and use those that are there")
    options = parser.parse_args()
    print("| Kernel | `diff`, equivalent | `diff`, different | `stats` |\n|---|--:|--:|--:|")
    slowest = 0
    with tempfile.TemporaryDirectory() as scratch:
        for arch in DIALECTS:
            for shape, block in SHAPES.items():
                paths = [
                    Path(options.keep or scratch, f"{arch}.{options.instructions}.{block}.{n}")
                    for n in range(3)
                ]
                if not all(path.exists() for path in paths):
                    for path, text in zip(paths, versions(arch, options.instructions, block), strict=True):
                        path.write_bytes(gpuasm.build(text, check=False).data)
                equivalent, proved = seconds("diff", paths[0], paths[1])
                different, parted = seconds("diff", paths[0], paths[2])
                assert proved.endswith("1 equivalent\n") and parted.endswith("1 different\n"), proved[:200]
                times = equivalent, different, seconds("stats", paths[0])[0]
                print(f"| {arch}, {shape} | {' | '.join(f'{each:.1f} s' for each in times)} |", flush=True)
                slowest = max(slowest, *times)
    return slowest > GOAL_SECONDS * max(options.instructions / 100_000, 1)


if __name__ == "__main__":
    sys.exit(main())
