"""`gpuasm solve`."""

import sys
from importlib import import_module
from pathlib import Path

import click

from gpuasm.cli import options
from gpuasm.cli.progress import progress_bar


@click.command("solve")
@options.target_option("--arch", required=True, help="The target to solve.")
@click.option(
    "--corpus",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Cubins from which to learn more of the bits that nvdisasm ignores.",
)
@click.option("--only", multiple=True, metavar="OPCODE", help="Solve just this opcode; repeatable. Needs -o.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="In place of the package's table."
)
def command(arch: str, corpus: Path | None, only: tuple[str, ...], output: Path | None) -> None:
    """Regenerate a target's table by probing nvdisasm or LLVM. Only maintainers need this.

    The tool's answers are cached, so an interrupted solve resumes.

    \b
    Example:
      gpuasm solve --arch sm_90a
    """
    from gpuasm.api.backend import is_nvidia

    if only and not output:
        raise click.UsageError("--only makes a partial table; give it a name with -o")
    vendor = "nvidia" if is_nvidia(arch) else "amd"
    solver = import_module(f"gpuasm.solver.{vendor}.solve")
    stages: set[str] = set()
    with progress_bar() as show:

        def progress(stage: str, done: int, total: int) -> None:
            show(stage, done, total)
            # A log has no progress bar, so it gets a line for each stage.
            if stage not in stages and not sys.stderr.isatty():
                click.echo(f"{arch}: {stage}", err=True)
            stages.add(stage)

        coverage = solver.solve(arch, output=output, corpus=corpus, only=only, progress=progress)
    click.echo(str(coverage))
