"""`gpuasm run`."""

import os
import struct
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from gpuasm.cli import launching, options, streams
from gpuasm.cli.parser import Parser
from gpuasm.errors import printable

if TYPE_CHECKING:
    from gpuasm.api.module import Module
    from gpuasm.api.running import RunOptions
    from gpuasm.emulator.running import Step

_TRACE_COLUMN = 56
#: A word whose exponent as a single lies between these is probably one.
_LIKELY_EXPONENTS = range(127 - 40, 127 + 40)


def declare(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("texts", metavar="ARG", nargs="*", default=[])
    parser.option("--kernel", metavar="GLOB", help="The kernel, where the file has several.")
    launching.shape(parser, "--grid", "How many blocks; by default, one.", default=[1])
    launching.shape(parser, "--block", "How many threads in each.", required=True)
    launching.shape(parser, "--cluster", "How many blocks run together, unless the kernel says so.")
    launching.declare(parser)
    parser.option("--against", dest="other", metavar="OTHER", help="Run this too, and compare the arrays.")
    parser.option("-o", "--output", metavar="DIR", help="Save each array here, as argN.npy.")
    parser.flag("--trace", help="Print one thread's instructions, with what they wrote.")
    launching.shape(parser, "--trace-thread", "Trace this thread, and not the first.")
    launching.shape(parser, "--trace-block", "Trace in this block, and not the first.")
    parser.option(
        "--device",
        metavar="cpu|gpu",
        choices=["cpu", "gpu"],
        default="cpu",
        help="The emulator, or an NVIDIA GPU.",
    )
    options.one_target(parser, "--arch", "The target, where a library has several or a source names none.")
    options.sources(parser)


def command(
    file: str,
    texts: Sequence[str],
    kernel: str | None,
    other: str | None,
    output: str | None,
    seed: int,
    arch: str | None,
    include_dirs: Sequence[str],
    constants: dict[str, int],
    **launch: Any,
) -> None:
    """Run a kernel of a source, a module or a library, with no GPU, and stop at its first fault.

    Each ARG is one of:
      1000, -1, 2.0      an integer or a float, of its parameter's size
      f16:2, u8:7        a number of that type: u8 to u64, i8 to i64, f16 to f64
      x.npy              an array from a file, which is never written
      random:N[:TYPE]    N random numbers, by default singles; N may be 64x64
      zeros:N[:TYPE]     N zeros
      bytes:HEX          a structure that is passed by value

    The exit status is 1 after a fault, or if the arrays differ.

    Examples:
      gpuasm run saxpy.cubin --grid 4 --block 256 1000 2.0 random:1000 zeros:1000
      gpuasm run edited.s --against saxpy.cubin --block 32 32 2.0 x.npy y.npy
    """
    from gpuasm.cli import arrays

    given = [arrays.parse(text, position, seed) for position, text in enumerate(texts)]
    inputs = {position: value for position, value in enumerate(given) if arrays.is_array(value)}
    paths = {position: os.path.join(output, f"arg{position}.npy") for position in inputs} if output else {}
    for source in (file, *filter(None, [other]), *filter(arrays.is_file, texts)):
        for path in paths.values():
            streams.require_apart(source, path)

    streams.require_folder(output or ".")
    finder = launching.Finder(kernel, arch, include_dirs, constants, is_checked=launch["device"] == "gpu")
    first = finder.find(file)
    chosen = [(file, first)]
    if other:
        chosen.append((other, finder.find(other, like=first)))
    results = []
    for name, (module, kernel_name) in chosen:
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
        streams.say(
            f"argument {position}: " + ("\n".join(differences) or arrays.summary(inputs[position], array))
        )
    if other:
        streams.say("the results differ" if differs else "the results are the same, bit for bit")
    if differs:
        sys.exit(1)


def _launch(
    name: str,
    module: "Module",
    kernel: str,
    arguments: list[object],
    *,
    grid: list[int],
    block: list[int],
    cluster: list[int] | None,
    shared: int,
    trace: bool,
    trace_thread: list[int] | None,
    trace_block: list[int] | None,
    limit: int | None,
    ignore: Sequence[launching.Ignorable],
    device: Literal["cpu", "gpu"],
) -> None:
    extras: RunOptions = {"ignore": ignore} if ignore else {}
    if cluster:
        extras["cluster"] = cluster
    if trace or trace_thread or trace_block:
        extras["trace"] = _print_step
        extras["traced"] = (trace_block or 0, trace_thread or 0)
    report = launching.Launch(grid, block, shared, limit, device).run(name, module, kernel, arguments, extras)
    told = f"{name}: {printable(kernel)} ran " + (
        f"{report.instructions:,} warp instructions" if report else "on the GPU"
    )
    if report and report.approximate:
        told += f"; a GPU's results may differ in the last bits, through {', '.join(report.approximate)}"
    sys.stdout.flush()  # in a pipe too, this line must end its own trace
    streams.tell(told)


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
