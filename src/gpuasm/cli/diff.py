"""`gpuasm diff`."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import click

from gpuasm.cli import options, streams
from gpuasm.cli.subjects import read_input
from gpuasm.cli.terminal import wants_colour
from gpuasm.errors import printable

if TYPE_CHECKING:
    from gpuasm.api.comparing import Difference
    from gpuasm.isa.instruction import Instruction

_COLOURS = {"equivalent": "green", "different": "red", "added": "yellow", "removed": "yellow"}
#: More renamed registers than this are only counted.
_NAMED_RENAMINGS = 12


@click.command("diff")
@click.argument("old", type=options.FILE)
@click.argument("new", type=options.FILE)
@options.several_targets("Only modules for this target or glob; or the target of a source.")
@options.kernels
@options.include_dirs
@options.constants
@click.option(
    "--block", type=click.IntRange(1), metavar="N", help="The threads of a block, for the occupancy."
)
@click.option("-q", "--brief", is_flag=True, help="Give only the verdicts and their reasons.")
@click.option("--json", "as_json", is_flag=True, help="Write the verdicts as a JSON list.")
def command(
    old: str,
    new: str,
    arches: tuple[str, ...],
    kernels: tuple[str, ...],
    include_dirs: tuple[str, ...],
    constants: dict[str, int],
    block: int | None,
    brief: bool,
    as_json: bool,
) -> None:
    """Prove that two modules, libraries or sources compute the same, or show where they part.

    The exit status is 0 only if every function is identical or equivalent.

    \b
    Examples:
      gpuasm diff kernel.cubin tuned.s
      gpuasm diff librocrand.so patched.so --arch gfx90a --json
    """
    from gpuasm.api.comparing import differences, parts

    if old == new == "-":
        raise click.UsageError("only one of the two can be standard input")
    sides = [
        parts(read_input(file, arches, include_dirs, constants), streams.shown_name(file), arches)
        for file in (old, new)
    ]
    found, counts = [], Counter[str]()
    colour = wants_colour(sys.stdout.isatty())
    for difference in differences(sides[0], sides[1], kernels):
        counts[difference.verdict] += 1
        if as_json:
            found.append(_as_json(difference, brief, block))
        elif difference.verdict != "identical":
            click.echo("\n".join(_lines(difference, brief, block)), color=colour)
    if as_json:
        import json

        click.echo(json.dumps(found, indent=2))
    else:
        click.echo(", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "no functions")
    if counts.keys() - {"identical", "equivalent"}:
        sys.stdout.flush()
        sys.exit(1)


def _lines(difference: "Difference", brief: bool, block: int | None) -> Iterator[str]:
    title = printable(": ".join(filter(None, [difference.module, difference.name])))
    verdict = click.style(difference.verdict, fg=_COLOURS[difference.verdict], bold=True)
    yield f"{click.style(title, bold=True)}: {verdict}"
    if difference.reason:
        yield f"  {difference.reason}"
    if brief:
        return
    for hunk in difference.hunks:
        yield ""
        yield from (_row(*row) for row in hunk)
    yield ""
    if renamed := difference.renamed:
        names = ", ".join(f"{before} → {after}" for before, after in renamed.items())
        yield f"  renamed: {names if len(renamed) <= _NAMED_RENAMINGS else f'{len(renamed)} registers'}"
    if difference.rescheduled:
        yield f"  lines with other scheduling: {difference.rescheduled}"
    yield from _figures(difference.figures(block))


def _figures(figures: Mapping[str, tuple[int, int]]) -> Iterator[str]:
    """Those that have changed, and the occupancy in any case."""
    changed = {name: (old, new) for name, (old, new) in figures.items() if old != new or name == "occupancy"}
    for name, (old, new) in changed.items():
        yield f"  {name}: {old:,} → {new:,} ({new - old:+,})" if old != new else f"  {name}: still {old}"
    if figures:
        yield ""


def _row(old: "Instruction | None", new: "Instruction | None") -> str:
    addresses = " ".join(f"{each.address:06x}" if each else " " * 6 for each in (old, new))
    if old and new:
        return f"  {addresses}  {new.text}"
    if new:
        return click.style(f"+ {addresses}  {new.text}", fg="green")
    return click.style(f"- {addresses}  {old}", fg="red")


def _as_json(difference: "Difference", brief: bool, block: int | None) -> dict[str, object]:
    found: dict[str, object] = {
        key: getattr(difference, key) for key in ("name", "module", "verdict", "reason")
    }
    if not brief:
        changed = [row for hunk in difference.hunks for row in hunk if None in row]
        found["removed"] = [{"address": old.address, "text": old.text} for old, _ in changed if old]
        found["added"] = [{"address": new.address, "text": new.text} for _, new in changed if new]
        found |= {"renamed": difference.renamed, "rescheduled": difference.rescheduled}
        figures = difference.figures(block) if difference.verdict != "identical" else {}
        found["figures"] = {name: {"old": old, "new": new} for name, (old, new) in figures.items()}
    return found
