"""`gpuasm latencies`."""

from functools import partial
from pathlib import Path

import click

from gpuasm.cli import options
from gpuasm.cli.progress import progress_bar
from gpuasm.host import atomic


@click.command("latencies")
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.several_targets("Mine just this target; repeatable.")
@click.option(
    "--instructions",
    type=click.IntRange(1),
    default=2_500_000,
    show_default=True,
    help="About how many to read for each target.",
)
@click.option(
    "--ptxas",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    help="Also compile kernels with this ptxas, to time the matrix multiplies.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder, in place of the package's own.",
)
def command(
    corpus: Path, arches: tuple[str, ...], instructions: int, ptxas: Path | None, output: Path | None
) -> None:
    """Regenerate the SASS latencies from the cubins in a folder. Only maintainers need this.

    One cubin in five, chosen by its name, is left out for testing the checker.

    \b
    Example:
      gpuasm extract libcublas.so -o corpus
      gpuasm latencies corpus --arch sm_90 --ptxas /usr/local/cuda/bin/ptxas
    """
    from gpuasm.nvidia.hazards import timing
    from gpuasm.nvidia.isa import targets
    from gpuasm.solver.latencies import mine, probes, sample

    found = sample.by_processor(corpus)
    wanted = [timing.processor(targets.codec(arch).arch) for arch in arches]
    names = wanted or [name for name in targets.names() if name in found]
    if missing := [
        name for name in names or ["any target"] if all(map(sample.is_held_out, found.get(name, ())))
    ]:
        raise click.ClickException(f"{corpus} has no cubin to mine for {', '.join(missing)}")
    for name in names:
        kernels = probes.compiled(ptxas, name) if ptxas else []
        with progress_bar() as show:
            mined = mine.mine(found[name], instructions, kernels, partial(show, name))
        text = timing.dumps(mined.timing, target=name, modules=mined.modules, instructions=mined.instructions)
        atomic.write_text(Path(output or timing.FOLDER, f"{name}.json"), text)
        click.echo(f"{name}: {mined.instructions:,} instructions of {mined.modules:,} modules")
