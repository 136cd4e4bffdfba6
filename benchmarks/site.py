"""Times `gpuasm docs` for the largest target of each vendor, and for the whole site.

    python benchmarks/site.py [--quick]

Times are those of the whole command, with its workers. Prints Markdown, and exits 1 if a limit is passed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ONE_TARGET, WHOLE_SITE = 10, 180  # seconds
TARGETS = ("sm_90a", "sm_120a", "gfx1100", "gfx1250")


class Run(NamedTuple):
    seconds: float
    processor_seconds: float
    pages: int
    #: A file with several names counts once.
    megabytes: float


def write_site(*arguments: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        start, used = time.perf_counter(), sum(os.times()[2:4])
        command = [sys.executable, "-m", "gpuasm", "docs", "-o", folder, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds, used = time.perf_counter() - start, sum(os.times()[2:4]) - used
        files = [path.stat() for path in Path(folder).rglob("*.html")]
    return Run(seconds, used, len(files), sum({each.st_ino: each.st_size for each in files}.values()) / 1e6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true", help="leave out the whole site")
    cases = [(target, ("--arch", target), ONE_TARGET) for target in TARGETS]
    cases += [] if parser.parse_args().quick else [("every target", (), WHOLE_SITE)]
    print("| Site | Pages | MB | Seconds | Processor seconds | Limit |\n|---|---|---|---|---|---|")
    passed = True
    for name, arguments, limit in cases:
        run = write_site(*arguments)
        figures = f"{run.pages:,} | {run.megabytes:.0f} | {run.seconds:.1f} | {run.processor_seconds:.1f}"
        print(f"| {name} | {figures} | {limit} |", flush=True)
        passed &= run.seconds < limit
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
