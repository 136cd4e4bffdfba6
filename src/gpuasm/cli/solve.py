"""`gpuasm solve`."""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser, UsageError
from gpuasm.cli.progress import progress_bar


def declare(parser: Parser) -> None:
    options.one_target(parser, "--arch", "The target to solve.", required=True)
    parser.option(
        "--corpus",
        metavar="DIR",
        type=lambda text: Path(options.existing_folder(text)),
        help="Cubins from which to learn more of the bits that nvdisasm ignores.",
    )
    parser.repeated("--only", metavar="OPCODE", help="Solve just this opcode; repeatable. Needs -o.")
    parser.option("-o", "--output", metavar="FILE", type=Path, help="In place of the package's table.")


def command(arch: str, corpus: Path | None, only: Sequence[str], output: Path | None) -> None:
    """Regenerate a target's table by probing nvdisasm or LLVM. Only maintainers need this.

    The tool's answers are cached, so an interrupted solve resumes.

    Example:
      gpuasm solve --arch sm_90a
    """
    from gpuasm.api.backend import is_nvidia

    if only and not output:
        raise UsageError("--only makes a partial table; give it a name with -o")
    vendor = "nvidia" if is_nvidia(arch) else "amd"
    solver = import_module(f"gpuasm.solver.{vendor}.solve")
    stages: set[str] = set()
    with progress_bar() as show:

        def progress(stage: str, done: int, total: int) -> None:
            show(stage, done, total)
            # A log has no progress bar, so it gets a line for each stage.
            if stage not in stages and not sys.stderr.isatty():
                streams.tell(f"{arch}: {stage}")
            stages.add(stage)

        coverage = solver.solve(arch, output=output, corpus=corpus, only=only, progress=progress)
    streams.say(coverage)
