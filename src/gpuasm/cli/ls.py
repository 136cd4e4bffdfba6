"""`gpuasm ls`: the modules in a file, and their kernels."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from gpuasm.cli import options, streams
from gpuasm.errors import printable

if TYPE_CHECKING:
    from gpuasm.api.module import Module
    from gpuasm.elf.records import Kernel


@click.command("ls")
@click.argument("file", type=options.FILE)
@options.arches
@click.option("-k", "--kernels", "show_kernels", is_flag=True, help="List the kernels of each module too.")
@click.option(
    "--kernel", "globs", multiple=True, metavar="GLOB", help="List only these kernels, by mangled name."
)
@click.option("--json", "as_json", is_flag=True, help="Write a JSON list with an object for each module.")
def command(
    file: str, arches: Sequence[str], show_kernels: bool, globs: Sequence[str], as_json: bool
) -> None:
    """List the GPU modules in a library, executable, object, archive, fatbin or bundle.

    \b
    Example:
      gpuasm ls libcurand.so --arch sm_90 --kernel '*Philox*'
    """
    from gpuasm.api.globs import matches
    from gpuasm.api.module import for_arches, with_kernels
    from gpuasm.cli import filters

    modules = for_arches(streams.read_modules(file), arches)
    rows = (
        (m, [k for k in m.kernels if not globs or matches(k.name, globs)] if show_kernels or globs else None)
        for m in with_kernels(modules, globs)
    )
    with streams.output("-") as output:
        for text in _json(rows) if as_json else _table(rows, modules):
            output.write(text.encode())
    filters.report(modules, arches, globs)


def _table(
    rows: Iterable[tuple["Module", "list[Kernel] | None"]], modules: Sequence["Module"]
) -> Iterator[str]:
    names = max(len("MODULE"), *(len(module.name) for module in modules))
    targets = max(len("TARGET"), *(len(module.target) for module in modules))
    heading = f"{'MODULE':{names}}  {'TARGET':{targets}}  {'SIZE':>10}  COMPRESSION\n"
    for module, kernels in rows:
        target = f"{printable(module.target):{targets}}"
        yield f"{heading}{module.name:{names}}  {target}  {module.size:10}  {module.compression or 'none'}\n"
        heading = ""
        for kernel, readable in _demangled(kernels or []):
            yield _describe(kernel, readable, module.kind)


def _demangled(kernels: "list[Kernel]") -> Iterable[tuple["Kernel", str]]:
    if not kernels:
        return []
    from gpuasm.host.demangle import demangle

    return zip(kernels, demangle([kernel.name for kernel in kernels]), strict=True)


def _describe(kernel: "Kernel", readable: str, kind: str) -> str:
    if kernel.scalar_registers is None:
        usage = f"registers {kernel.registers}, shared {kernel.shared_memory}, local {kernel.local_memory}"
    else:
        agprs = f", AGPRs {kernel.accumulator_registers}" if kernel.accumulator_registers else ""
        usage = f"VGPRs {kernel.registers}{agprs}, SGPRs {kernel.scalar_registers}"
        usage += f", LDS {kernel.shared_memory}, scratch {kernel.local_memory}"
    lines = [readable] * (readable != kernel.name) + [f"{usage}, code {kernel.code_size}"] * (kind != "ptx")
    return f"    {printable(kernel.name)}\n" + "".join(f"        {printable(line)}\n" for line in lines)


def _json(rows: Iterable[tuple["Module", "list[Kernel] | None"]]) -> Iterator[str]:
    import json

    keys = ("name", "kind", "arch", "target", "size", "compression", "offset", "stored_size")
    separator = "[\n"
    for module, kernels in rows:
        record = {key: getattr(module, key) for key in keys}
        if kernels is not None:
            record["kernels"] = [
                kernel._asdict() | {"demangled": text} for kernel, text in _demangled(kernels)
            ]
        yield separator + json.dumps(record)
        separator = ",\n"
    yield "\n]\n"
