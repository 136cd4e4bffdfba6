"""Compares the issue cycles that `stats` gives for AMD basic blocks with llvm-mca's.

    python benchmarks/mca.py FILE... [--blocks 40]

It runs each block as a loop, and prints as Markdown how `stats` stands to llvm-mca: the median ratio, and
the first and last decile. llvm-mca's throughput counts only issue slots and busy units, like `stats`. Its
simulation also waits for results and for memory. Before gfx10, one of its cycles is a pass of four.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
from collections import defaultdict

import gpuasm

ITERATIONS = 10
#: Seconds for one block.
TIMEOUT = 2
SHORTEST, LONGEST = 10, 1000


def by_llvm(arch, block):
    """The cycles of one iteration by throughput and by simulation. None if llvm-mca fails or never ends."""
    text = "".join(f"{line.instruction}\n" for line in block.lines)
    command = [
        "llvm-mca-22",
        "-mtriple=amdgcn-amd-amdhsa",
        f"-mcpu={arch}",
        f"-iterations={ITERATIONS}",
        "--json",
    ]
    if re.search(r"v\d+\.[lh]\b", text):
        command.append("-mattr=+real-true16")
    try:
        result = subprocess.run(
            command, input=text, capture_output=True, text=True, timeout=TIMEOUT, check=True
        )
    except subprocess.SubprocessError:
        return None
    view = json.loads(result.stdout)["CodeRegions"][0]["SummaryView"]
    scale = 4 if arch.startswith(("gfx8", "gfx9")) else 1
    return scale * view["BlockRThroughput"], scale * view["TotalCycles"] / ITERATIONS


def spread(ratios):
    if not ratios:
        return ""
    deciles = statistics.quantiles(ratios, n=10, method="inclusive") if len(ratios) > 1 else ratios
    return f"{statistics.median(ratios):.2f} ({deciles[0]:.2f} to {deciles[-1]:.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--arch", default="gfx*")
    parser.add_argument("--blocks", type=int, default=40, help="how many of each kind")
    options = parser.parse_args()
    groups = defaultdict(list)
    for file in options.files:
        for kernel in gpuasm.stats(file, arch=options.arch):
            for block in kernel.blocks:
                if SHORTEST <= block.instructions <= LONGEST:
                    groups[kernel.arch, "with" if block.matrix_cycles else "without"].append(block)
    print(
        "| Target | Matrix instructions | Blocks | Over its throughput | Over its simulation |"
        "\n|---|---|--:|--:|--:|"
    )
    for (arch, kind), every in sorted(groups.items()):
        blocks = random.Random(0).sample(every, min(len(every), options.blocks))
        answers = [(block, by_llvm(arch, block)) for block in blocks]
        pairs = [(block, theirs) for block, theirs in answers if theirs]
        columns = [
            spread([block.issue_cycles / theirs[column] for block, theirs in pairs]) for column in (0, 1)
        ]
        print(f"| {arch} | {kind} | {len(pairs)} of {len(blocks)} | {' | '.join(columns)} |")


if __name__ == "__main__":
    main()
