"""Cubins to and from source, with no scheduling and no check."""

from gpuasm.api.sources import Reading, Source
from gpuasm.exact.view import View
from gpuasm.nvidia import backend

kernels, target = backend.kernels, backend.target


def assemble(source, warn=lambda message: None):
    text = source.encode(errors="surrogateescape") if isinstance(source, str) else source
    built = Reading(Source(text)).built
    for message in built.messages:
        warn(message)
    return built.data


def disassemble(data, *view):
    return backend.disassemble(backend.lift(data), View(*view))
