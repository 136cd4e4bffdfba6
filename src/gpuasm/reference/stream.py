"""The instructions of modules or bare code as one JSON list, written as they are decoded."""

import json
from collections.abc import Callable, Iterable, Iterator

import msgspec

from gpuasm.api.checking import Subject
from gpuasm.errors import TargetError
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import decode
from gpuasm.program.routine import Routine
from gpuasm.reference import schema

#: Real code repeats its words, so this many records are remembered.
_REMEMBERED = 1 << 16


def instructions(subjects: Iterable[Subject], warn: Callable[[str], None]) -> Iterator[bytes]:
    """`warn` is told of each module that cannot be decoded. Raises `TargetError` if none can."""
    return schema.array(_records(subjects, warn))


def _records(subjects: Iterable[Subject], warn: Callable[[str], None]) -> Iterator[bytes]:
    known: dict[tuple[Codec, bytes], bytes] = {}
    refusals_only = True
    for subject in subjects:
        refusals_only &= bool(subject.refusal)
        if subject.refusal:
            warn(f"{subject.name}: left out: {subject.refusal}")
        for routine in subject.routines:
            yield from _routine(subject.name, routine, known)
    if refusals_only:
        raise TargetError("no module is for a target that gpuasm can decode; `gpuasm targets` lists those")


def _routine(module: str, routine: Routine, known: dict[tuple[Codec, bytes], bytes]) -> Iterator[bytes]:
    codec, code = routine.codec, routine.data
    # The standard encoder escapes what is not UTF-8 in a name, where msgspec's refuses it.
    place = {"module": module or None, "arch": codec.arch, "kernel": routine.name or None}
    head = json.dumps(place, separators=(",", ":")).encode()[:-1]
    branches = {address for address, _ in codec.scan(code, routine.address).targets}
    for ins in decode(codec, code, routine.address):
        address, key = ins.address, (codec, ins.bytes)
        if not (body := known.get(key)):
            body = msgspec.json.encode(schema.instruction(ins))[1:]
            if len(known) >= _REMEMBERED:
                known.clear()
            if address not in branches:
                known[key] = body
        yield b'%b,"address":%d,%b' % (head, address, body)
