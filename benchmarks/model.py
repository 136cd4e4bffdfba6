"""Times reading code through the program model.

    python benchmarks/model.py LIBRARY ARCH

Prints Markdown, and exits 1 if a goal is missed.
"""

import argparse
import sys
import time
from collections import Counter

import gpuasm

LINES_A_SECOND = 1_000_000
#: How many times as long as the vendor-style listing a histogram by kernel may take.
HISTOGRAM_RATIO = 2


def seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def histograms(modules):
    return [
        Counter(line.instruction.mnemonic for line in function.lines)
        for module in modules
        for function in module.program()
    ]


def quick_histograms(modules):
    return [Counter(function.mnemonics) for module in modules for function in module.program()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("arch")
    options = parser.parse_args()
    found = [
        each for each in gpuasm.load(options.library) if each.arch == options.arch and each.kind != "ptx"
    ]
    found[0].program()  # neither side is timed while it imports
    found[0].disasm("vendor")
    listing, _ = seconds(lambda: sum(len(module.disasm("vendor")) for module in found))
    walk, counts = seconds(lambda: histograms(found))
    quick, same = seconds(lambda: quick_histograms(found))
    rate = sum(each.total() for each in counts) / walk
    print("| Work | Figure | Goal |\n|---|--:|--:|")
    print(f"| Lines a second, with each one's mnemonic | {rate:,.0f} | {LINES_A_SECOND:,} |")
    print(f"| A histogram by kernel from `lines`, against the listing | {walk / listing:.2f}x | |")
    print(f"| The same from `mnemonics` | {quick / listing:.2f}x | {HISTOGRAM_RATIO}x |")
    return counts == same and rate >= LINES_A_SECOND and quick <= HISTOGRAM_RATIO * listing


if __name__ == "__main__":
    sys.exit(not main())
