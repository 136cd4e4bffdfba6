"""`gpuasm asm`."""

import click

from gpuasm.cli import options, streams
from gpuasm.errors import Error


@click.command("asm")
@click.argument("source", type=options.FILE)
@click.option("-o", "--output", type=options.FILE, required=True, help="The file to write.")
@options.target_option("--arch", help="For a source that names no target.")
@options.include_dirs
@options.constants
@click.option(
    "--schedule", is_flag=True, help="Work out all SASS scheduling afresh; insert missing AMD waits."
)
@click.option("--strict", is_flag=True, help="Fail if the hazard check finds an error.")
@click.option("--no-check", is_flag=True, help="Skip the hazard check.")
@click.option("--raw", is_flag=True, help="Write bare code, with no module around it.")
@options.bare_code
def command(
    source: str,
    output: str,
    arch: str | None,
    include_dirs: tuple[str, ...],
    constants: dict[str, int],
    schedule: bool,
    strict: bool,
    no_check: bool,
    raw: bool,
    features: str,
    address: int,
) -> None:
    """Build a cubin or a code object from exact source, a code object from LLVM's source, or bare code.

    SASS lines with no prefix get their scheduling from their context. Hazards are printed as by `check`.

    \b
    Examples:
      gpuasm asm kernel.s -o kernel.cubin
      echo 'v_add_f32 v0, v1, v2' | gpuasm asm --raw --arch gfx1100 - -o code.bin
    """
    from gpuasm.api.assembly import Source, assemble

    options.check_bare_code(raw, features, address)
    if strict and no_check:
        raise click.UsageError("--strict needs the check that --no-check skips")
    streams.require_apart(source, output)
    text, name = streams.read_bytes(source), streams.shown_name(source)
    built = assemble(
        Source(text, name, arch, include_dirs, raw, features, address, constants), schedule=schedule
    )
    findings = [] if no_check else list(built.findings(built.routines))
    for message in (*map(str, built.messages), *(finding.describe(name) for finding in findings)):
        click.echo(message.encode(errors="replace"), err=True)
    if strict and any(finding.severity == "error" for finding in findings):
        raise Error("the check found errors, and --strict makes them fail the build; nothing was written")
    with streams.output(output) as file:
        file.write(built.data)
