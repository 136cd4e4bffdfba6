"""Modules of GPU code, which `load` finds in a file, and the programs that are lifted from them."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from gpuasm.api import backend
from gpuasm.api.globs import matches, no_kernel_error, usual_spelling
from gpuasm.containers.bare import Bare, machine_code_kind
from gpuasm.containers.container import Entry, Found, Kind
from gpuasm.elf.records import Kernel
from gpuasm.errors import Diagnostic, Error, FormatError, NotFoundError, TargetError, printable
from gpuasm.host import whole
from gpuasm.host.parallel import prefetch

if TYPE_CHECKING:
    from typing import Unpack

    from gpuasm.api.assembly import Assembly
    from gpuasm.api.lifted import Lifted
    from gpuasm.api.running import Loaded, RunOptions, Shape
    from gpuasm.api.sourcemap import SourceMap
    from gpuasm.emulator.running import Report
    from gpuasm.program.findings import Finding
    from gpuasm.program.model import Function

Style = Literal["exact", "vendor", "llvm"]
File = str | os.PathLike[str] | bytes | bytearray | memoryview

_SUFFIXES: dict[Kind, str] = {
    "cubin": "cubin",
    "code object": "co",
    "ptx": "ptx",
    "bitcode": "bc",
    "data": "bin",
}
_UNSAFE = re.compile(r"[^\w+-]", re.ASCII)
_MAX_NAME_PART = 64


class Module:
    """A cubin, a code object or PTX. Its contents are read from the file each time that they are needed."""

    def __init__(self, entry: Entry, name: str, file: str = "", view: memoryview | None = None) -> None:
        self._entry, self._file, self._view = entry, file, view
        #: For a module that was just built: the line that each instruction came from.
        self._source: SourceMap | None = None
        #: Unique within its file, and safe as a file name: `libcurand.12.sm_90.cubin`.
        self.name = name
        self.kind = entry.kind
        #: The processor, such as `sm_90a` or `gfx90a`; and with its features, such as `gfx90a:xnack-`.
        self.arch, self.target = entry.target.partition(":")[0], entry.target
        self.size = entry.size
        #: In a kpack archive, the library whose code this is; else None.
        self.library = entry.library
        #: How the file stores it. Modules that are compressed together share one place.
        self.compression, self.offset, self.stored_size = entry.compression, entry.offset, entry.stored_size

    def __repr__(self) -> str:
        return f"<Module {self.name}: {self.size} bytes>"

    @property
    def data(self) -> bytes:
        """The module as a file of its own."""
        with _errors_of(self._file):
            if self._view:
                whole.require_intact(self._view)
            return self._entry.read()

    @cached_property
    def kernels(self) -> list[Kernel]:
        """Empty for bitcode. Those of PTX have only names."""
        if self.kind == "ptx":
            return ptx_kernels(self.data)
        if not (vendor := backend.for_kind(self.kind)):
            return []
        data = self.data
        with _errors_of(self._place()):
            return list(vendor.kernels(data))

    def disasm(self, style: Style = "exact", kernels: str | Iterable[str] = ()) -> str:
        """Source that `build` turns back into `data`, or a listing. `kernels` are globs that pick a part."""
        globs = [kernels] if isinstance(kernels, str) else list(kernels)
        if not all(isinstance(glob, str) for glob in globs):
            raise TypeError("kernels are globs or names, such as a Kernel's name")
        return b"".join(text_chunks(self, style, globs, Beside())).decode()

    def program(self) -> "Program":
        """Its functions, to read and to edit. Each call gives a fresh one."""
        from gpuasm.api.lifted import Lifted

        vendor, data = self._vendor(), self.data
        with _errors_of(self._place()):
            return Program(self.name, Lifted(vendor, data))

    def check(self) -> list["Finding"]:
        """What `gpuasm check` finds, in the order of the code."""
        vendor, data = self._vendor(), self.data
        with _errors_of(self._place()):
            binary = vendor.lift(data)
            return backend.findings(vendor, binary, binary.routines)

    def run(
        self,
        kernel: str,
        grid: "Shape",
        block: "Shape",
        args: Sequence[object],
        shared: int = 0,
        *,
        limit: int | None = None,
        device: Literal["cpu", "gpu"] = "cpu",
        **options: "Unpack[RunOptions]",
    ) -> "Report | None":
        """Runs a kernel on `grid` blocks of `block` threads, with `shared` bytes of dynamic shared memory.

        An array among `args` is passed as a pointer, and updated in place. Raises `LaunchError` before
        anything has run, and `RunError` for a fault. A GPU gives no report.
        """
        from gpuasm.api import running

        return running.run(self._loaded, kernel, grid, block, args, shared, limit, device, options)

    @cached_property
    def _loaded(self) -> "Loaded":
        from gpuasm.api.running import Loaded

        vendor, data = self._vendor(), self.data
        with _errors_of(self._place()):
            return Loaded(vendor, data, self._source)

    def __reduce__(self) -> tuple[type["Module"], tuple[Entry, str, str]]:
        """A copy holds its own contents, and not the file."""
        return Module, (self._entry._replace(read=partial(bytes, self.data)), self.name, self._file)

    def _vendor(self) -> backend.Backend:
        vendor = backend.for_kind(self.kind)
        if not vendor:
            raise TargetError(f"{self._place()}: {self.kind} is no machine code; extract it instead")
        return vendor

    def _place(self) -> str:
        """Offsets in a message count from the start of what is named last."""
        is_whole_file = self.offset == 0 and not self.compression
        return self._file if is_whole_file else f"{self._file}: {self.name}".removeprefix(": ")


class Program:
    """The functions of a module, in the order of their code. `Module.program` makes one."""

    def __init__(self, name: str, lifted: "Lifted") -> None:
        self._name = name
        self._lifted = lifted
        self._by_name = {function.name: function for function in reversed(lifted.functions)}

    def __repr__(self) -> str:
        return f"<Program {self._name}: {len(self)} functions>"

    def __iter__(self) -> Iterator["Function"]:
        return iter(self._lifted.functions)

    def __len__(self) -> int:
        return len(self._lifted.functions)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name or name in self._lifted.functions

    def __getitem__(self, name: str) -> "Function":
        """Raises an `Error` that is a `KeyError` too."""
        if name not in self._by_name:
            from gpuasm.source.diagnostics import nearest

            hint = nearest(str(name), self._by_name)
            raise NotFoundError(printable(f"{self._name} has no function {name}{hint}"))
        return self._by_name[name]

    def source(self) -> str:
        """Exact source with the edits. The lines that `build` names in its messages are lines of this."""
        return self._lifted.source().decode()

    def build(
        self,
        *,
        schedule: bool = False,
        check: bool = True,
        allow: str | Collection[str] = (),
        warn: Callable[[Diagnostic], None] | None = None,
    ) -> Module:
        """The module with the edits, as `gpuasm.build` makes it of `source`. It keeps the original's name."""
        from gpuasm.api.review import checked_build
        from gpuasm.api.sources import Source

        source = Source(self._lifted.source(), f"<{self._name}>")
        module = built_module(checked_build(source, schedule=schedule, check=check, allow=allow, warn=warn))
        module.name = self._name
        return module


