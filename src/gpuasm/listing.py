"""Disassembles the modules of a whole library on all cores, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from gpuasm.isa.errors import TargetError, printable
from gpuasm.module import Module, Style, for_arches, matches, no_kernel_error

if TYPE_CHECKING:
    from concurrent.futures import Future

#: Modules are started while those in flight add up to less than this. Text is about ten times as large.
_BYTES_IN_FLIGHT = 32 << 20


def disassemble(
    modules: Sequence[Module],
    style: Style = "exact",
    *,
    arches: Sequence[str] = (),
    kernels: Sequence[str] = (),
    live: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[bytes]:
    """The text of the modules that the globs pick, as UTF-8. `progress` gets bytes done and in all.

    A single module has its own text and no more. Of several, each follows a comment with its name, and one
    that cannot be decoded is only that comment.
    """
    chosen = for_arches(modules, arches)
    code = [module for module in chosen if module.kind in ("cubin", "code object")] or chosen[:1]
    if len(code) == 1:
        if kernels and not _has_kernel(code[0], kernels):
            raise no_kernel_error(kernels)
        yield from code[0].disasm_chunks(style, kernels, live)
        return
    done, total = 0, sum(module.size for module in code)
    shown, refusal = False, None
    for module, text in _in_order(code, lambda module: _text(module, style, kernels, live)):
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
        raise refusal or no_kernel_error(kernels)


def _has_kernel(module: Module, globs: Sequence[str]) -> bool:
    return any(matches(kernel.name, globs) for kernel in module.kernels)


def _text(module: Module, style: Style, kernels: Sequence[str], live: bool) -> list[bytes] | TargetError:
    try:
        return (
            list(module.disasm_chunks(style, kernels, live))
            if not kernels or _has_kernel(module, kernels)
            else []
        )
    except TargetError as error:
        return error


def _in_order(
    modules: Sequence[Module], work: Callable[[Module], list[bytes] | TargetError]
) -> Iterator[tuple[Module, list[bytes] | TargetError]]:
    from concurrent.futures import ThreadPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pending: deque[tuple[Module, Future[list[bytes] | TargetError]]] = deque()
    pool = ThreadPoolExecutor(cores)
    try:
        for module in modules:
            pending.append((module, pool.submit(work, module)))
            while len(pending) > 4 * cores or sum(each.size for each, _ in pending) > _BYTES_IN_FLIGHT:
                first, future = pending.popleft()
                yield first, future.result()
        while pending:
            first, future = pending.popleft()
            yield first, future.result()
    finally:
        pool.shutdown(cancel_futures=True)
