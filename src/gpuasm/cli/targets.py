"""`gpuasm targets`."""

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser


def declare(parser: Parser) -> None:
    options.as_json(parser, "A list of objects with name, vendor, aliases and oracle.")


def command(as_json: bool) -> None:
    """List the supported targets, and the tool that each one's table was solved from.

    Example:
      gpuasm targets
    """
    import json

    from gpuasm.api.targets import supported

    targets = supported()
    if as_json:
        streams.say(json.dumps([target._asdict() for target in targets], indent=2))
        return
    rows = [("TARGET", "VENDOR", "SOLVED FROM", "ALIASES")]
    rows += [(target.name, target.vendor, target.oracle, " ".join(target.aliases)) for target in targets]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        streams.say("  ".join(map(str.ljust, row, widths)).rstrip())
