"""`gpuasm run`."""

import math
import os
import re
import struct
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import click

from gpuasm.cli import options, streams
from gpuasm.cli.progress import progress_bar
from gpuasm.errors import Error, LaunchError, RunError, printable

if TYPE_CHECKING:
    from gpuasm.api.module import Module
    from gpuasm.api.running import RunOptions
    from gpuasm.emulator.running import Step

#: A shorter run shows no progress.
_QUIET_SECONDS = 1.0
_TRACE_COLUMN = 56
#: A word whose exponent as a single lies between these is probably one.
_LIKELY_EXPONENTS = range(127 - 40, 127 + 40)
_MOST_LISTED = 8

_Command = TypeVar("_Command", bound=Callable[..., None])


class _Finder(NamedTuple):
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
        found = [each for each in found if each[1] == glob] or [
            each for each in found if matches(each[1], [glob])
        ]
        if not found:
            raise Error(f"{name}: {no_kernel_error([glob])}")
        choices = {
            "--kernel": [kernel for _, kernel in found],
            "--arch": [module.target for module, _ in found],
        }
        for option, values in choices.items():
            distinct = list(dict.fromkeys(values))
            if len(distinct) > 1:
                listed = ", ".join(distinct[:_MOST_LISTED]) + (
                    ", ..." if len(distinct) > _MOST_LISTED else ""
                )
                raise Error(f"{name}: pick one of {printable(listed)} with {option}")
        return found[0]

    def _modules(self, file: str) -> list["Module"]:
        from gpuasm.api.module import for_arches, load
        from gpuasm.source.target import SNIFFED_BYTES, is_text

        name, is_mapped = streams.shown_name(file), file != "-" and os.path.isfile(file)
        if is_mapped:
            with open(file, "rb") as opened:
                data = opened.read(SNIFFED_BYTES)
        else:
            data = streams.read_bytes(file)
        if not is_text(data):
            modules = for_arches(
                load(file if is_mapped else data, name=name), [self.arch] if self.arch else []
            )
            return [module for module in modules if module.kind in ("cubin", "code object")]
        from gpuasm.api.building import build

        module = build(
            streams.read_bytes(file) if is_mapped else data,
            arch=self.arch,
            name=name,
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


def _shape_option(*names: str, **settings: Any) -> Callable[[_Command], _Command]:
    return click.option(*names, metavar="X[,Y,Z]", callback=_shape, **settings)


# Unknown options are let through, because a negative number looks like one.
@click.command("run", context_settings={"ignore_unknown_options": True})
@click.argument("file", type=options.FILE)
@click.argument("texts", metavar="ARG...", nargs=-1)
@click.option("--kernel", metavar="GLOB", help="The kernel, where the file has several.")
@_shape_option("--grid", default="1", help="How many blocks.  [default: 1]")
@_shape_option("--block", required=True, help="How many threads in each.")
@click.option("--shared", type=click.IntRange(0), default=0, metavar="BYTES", help="Dynamic shared memory.")
@click.option(
    "--against", "other", type=options.FILE, metavar="OTHER", help="Run this too, and compare the arrays."
)
@click.option("-o", "--output", type=options.FOLDER, metavar="DIR", help="Save each array here, as argN.npy.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Picks the random arrays.")
@click.option("--trace", is_flag=True, help="Print one thread's instructions, with what they wrote.")
@_shape_option("--trace-thread", help="Trace this thread, and not the first.")
@_shape_option("--trace-block", help="Trace in this block, and not the first.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Stop after this many warp instructions.")
@click.option("--ignore", multiple=True, type=click.Choice(["hazard", "race"]), help="Go past these faults.")
@click.option(
    "--device", type=click.Choice(["cpu", "gpu"]), default="cpu", help="The emulator, or an NVIDIA GPU."
)
@options.target_option("--arch", help="The target, where a library has several or a source names none.")
@options.include_dirs
@options.constants
def command(
    file: str,
    texts: tuple[str, ...],
    kernel: str | None,
    other: str | None,
    output: str | None,
    seed: int,
    arch: str | None,
    include_dirs: tuple[str, ...],
    constants: dict[str, int],
    **launch: Any,
) -> None:
    """Run a kernel of a source, a module or a library, with no GPU, and stop at its first fault.

    \b
    Each ARG is one of:
      1000, -1, 2.0      an integer or a float, of its parameter's size
      f16:2, u8:7        a number of that type: u8 to u64, i8 to i64, f16 to f64
      x.npy              an array from a file, which is never written
      random:N[:TYPE]    N random numbers, by default singles; N may be 64x64
      zeros:N[:TYPE]     N zeros
      bytes:HEX          a structure that is passed by value

    The exit status is 1 after a fault, or if the arrays differ.

    \b
    Examples:
      gpuasm run saxpy.cubin --grid 4 --block 256 1000 2.0 random:1000 zeros:1000
      gpuasm run edited.s --against saxpy.cubin --block 32 32 2.0 x.npy y.npy
    """
    from gpuasm.cli import arrays

    for text in texts:
        if text.startswith("--"):
            raise click.NoSuchOption(text.partition("=")[0])
    given = [arrays.parse(text, position, seed) for position, text in enumerate(texts)]
    inputs = {position: value for position, value in enumerate(given) if arrays.is_array(value)}
    paths = {position: os.path.join(output, f"arg{position}.npy") for position in inputs} if output else {}
    for source in (file, *filter(None, [other]), *filter(arrays.is_file, texts)):
        for path in paths.values():
            streams.require_apart(source, path)

    finder = _Finder(kernel, arch, include_dirs, constants, is_checked=launch["device"] == "gpu")
    chosen = [(name, *finder.find(name)) for name in filter(None, [file, other])]
    results = []
    for name, module, kernel_name in chosen:
        copies = {position: array.copy() for position, array in inputs.items()}
        arguments = [copies.get(position, value) for position, value in enumerate(given)]
        _launch(printable(streams.shown_name(name)), module, kernel_name, arguments, **launch)
        results.append(copies)

    if output:
        os.makedirs(output, exist_ok=True)
    for position, path in paths.items():
        with streams.output(path) as saved:
            arrays.save(saved, results[0][position])
    differs = False
    for position, array in results[0].items():
        differences = list(arrays.differences(array, results[1][position])) if other else []
        differs |= bool(differences)
        click.echo(
            f"argument {position}: " + ("\n".join(differences) or arrays.summary(inputs[position], array))
        )
    if other:
        click.echo("the results differ" if differs else "the results are the same, bit for bit")
    if differs:
        sys.stdout.flush()
        sys.exit(1)


def _launch(
    name: str,
    module: "Module",
    kernel: str,
    arguments: list[object],
    *,
    grid: list[int],
    block: list[int],
    shared: int,
    trace: bool,
    trace_thread: list[int] | None,
    trace_block: list[int] | None,
    limit: int | None,
    ignore: tuple[Literal["hazard", "race"], ...],
    device: Literal["cpu", "gpu"],
) -> None:
    extras: RunOptions = {"ignore": ignore} if ignore else {}
    if trace or trace_thread or trace_block:
        extras["trace"] = _print_step
        extras["traced"] = (trace_block or 0, trace_thread or 0)
    start = time.monotonic()
    with progress_bar(not ("trace" in extras and sys.stdout.isatty())) as show:

        def progress(blocks: int, instructions: int) -> None:
            if time.monotonic() - start > _QUIET_SECONDS:
                show(f"{instructions:,} warp instructions", blocks, math.prod(grid))

        if device == "cpu":
            extras["progress"] = progress
        try:
            report = module.run(kernel, grid, block, arguments, shared, limit=limit, device=device, **extras)
        except (LaunchError, RunError) as error:
            sys.stdout.flush()
            raise Error(f"{name}: {error}") from None
    told = f"{name}: {printable(kernel)} ran " + (
        f"{report.instructions:,} warp instructions" if report else "on the GPU"
    )
    if report and report.approximate:
        told += f"; a GPU's results may differ in the last bits, through {', '.join(report.approximate)}"
    sys.stdout.flush()  # in a pipe too, this line must end its own trace
    click.echo(told, err=True)


def _print_step(step: "Step") -> None:
    results = ", ".join(f"{name} = {_spelt(value)}" for name, value in step.written.items())
    shown = f"{step.instruction.address:#06x}  {step.instruction.text:{_TRACE_COLUMN}}"
    line = f"{shown}  {results if step.ran else '(off)'}"
    sys.stdout.write(line.rstrip() + "\n")


def _spelt(value: int | bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if value >> 23 & 0xFF in _LIKELY_EXPONENTS:
        return f"{value:#x} ({struct.unpack('<f', struct.pack('<I', value))[0]:.7g})"
    return f"{value:#x}"