def built_module(assembly: "Assembly", name: str = "") -> Module:
    """A fault in a run of it names the line of source."""
    (module,) = load(assembly.data, name=name)
    module._source = assembly.map
    return module


def ptx_kernels(text: bytes) -> list[Kernel]:
    names = re.findall(rb"^[ \t]*(?:\.\w+[ \t]+)?\.entry[ \t]+([\w$%]+)", text, re.MULTILINE)
    return [Kernel(name.decode()) for name in names]


class Beside(NamedTuple):
    """What to show beside the instructions: the live registers, and the source lines."""

    live: bool = False
    lines: bool = False


def text_chunks(module: Module, style: Style, kernels: Sequence[str], beside: Beside) -> Iterator[bytes]:
    """As `Module.disasm`, in pieces of UTF-8."""
    chunks = printed(module, style, kernels, beside)
    if style == "vendor":
        return chunks
    from gpuasm.api import original

    if style == "exact" and not kernels:
        chunks = original.recorded(chunks, module.data)
    return original.stamped(chunks)


def printed(module: Module, style: Style, kernels: Sequence[str], beside: Beside) -> Iterator[bytes]:
    """What the vendor prints of a module."""
    from gpuasm.exact.view import View

    if style not in get_args(Style):
        raise Error(f"unknown style {style!r}; the styles are exact, vendor and llvm")
    vendor = module._vendor()
    if not has_kernel(module, kernels):
        raise no_kernel_error(kernels, kernel_names([module]))
    prefetch(partial(vendor.codec, module.target))
    data, remarks = module.data, None
    with _errors_of(module._place()):
        lifted = cache(partial(vendor.lift, data))
        if any(beside):
            from gpuasm.api.flow import remarks_on

            remarks = remarks_on(lifted(), kernels, live=beside.live, lines=beside.lines)
        view = View(style, kernels, remarks)
        yield from vendor.listing(data, view) if style == "vendor" else vendor.disassemble(lifted(), view)


