"""`gpuasm isa`."""

import sys

from gpuasm.cli import options, terminal
from gpuasm.cli.parser import Parser


def declare(parser: Parser) -> None:
    parser.add_argument("mnemonic", metavar="MNEMONIC", nargs="?")
    options.target(parser)
    options.one_target(parser, "--since", "List what --arch added, removed or changed since this one.")
    options.as_json(parser, "A list of forms; docs/reference.md has the schema.")


def command(mnemonic: str | None, arch: str, features: str, since: str | None, as_json: bool) -> None:
    """List a target's instruction forms, or show those of MNEMONIC with their bit diagrams.

    MNEMONIC may also be the key of one form, a PTX name, or a glob, which lists what it matches.

    Examples:
      gpuasm isa --arch sm_90a VIMNMX
      gpuasm isa --arch gfx1100 'v_dot*'
      gpuasm isa --arch sm_90 --since sm_89
    """
    from gpuasm.reference import lookup

    if since:
        changes = lookup.since(arch, features, since, mnemonic)
        if as_json:
            from gpuasm.reference import schema

            sys.stdout.buffer.writelines(schema.differences(changes))
        else:
            from gpuasm.reference.terminal import differences

            terminal.write_lines(differences(terminal.screen(), changes, arch, since))
        return
    catalog, forms, is_list = lookup.select(arch, features, mnemonic)
    if as_json:
        from gpuasm.reference import schema

        sys.stdout.buffer.writelines(schema.forms(catalog, forms))
    else:
        from gpuasm.reference.terminal import index, pages

        screen = terminal.screen()
        terminal.write_lines(index(screen, forms) if is_list else pages(screen, catalog, forms))
