"""`gpuasm diff`."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser, UsageError
from gpuasm.cli.subjects import read_input
from gpuasm.cli.terminal import styled
from gpuasm.errors import printable

if TYPE_CHECKING:
    from gpuasm.api.comparing import Difference
    from gpuasm.isa.instruction import Instruction

_COLOURS = {"equivalent": "green", "different": "red", "added": "yellow", "removed": "yellow"}
#: More renamed registers than this are only counted.
_NAMED_RENAMINGS = 12


def declare(parser: Parser) -> None:
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    options.several_targets(parser, "Only modules for this target or glob; or the target of a source.")
    options.kernels(parser)
    options.sources(parser)
    parser.option(
        "--block", metavar="N", type=options.number(1), help="The threads of a block, for the occupancy."
    )
    parser.flag("-q", "--brief", help="Give only the verdicts and their reasons.")
    options.as_json(parser, "Write the verdicts as a JSON list.")


def command(
    old: str,
    new: str,
    arches: Sequence[str],
    kernels: Sequence[str],
    include_dirs: Sequence[str],
    constants: dict[str, int],
    block: int | None,
    brief: bool,
    as_json: bool,
) -> None:
    """Prove that two modules, libraries or sources compute the same, or show the first difference.

    The exit status is 0 only if every function is identical or equivalent.

    Examples:
      gpuasm diff kernel.cubin tuned.s
      gpuasm diff librocrand.so patched.so --arch gfx90a --json
    """
    from gpuasm.api.comparing import differences, parts

    if old == new == "-":
        raise UsageError("only one of the two can be standard input")
    sides = [
        parts(read_input(file, arches, include_dirs, constants), streams.shown_name(file), arches)
        for file in (old, new)
    ]
    found = []
    counts = Counter[str]()
    for difference in differences(sides[0], sides[1], kernels):
        counts[difference.verdict] += 1
        if as_json:
            found.append(_as_json(difference, brief, block))
        elif difference.verdict != "identical":
            streams.say("\n".join(_lines(difference, brief, block)))
    if as_json:
        import json

        streams.say(json.dumps(found, indent=2))
    else:
        streams.say(", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "no functions")
    if counts.keys() - {"identical", "equivalent"}:
        sys.exit(1)


def _lines(difference: "Difference", brief: bool, block: int | None) -> Iterator[str]:
    title = printable(": ".join(filter(None, [difference.module, difference.name])))
    verdict = styled(difference.verdict, f"bold {_COLOURS[difference.verdict]}")
    yield f"{styled(title, 'bold')}: {verdict}"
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
        return styled(f"+ {addresses}  {new.text}", "green")
    return styled(f"- {addresses}  {old}", "red")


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
