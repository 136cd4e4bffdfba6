"""Times NVIDIA solves from a cold cache, and checks that each gives the committed table byte for byte.

    python benchmarks/solve_nvidia.py [TARGET...]

Times are processor time, nvdisasm's included; a solve uses one core. Prints Markdown, and exits 1 if a
solve takes too long or gives another table.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from gpuasm.nvidia.isa import targets
from gpuasm.solver.nvidia.solve import solve

LIMIT_SECONDS = 15 * 60


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", default=["sm_90"], metavar="TARGET", type=targets.canonical)
    failed = False
    names = parser.parse_args().targets
    print("| Target | Forms | Probes | Python | nvdisasm | Elapsed | Same table |\n" + "|---" * 7 + "|")
    for target in names:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_CACHE_HOME"] = folder
            output, before = Path(folder, "table.jsonl"), os.times()
            coverage = solve(target, output=output)
            user, system, tool_user, tool_system, _ = (b - a for a, b in zip(before, os.times(), strict=True))
            same = output.read_bytes() == Path(targets.table_path(target)).read_bytes()
        own, tool = user + system, tool_user + tool_system
        print(
            f"| {target} | {coverage.forms} | {coverage.probes:,} | {own:.0f} s | {tool:.0f} s "
            f"| {coverage.seconds:.0f} s | {'yes' if same else 'no'} |",
            flush=True,
        )
        failed |= not same or own + tool > LIMIT_SECONDS
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
