"""Cubins to and from source, with no scheduling and no check of timing."""

from functools import lru_cache

import gpuasm
from gpuasm.api.sources import Reading, Source
from gpuasm.exact.view import View
from gpuasm.nvidia import backend
from gpuasm.nvidia.hazards import soundness

kernels, target = backend.kernels, backend.target
PREFIX = "    [B------:R-:W-:-:S01] "


def assemble(source, warn=lambda message: None):
    text = source.encode(errors="surrogateescape") if isinstance(source, str) else source
    built = Reading(Source(text)).built
    for message in built.messages:
        warn(message)
    return built.data


@lru_cache
def lifted(source):
    return backend.lift(assemble(source))


def disassemble(data, *view):
    view = View(*view)
    if view.style == "vendor":
        return backend.listing(data, view)
    return backend.disassemble(backend.lift(data), view)


def again(source):
    """The source that `dis` makes of what this one builds."""
    return gpuasm.load(assemble(source))[0].disasm()


def notes(source):
    found = []
    assemble(source, found.append)
    return [each.message for each in found]


def findings(binary):
    found = [finding for routine in binary.routines for finding in soundness.check(routine, is_edited=True)]
    return found + backend.check_module(binary)


def faults(original, edited):
    """What the edit brings, as `severity rule: message`."""
    assert edited != original
    known = [each.message for each in findings(lifted(original))]
    found = findings(backend.lift(assemble(edited)))
    return [f"{each.severity} {each.rule}: {each.message}" for each in found if each.message not in known]


def in_kernel(source, kernel, *lines):
    """With instructions at the start of a kernel."""
    assert f"\n{kernel}:\n" in source
    return source.replace(
        f"\n{kernel}:\n", f"\n{kernel}:\n" + "".join(f"{PREFIX}{line} ;\n" for line in lines)
    )
