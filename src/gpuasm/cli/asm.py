"""`gpuasm asm`."""

import click

from gpuasm.cli import options, streams


@click.command("asm")
@click.argument("source", type=options.FILE)
@click.option("-o", "--output", type=options.FILE, required=True, help="The file to write.")
@options.target_option("--arch", help="For a source that names no target.")
@options.include_dirs
@options.constants
@click.option(
    "--schedule", is_flag=True, help="Work out all SASS scheduling afresh; insert missing AMD waits."
)
@options.allow
@click.option("--strict", is_flag=True, help="Also fail for an error that the original module had.")
@click.option("--no-check", is_flag=True, help="Skip the check, and build whatever it would find.")
@click.option("--map", "shows_map", is_flag=True, help="Show the registers that each name got.")
@click.option("--raw", is_flag=True, help="Write bare code, with no module around it.")
@options.bare_code
def command(
    source: str,
    output: str,
    arch: str | None,
    include_dirs: tuple[str, ...],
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

    \b
    Examples:
      gpuasm asm kernel.s -o kernel.cubin
      echo 'v_add_f32 v0, v1, v2' | gpuasm asm --raw --arch gfx1100 - -o code.bin
    """
    from gpuasm.api.assembly import assemble
    from gpuasm.api.review import approve
    from gpuasm.api.sources import Source

    options.check_bare_code(raw, features, address)
    if strict and no_check:
        raise click.UsageError("--strict needs the check that --no-check skips")
    streams.require_apart(source, output)
    text, name = streams.read_bytes(source), streams.shown_name(source)
    given = Source(text, name, arch, include_dirs, raw, features, address, constants)
    assembly = assemble(given, schedule=schedule, check=not no_check)
    for path in assembly.reading.built.assembler.included:
        streams.require_apart(path, output)
    streams.require_no_work(output)
    messages = assembly.messages if no_check else approve(assembly, strict=strict, allowed=allowed)
    for message in messages:
        click.echo(str(message).encode(errors="replace"), err=True)
    with streams.output(output) as file:
        file.write(assembly.data)
    if shows_map:
        for routine in assembly.routines:
            _show_map(routine.name, assembly.map.register_map(routine), to_stderr=output == "-")


def _show_map(function: str, rows: list[tuple[str, str]], *, to_stderr: bool) -> None:
    from gpuasm.errors import printable

    if rows:
        width = max(len(name) for name, _ in rows)
        lines = [f"{printable(function)}:", *(f"  {name:{width}}  {registers}" for name, registers in rows)]
        click.echo("\n".join(lines), err=to_stderr)
