"""`gpuasm ls`: the modules in a file, and their kernels."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser
from gpuasm.errors import printable

if TYPE_CHECKING:
    from gpuasm.api.module import Module
    from gpuasm.elf.records import Kernel


def declare(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE")
    options.several_targets(parser)
    parser.flag("-k", "--kernels", dest="show_kernels", help="List the kernels of each module too.")
    parser.repeated(
        "--kernel", dest="globs", metavar="GLOB", help="List only these kernels, by mangled name."
    )
    options.as_json(parser, "Write a JSON list with an object for each module.")


def command(
    file: str, arches: Sequence[str], show_kernels: bool, globs: Sequence[str], as_json: bool
) -> None:
    """List the GPU modules in a library, an archive, a profiler's report or any other file.

    Example:
      gpuasm ls libcurand.so --arch sm_90 --kernel '*Philox*'
    """
    from gpuasm.api.globs import matches
    from gpuasm.api.module import for_arches, with_kernels
    from gpuasm.cli import filters

    modules = for_arches(streams.read_modules(file), arches)

    def kernels(module: "Module") -> "list[Kernel] | None":
        if globs:
            return [kernel for kernel in module.kernels if matches(kernel.name, globs)]
        return module.kernels if show_kernels else None

    rows = ((module, kernels(module)) for module in with_kernels(modules, globs))
    with streams.output("-") as output:
        for text in _json(rows) if as_json else _table(rows, modules):
            output.write(text.encode())
    filters.report(modules, arches, globs)


def _table(
    rows: Iterable[tuple["Module", "list[Kernel] | None"]], modules: Sequence["Module"]
) -> Iterator[str]:
    names = max(len("MODULE"), *(len(module.name) for module in modules))
    targets = max(len("TARGET"), *(len(module.target) for module in modules))

    def line(name: str, target: str, size: object, compression: str, library: str) -> str:
        columns = f"{name:{names}}  {target:{targets}}  {size:>10}  {compression:11}  {library}"
        return printable(columns).rstrip() + "\n"

    has_libraries = any(module.library for module in modules)
    for number, (module, kernels) in enumerate(rows):
        if number == 0:
            yield line("MODULE", "TARGET", "SIZE", "COMPRESSION", "LIBRARY" if has_libraries else "")
        yield line(
            module.name, module.target, module.size, module.compression or "none", module.library or ""
        )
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
    lines = [] if readable == kernel.name else [readable]
    if kind != "ptx":
        lines.append(f"{usage}, code {kernel.code_size}")
    return f"    {printable(kernel.name)}\n" + "".join(f"        {printable(line)}\n" for line in lines)


def _json(rows: Iterable[tuple["Module", "list[Kernel] | None"]]) -> Iterator[str]:
    import json

    keys = ("name", "kind", "arch", "target", "size", "compression", "offset", "stored_size", "library")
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
