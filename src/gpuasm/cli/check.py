"""`gpuasm check`."""

import sys
from typing import Any

from gpuasm.cli import options, streams, subjects
from gpuasm.cli.parser import Parser


def declare(parser: Parser) -> None:
    subjects.declare(parser)
    options.allow(parser)
    options.as_json(parser, "Write the findings as a JSON list.")


def command(file: str, allowed: list[str], as_json: bool, **choice: Any) -> None:
    """Find missing waits and short stalls, along every path of a source, a module or a library.

    The exit status is 1 if any finding is an error. A clean check is no proof that the code is right.

    Examples:
      gpuasm check kernel.s
      gpuasm check librocrand.so --arch gfx90a --json
    """
    from gpuasm.api import backend, checking
    from gpuasm.program.findings import count_by_rule

    picked = subjects.picked(file, **choice)
    if allowed:
        from gpuasm.api.allowances import require_known

        require_known(
            allowed,
            {*backend.rules(backend.nvidia()), *backend.rules(backend.amd()), checking.UNKNOWN_TARGET},
        )
    findings = [finding for finding in checking.findings(picked) if finding.rule not in allowed]
    errors = sum(finding.severity == "error" for finding in findings)
    if as_json:
        import json

        streams.say(json.dumps([checking.as_json(finding) for finding in findings], indent=2))
    else:
        for finding in findings:
            streams.say(finding.describe(streams.shown_name(file)))
        totals = f"{_counted(errors, 'error')}, {_counted(len(findings) - errors, 'warning')}"
        streams.tell("; ".join([totals, *count_by_rule(findings)]))
    if errors:
        sys.exit(1)


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
