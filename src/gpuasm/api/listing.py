"""Disassembles the modules of a whole library on all cores, in order and in bounded memory."""

from collections.abc import Callable, Iterator, Sequence

from gpuasm.api.globs import no_kernel_error
from gpuasm.api.module import (
    Beside,
    Module,
    Style,
    for_arches,
    has_kernel,
    kernel_names,
    printed,
    text_chunks,
)
from gpuasm.errors import TargetError, printable
from gpuasm.host.parallel import in_order


def disassemble(
    modules: Sequence[Module],
    style: Style = "exact",
    *,
    arches: Sequence[str] = (),
    kernels: Sequence[str] = (),
    live: bool = False,
    lines: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[bytes]:
    """The text of the modules that the globs pick, as UTF-8. `progress` gets bytes done and in all.

    A single module has its own text and no more. Of several, each follows a comment with its name, and one
    that cannot be decoded is only that comment.
    """
    beside = Beside(live, lines)
    chosen = for_arches(modules, arches)
    code = [module for module in chosen if module.kind in ("cubin", "code object")] or chosen[:1]
    if len(code) == 1:
        yield from text_chunks(code[0], style, kernels, beside)
        return
    from gpuasm.api.original import stamped

    chunks = _of_several(code, style, kernels, beside, progress)
    yield from chunks if style == "vendor" else stamped(chunks)


def _of_several(
    code: Sequence[Module],
    style: Style,
    kernels: Sequence[str],
    beside: Beside,
    progress: Callable[[int, int], None] | None,
) -> Iterator[bytes]:
    done, total = 0, sum(module.size for module in code)
    shown, refusal = False, None
    texts = in_order(lambda module: _text(module, style, kernels, beside), code, lambda module: module.size)
    for module, text in zip(code, texts, strict=True):
        if isinstance(text, TargetError):
            refusal = refusal or text
            yield f"// ==== {module.name}: left out: {printable(str(text))}\n\n".encode()
        elif text:
            shown = True
            yield f"// ==== {module.name}\n".encode()
            yield from text
            yield b"\n"
        done += module.size
        if progress:
            progress(done, total)
    if not shown:
        raise refusal or no_kernel_error(kernels, kernel_names(code))


def _text(module: Module, style: Style, kernels: Sequence[str], beside: Beside) -> list[bytes] | TargetError:
    try:
        return list(printed(module, style, kernels, beside)) if has_kernel(module, kernels) else []
    except TargetError as error:
        return error
