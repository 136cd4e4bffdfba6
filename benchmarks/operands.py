"""Times the parts of an instruction, in processor time, over the code of real modules.

    python benchmarks/operands.py FILE...

Each file is a cubin, a code object or a library. Prints Markdown, and exits 1 if `.operands` misses its goal.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from itertools import islice
from operator import attrgetter

import gpuasm

PARTS = ("text", "operands", "slots", "modifiers", "settings")
OPERANDS_GOAL = 5.0
INSTRUCTIONS = 100_000
ROUNDS = 3


def microseconds(instructions: Sequence[gpuasm.Instruction], part: str) -> float:
    read = attrgetter(part)
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for instruction in instructions:
            read(instruction)
        times.append(time.process_time() - start)
    return 1e6 * min(times) / len(instructions)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", metavar="FILE")
    print(f"| Target | Instructions | {' | '.join(f'`.{part}`, µs' for part in PARTS)} |")
    print("|---|--:|" + "--:|" * len(PARTS))
    is_missed = False
    for file in parser.parse_args().files:
        modules = [module for module in gpuasm.load(file) if module.kind in ("cubin", "code object")]
        module = max(modules, key=attrgetter("size"))
        lines = (line for function in module.program() for line in function.lines)
        instructions = [line.instruction for line in islice(lines, INSTRUCTIONS)]
        costs = {part: microseconds(instructions, part) for part in PARTS}
        cells = " | ".join(f"{cost:.2f}" for cost in costs.values())
        print(f"| {module.arch} | {len(instructions):,} | {cells} |")
        is_missed |= costs["operands"] >= OPERANDS_GOAL
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
