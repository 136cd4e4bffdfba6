"""`gpuasm check`."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from gpuasm.cli.subjects import takes_subjects

if TYPE_CHECKING:
    from gpuasm.api.checking import Subject


@click.command("check")
@takes_subjects
@click.option("--json", "as_json", is_flag=True, help="Write the findings as a JSON list.")
def command(name: str, subjects: Iterable["Subject"], as_json: bool) -> None:
    """Find missing waits and short stalls, along every path of a source, a module or a library.

    The exit status is 1 if any finding is an error. A clean check is no proof that the code is right.

    \b
    Examples:
      gpuasm check kernel.s
      gpuasm check librocrand.so --arch gfx90a --json
    """
    from gpuasm.api import checking

    findings = list(checking.findings(subjects))
    errors = sum(finding.severity == "error" for finding in findings)
    if as_json:
        import json

        click.echo(json.dumps([checking.as_json(finding) for finding in findings], indent=2))
    else:
        for finding in findings:
            click.echo(finding.describe(name).encode(errors="replace"))
        counts = {"error": errors, "warning": len(findings) - errors}
        click.echo(
            ", ".join(f"{count} {word}{'s' * (count != 1)}" for word, count in counts.items()), err=True
        )
    if errors:
        sys.stdout.flush()
        sys.exit(1)
