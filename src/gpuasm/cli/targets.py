"""`gpuasm targets`."""

import click


@click.command("targets")
@click.option(
    "--json", "as_json", is_flag=True, help="A list of objects with name, vendor, aliases and oracle."
)
def command(as_json: bool) -> None:
    """List the supported targets, and the tool that each one's table was solved from.

    \b
    Example:
      gpuasm targets
    """
    import json

    from gpuasm.api.targets import supported

    targets = supported()
    if as_json:
        click.echo(json.dumps([target._asdict() for target in targets], indent=2))
        return
    rows = [("TARGET", "VENDOR", "SOLVED FROM", "ALIASES")]
    rows += [(target.name, target.vendor, target.oracle, " ".join(target.aliases)) for target in targets]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
