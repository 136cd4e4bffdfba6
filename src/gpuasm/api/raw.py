"""Files of bare code, to and from source that names its target."""

from functools import partial
from typing import Literal

from gpuasm.api import backend
from gpuasm.errors import AsmError, Diagnostic, TargetError, printable
from gpuasm.isa import bare
from gpuasm.isa.codec import Codec


def disassemble(
    code: bytes,
    arch: str,
    features: str,
    address: int,
    style: Literal["exact", "vendor", "llvm"],
    live: bool = False,
) -> list[bytes]:
    codec, nvidia = backend.codec(arch, features), backend.is_nvidia(arch)
    if style == "llvm" and nvidia:
        raise TargetError("the llvm style is for AMD code; use exact or vendor")
    listing = partial(bare.listing, codec, code, address)
    if live:
        from gpuasm.api import flow

        comments = flow.live_comments(backend.for_target(arch).lift_code(codec, code, address), address)
        listing = partial(listing, after=comments)
    if style == "vendor":
        return [listing("commented" if nvidia else "dump")]
    if style == "llvm":
        return [listing("plain")]
    target = codec.arch + (f', "{"".join(features.split())}"' if features else "")
    return [f".gpuasm 1\n.target {target}\n\n".encode(), listing("exact")]


def codec_for(source: bytes, name: str, arch: str | None, features: str) -> Codec:
    """The target that the source names, or else `arch`. `features` add to the source's."""
    from gpuasm.source.target import declared_target

    if declared := declared_target(source):
        codec = backend.codec(declared.name, ",".join(filter(None, [declared.features, features])))
        if arch and backend.codec(arch).arch != codec.arch:
            raise TargetError(printable(f"{name} is for {codec.arch}, not {arch}"))
        return codec
    if not arch:
        raise AsmError(
            [Diagnostic(name, 1, 1, "the source names no target; add a .target line, or give --arch")]
        )
    return backend.codec(arch, features)
