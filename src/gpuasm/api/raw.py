"""A file of bare code as text."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

from gpuasm.api import backend
from gpuasm.errors import TargetError
from gpuasm.isa import bare


def disassemble(
    code: bytes, arch: str, features: str, address: int, style: str, live: bool
) -> Iterable[bytes]:
    codec, is_sass = backend.codec(arch, features), backend.is_nvidia(arch)
    if style == "llvm" and is_sass:
        raise TargetError("the llvm style is for AMD code; use exact or vendor")
    listing = partial(bare.listing, codec, code, address)
    if live:
        from gpuasm.api.flow import live_comments

        routine = backend.for_target(arch).lift_code(codec, code, address)
        listing = partial(listing, after=live_comments(routine, address))
    if style == "vendor":
        return listing("commented" if is_sass else "dump")
    from gpuasm.api import original
    from gpuasm.source.target import FORMAT_VERSION

    if style == "llvm":
        return original.stamped(listing("plain"))
    target = codec.arch + (f', "{"".join(features.split())}"' if features else "")
    header = f".gpuasm {FORMAT_VERSION}\n.target {target}\n\n".encode()
    return original.stamped(original.recorded(chain([header], listing("exact")), code))
