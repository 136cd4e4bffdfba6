"""`gpuasm asm`."""

from collections.abc import Callable, Sequence

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser, UsageError


def declare(parser: Parser) -> None:
    parser.add_argument("source", metavar="SOURCE")
    parser.option("-o", "--output", metavar="FILE", required=True, help="The file to write.")
    options.one_target(parser, "--arch", "For a source that names no target.")
    options.sources(parser)
    parser.flag("--schedule", help="Work out all SASS scheduling afresh; insert missing AMD waits.")
    options.allow(parser)
    parser.flag("--strict", help="Also fail for an error that the original module had.")
    parser.flag("--no-check", help="Skip the check, and build whatever it would find.")
    parser.flag("--map", dest="shows_map", help="Show the registers that each name got.")
    options.bare_code(parser, "Write bare code, with no module around it.")


def command(
    source: str,
    output: str,
    arch: str | None,
    include_dirs: Sequence[str],
    constants: dict[str, int],
    schedule: bool,
    allowed: list[str],
    strict: bool,
    no_check: bool,
    shows_map: bool,
    raw: bool,
    features: str,
    address: int,
) -> None:
    """Build a cubin, a code object or bare code, and check it.

    SASS lines with no prefix get their scheduling from their context. If the check finds an error that the
    original module did not have, nothing is written.

    Examples:
      gpuasm asm kernel.s -o kernel.cubin
      echo 'v_add_f32 v0, v1, v2' | gpuasm asm --raw --arch gfx1100 - -o code.bin
    """
    options.check_bare_code(raw, features, address)
    if strict and no_check:
        raise UsageError("--strict needs the check that --no-check skips")
    streams.require_apart(source, output)
    text, name = streams.read_ahead(source), streams.shown_name(source)

    from gpuasm.api.assembly import assemble
    from gpuasm.api.sources import Source

    given = Source(text(), name, arch, include_dirs, raw, features, address, constants)
    assembly = assemble(given, schedule=schedule, check=not no_check)
    for path in assembly.reading.built.assembler.included:
        streams.require_apart(path, output)
    streams.require_no_work(output, writes="module")
    messages = assembly.messages
    if not no_check:
        from gpuasm.api.review import approve  # while the source was read, another core imported most of it

        messages = approve(assembly, strict=strict, allowed=allowed)
    for message in messages:
        streams.tell(message)
    with streams.output(output) as file:
        file.write(assembly.data)
    if shows_map:
        for routine in assembly.routines:
            _show_map(
                routine.name,
                assembly.map.register_map(routine),
                streams.tell if output == "-" else streams.say,
            )


def _show_map(function: str, rows: list[tuple[str, str]], write: Callable[[str], None]) -> None:
    from gpuasm.errors import printable

    if rows:
        width = max(len(name) for name, _ in rows)
        lines = [f"{printable(function)}:", *(f"  {name:{width}}  {registers}" for name, registers in rows)]
        write("\n".join(lines))