@contextmanager
def _errors_of(place: str) -> Iterator[None]:
    try:
        yield
    except (FormatError, TargetError) as error:
        raise type(error)(f"{place}: {error}".removeprefix(": ")) from None


class Library(NamedTuple):
    """A file's bytes, its containers, and their entries in order. `path` is "" for bytes from memory."""

    path: str
    data: memoryview
    containers: list[Found]
    modules: list[Module]


def open_library(file: File, name: str = "") -> Library:
    """`name` stands for a file that is given as bytes."""
    if isinstance(file, str | os.PathLike):
        name, data = os.fspath(file), whole.view(file)
    else:
        name, data = (
            os.fspath(name),
            memoryview(file if isinstance(file, bytes) else memoryview(file).tobytes()),
        )
    with _errors_of(printable(name)):
        found = _find_containers(data, name)
    entries = (entry for each in found for entry in each.container.entries)
    stem = _safe(os.path.basename(name).partition(".")[0]).lstrip("-") or "module"
    modules = [
        Module(entry, f"{stem}.{i}.{_safe(entry.target)}.{_SUFFIXES[entry.kind]}", printable(name), data)
        for i, entry in enumerate(entries, 1)
    ]
    return Library(printable(name), data, found, modules)


def _find_containers(file: memoryview, name: str) -> list[Found]:
    kind = machine_code_kind(file)
    if kind:
        return [Found(Bare(file, 0, len(file), kind), None)]
    from gpuasm.containers import search

    return search.find(file, name)


def _safe(text: str) -> str:
    return _UNSAFE.sub("_", text[:_MAX_NAME_PART])


def load(file: File, *, name: str = "") -> list[Module]:
    """The modules of a cubin, code object, fatbin, offload bundle, executable, library, object or archive.

    `file` is a path or the file's bytes, which `name` stands for in messages. Only headers are read, until a
    module's contents are asked for.
    """
    return open_library(file, name).modules


def for_arches(modules: Sequence[Module], arches: Sequence[str]) -> list[Module]:
    """The modules whose processor or target id fits one of the globs; all of them if there is no glob."""
    if not arches and modules:
        return list(modules)
    globs = [usual_spelling(arch) for arch in arches]
    chosen = [m for m in modules if not globs or matches(m.arch, globs) or matches(m.target, globs)]
    if not chosen:
        present = ", ".join(sorted({m.target for m in modules}, key=lambda name: (len(name), name)))
        raise TargetError(printable(f"no module is for {' or '.join(arches)}; the file has {present}"))
    return chosen


def has_kernel(module: Module, globs: Sequence[str]) -> bool:
    """True for any module if there is no glob."""
    return not globs or any(matches(kernel.name, globs) for kernel in module.kernels)


def kernel_names(modules: Iterable[Module]) -> list[str]:
    return [kernel.name for module in modules for kernel in module.kernels]


def with_kernels(modules: Sequence[Module], globs: Sequence[str]) -> Iterator[Module]:
    """The modules with a kernel whose name fits one of the globs; all of them if there is no glob."""
    found = False
    for module in modules:
        if has_kernel(module, globs):
            found = True
            yield module
    if not found:
        raise no_kernel_error(globs, kernel_names(modules))
