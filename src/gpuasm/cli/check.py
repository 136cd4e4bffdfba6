"""`gpuasm check`."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from gpuasm.cli import options
from gpuasm.cli.subjects import takes_subjects

if TYPE_CHECKING:
    from gpuasm.api.checking import Subject


@click.command("check")
@takes_subjects
@options.allow
@click.option("--json", "as_json", is_flag=True, help="Write the findings as a JSON list.")
def command(name: str, subjects: Iterable["Subject"], allowed: list[str], as_json: bool) -> None:
    """Find missing waits and short stalls, along every path of a source, a module or a library.

    The exit status is 1 if any finding is an error. A clean check is no proof that the code is right.

    \b
    Examples:
      gpuasm check kernel.s
      gpuasm check librocrand.so --arch gfx90a --json
    """
    from gpuasm.api import backend, checking
    from gpuasm.program.findings import count_by_rule

    if allowed:
        from gpuasm.api.allowances import require_known

        require_known(
            allowed,
            {*backend.rules(backend.nvidia()), *backend.rules(backend.amd()), checking.UNKNOWN_TARGET},
        )
    findings = [finding for finding in checking.findings(subjects) if finding.rule not in allowed]
    errors = sum(finding.severity == "error" for finding in findings)
    if as_json:
        import json

        click.echo(json.dumps([checking.as_json(finding) for finding in findings], indent=2))
    else:
        for finding in findings:
            click.echo(finding.describe(name).encode(errors="replace"))
        totals = f"{_counted(errors, 'error')}, {_counted(len(findings) - errors, 'warning')}"
        click.echo("; ".join([totals, *count_by_rule(findings)]), err=True)
    if errors:
        sys.stdout.flush()
        sys.exit(1)


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
