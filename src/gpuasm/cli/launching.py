"""What `run` and `stats` share: the options of a launch, the choice of its kernel, and its progress."""

import math
import re
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import click

from gpuasm.cli import streams
from gpuasm.cli.progress import progress_bar
from gpuasm.errors import Error, LaunchError, RunError, printable

if TYPE_CHECKING:
    from gpuasm.api.module import Module
    from gpuasm.api.running import RunOptions
    from gpuasm.emulator.running import Report

#: Unknown options are let through, because a negative number looks like one. See `refuse_options`.
CONTEXT = {"ignore_unknown_options": True}
#: A shorter run shows no progress.
_QUIET_SECONDS = 1.0
_MOST_LISTED = 8

_Command = TypeVar("_Command", bound=Callable[..., None])
Ignorable = Literal["hazard", "race"]

shared = click.option(
    "--shared", type=click.IntRange(0, 1 << 32), default=0, metavar="BYTES", help="Dynamic shared memory."
)
seed = click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Picks the random arrays.")
limit = click.option(
    "--limit", type=click.IntRange(0), metavar="N", help="Stop after this many warp instructions."
)
ignore = click.option(
    "--ignore", multiple=True, type=click.Choice(["hazard", "race"]), help="Go past these faults."
)


class Finder(NamedTuple):
    """The options that pick a kernel from a file."""

    glob: str | None
    arch: str | None
    include_dirs: Sequence[str]
    constants: dict[str, int]
    #: Whether a source must pass the check. The emulator finds its faults where they matter.
    is_checked: bool

    def find(self, file: str) -> tuple["Module", str]:
        from gpuasm.api.globs import matches, no_kernel_error

        glob, name = self.glob or "*", printable(streams.shown_name(file))
        found = [(module, kernel.name) for module in self._modules(file) for kernel in module.kernels]
        exact = [(module, kernel) for module, kernel in found if kernel == glob]
        found = exact or [(module, kernel) for module, kernel in found if matches(kernel, [glob])]
        if not found:
            raise Error(f"{name}: {no_kernel_error([glob])}")
        choices = {
            "--kernel": [kernel for _, kernel in found],
            "--arch": [module.target for module, _ in found],
        }
        for option, values in choices.items():
            distinct = list(dict.fromkeys(values))
            if len(distinct) > 1:
                listed = ", ".join(distinct[:_MOST_LISTED])
                if len(distinct) > _MOST_LISTED:
                    listed += ", ..."
                raise Error(f"{name}: pick one of {printable(listed)} with {option}")
        return found[0]

    def _modules(self, file: str) -> list["Module"]:
        from gpuasm.api.module import for_arches

        arches = (self.arch,) if self.arch else ()
        found = streams.read_modules_or_text(file)
        if isinstance(found, list):
            return [each for each in for_arches(found, arches) if each.kind in ("cubin", "code object")]
        from gpuasm.api.building import build

        module = build(
            found,
            arch=self.arch,
            name=streams.shown_name(file),
            include_dirs=self.include_dirs,
            constants=self.constants,
            warn=lambda message: (
                click.echo(str(message), err=True) if message.severity == "warning" else None
            ),
            check=self.is_checked,
        )
        return [module]


def _shape(context: click.Context, parameter: click.Parameter, text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"\d{1,10}(\s*[,x]\s*\d{1,10}){0,2}", text.strip(), re.ASCII):
        raise click.BadParameter(f"{text!r} is not X, X,Y or X,Y,Z")
    return None if text is None else [int(size) for size in re.split("[,x]", text)]


def shape_option(*names: str, **settings: Any) -> Callable[[_Command], _Command]:
    return click.option(*names, metavar="X[,Y,Z]", callback=_shape, **settings)


def refuse_options(texts: Sequence[str]) -> None:
    for text in texts:
        if text.startswith("--"):
            raise click.NoSuchOption(text.partition("=")[0])


class Launch(NamedTuple):
    grid: list[int]
    block: list[int]
    shared: int
    limit: int | None
    device: Literal["cpu", "gpu"] = "cpu"

    def run(
        self, name: str, module: "Module", kernel: str, arguments: Sequence[object], extras: "RunOptions"
    ) -> "Report | None":
        """`name` is what to call the file in an error."""
        start = time.monotonic()
        with progress_bar(not ("trace" in extras and sys.stdout.isatty())) as show:

            def progress(blocks: int, instructions: int) -> None:
                if time.monotonic() - start > _QUIET_SECONDS:
                    show(f"{instructions:,} warp instructions", blocks, math.prod(self.grid))

            if self.device == "cpu":
                extras = {**extras, "progress": progress}
            try:
                shape = self.grid, self.block
                return module.run(
                    kernel, *shape, arguments, self.shared, limit=self.limit, device=self.device, **extras
                )
            except (LaunchError, RunError) as error:
                sys.stdout.flush()
                raise Error(f"{name}: {error}") from None
