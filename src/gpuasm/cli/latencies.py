"""`gpuasm latencies`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser
from gpuasm.cli.progress import progress_bar
from gpuasm.errors import Error
from gpuasm.host import atomic


def declare(parser: Parser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", type=options.existing_folder)
    options.several_targets(parser, "Mine just this target; repeatable.")
    parser.option(
        "--instructions",
        metavar="N",
        type=options.number(1),
        default=2_500_000,
        help="About how many to read for each target; by default, %(default)s.",
    )
    parser.option(
        "--ptxas",
        metavar="FILE",
        type=Path,
        help="Also compile kernels with this ptxas, to time the matrix multiplies.",
    )
    parser.option(
        "-o", "--output", metavar="DIR", type=options.existing_folder, help="In place of the package's own."
    )


def command(
    corpus: str, arches: Sequence[str], instructions: int, ptxas: Path | None, output: str | None
) -> None:
    """Regenerate the SASS latencies from the cubins in a folder. Only maintainers need this.

    One cubin in five, chosen by its name, is left out for testing the checker.

    Example:
      gpuasm extract libcublas.so -o corpus
      gpuasm latencies corpus --arch sm_90 --ptxas /usr/local/cuda/bin/ptxas
    """
    from gpuasm.nvidia.hazards import timing
    from gpuasm.nvidia.isa import targets
    from gpuasm.solver.latencies import mine, probes, sample

    found = sample.by_processor(Path(corpus))
    wanted = [targets.processor(targets.codec(arch).arch) for arch in arches]
    names = wanted or [name for name in targets.names() if name in found]
    if missing := [
        name for name in names or ["any target"] if all(map(sample.is_held_out, found.get(name, ())))
    ]:
        raise Error(f"{corpus} has no cubin to mine for {', '.join(missing)}")
    for name in names:
        kernels = probes.compiled(ptxas, name) if ptxas else []
        with progress_bar() as show:
            mined = mine.mine(found[name], instructions, kernels, partial(show, name))
        text = timing.dumps(mined.timing, target=name, modules=mined.modules, instructions=mined.instructions)
        atomic.write_text(Path(output or timing.FOLDER, f"{name}.json"), text)
        streams.say(f"{name}: {mined.instructions:,} instructions of {mined.modules:,} modules")
