"""`gpuasm docs`."""

from pathlib import Path

import click

from gpuasm.cli import options
from gpuasm.cli.progress import progress_bar
from gpuasm.errors import printable


@click.command("docs")
@click.option("-o", "--output", type=click.Path(readable=False, path_type=Path), required=True, metavar="DIR")
@options.several_targets("Only this target; may be repeated.")
def command(output: Path, arches: tuple[str, ...]) -> None:
    """Write the instruction reference as a static site, which works offline.

    \b
    Example:
      gpuasm docs -o site --arch sm_90a --arch gfx1100
    """
    from gpuasm.reference.site.build import write_site

    with progress_bar() as show:
        targets, pages, forms = write_site(output, arches, lambda done, total: show("pages", done, total))
    counts = f"{pages:,} pages with {forms:,} forms, for {targets} target{'s' * (targets != 1)}"
    click.echo(f"Wrote {counts}. Open {printable(str(output / 'index.html'))}")
