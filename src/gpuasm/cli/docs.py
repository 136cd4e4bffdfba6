"""`gpuasm docs`."""

from collections.abc import Sequence
from pathlib import Path

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser
from gpuasm.cli.progress import progress_bar
from gpuasm.errors import printable


def declare(parser: Parser) -> None:
    parser.option("-o", "--output", metavar="DIR", type=Path, required=True, help="The folder to write.")
    options.several_targets(parser, "Only this target; may be repeated.")


def command(output: Path, arches: Sequence[str]) -> None:
    """Write the instruction reference as a static site, which works offline.

    Example:
      gpuasm docs -o site --arch sm_90a --arch gfx1100
    """
    from gpuasm.reference.site.build import write_site

    streams.require_folder(output)
    with progress_bar() as show:
        targets, pages, forms = write_site(output, arches, lambda done, total: show("pages", done, total))
    noun = "target" if targets == 1 else "targets"
    counts = f"{pages:,} pages with {forms:,} forms, for {targets} {noun}"
    streams.say(f"Wrote {counts}. Open {printable(str(output / 'index.html'))}")
