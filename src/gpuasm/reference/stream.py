"""The instructions of modules or bare code as one JSON list, written as they are decoded."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from gpuasm.elf.dwarf.locations import Location, Locations
from gpuasm.errors import FormatError, TargetError
from gpuasm.isa._engine import JsonWriter
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import decode
from gpuasm.program.routine import Routine

if TYPE_CHECKING:
    from gpuasm.api.checking import Subject

_dumps = partial(json.dumps, separators=(",", ":"))


def array(items: Iterable[bytes]) -> Iterator[bytes]:
    """A JSON list with one item on each line, as it is made."""
    separator = b"[\n"
    for item in items:
        yield separator
        yield item
        separator = b",\n"
    yield b"[]\n" if separator == b"[\n" else b"\n]\n"


def instructions(subjects: Iterable[Subject], warn: Callable[[str], None]) -> Iterator[bytes]:
    """`warn` is told of each module that cannot be decoded. Raises `TargetError` if none can."""
    return array(_pieces(subjects, warn))


def _pieces(subjects: Iterable[Subject], warn: Callable[[str], None]) -> Iterator[bytes]:
    """The JSON of the instructions, some lines at a time."""
    writers: dict[Codec, JsonWriter] = {}
    refusals_only = True
    for subject in subjects:
        refusals_only &= bool(subject.refusal)
        if subject.refusal:
            warn(f"{subject.name}: left out: {subject.refusal}")
        locations = _locations(subject, warn)
        for routine in subject.routines:
            codec = routine.codec
            if codec not in writers:
                writers[codec] = _writer(codec)
            place = {"module": subject.name or None, "arch": codec.arch, "kernel": routine.name or None}
            for start, end, location in _parts(routine, locations):
                head = _dumps(place | {"location": _as_json(location)}).removesuffix("}")
                code, offset = routine.data[start:end], 0
                while offset < len(code):
                    piece, offset = writers[codec].write(code, routine.address + start, offset, head)
                    yield piece
    if refusals_only:
        raise TargetError("no module is for a target that gpuasm can decode; `gpuasm targets` lists those")


def _locations(subject: Subject, warn: Callable[[str], None]) -> Locations | None:
    try:
        return subject.binary.locations if subject.binary else None
    except FormatError as error:
        warn(f"{subject.name}: {error}".removeprefix(": "))
        return None


def _parts(routine: Routine, locations: Locations | None) -> Iterator[tuple[int, int, Location | None]]:
    """The start and end of each run of instructions that have one source line, and that line."""
    if not locations:
        yield 0, len(routine.data), None
        return
    offsets = routine.scan.offsets
    lines = [locations.at(routine.section, routine.offset + offset) for offset in offsets[:-1]]
    first = 0
    for location, run in groupby(lines):
        end = first + len(list(run))
        yield offsets[first], offsets[end], location
        first = end


def _as_json(location: Location | None) -> dict[str, object] | None:
    if location is None:
        return None
    return location._asdict() | {"inlined_at": _as_json(location.inlined_at)}


def _writer(codec: Codec) -> JsonWriter:
    def shape_of(code: bytes) -> tuple[str, list[str], list[str]]:
        form = next(decode(codec, code, 0)).form
        read, written = codec.registers(code)
        return _dumps(form and form.key), _named(read), _named(written)

    def control_of(code: bytes) -> str:
        control = codec.notation.control(int.from_bytes(code, "little"))
        return _dumps(control and control._asdict())

    return JsonWriter(codec.engine, sum(codec.notation.SCHEDULING.values()), shape_of, control_of)


def _named(registers: Iterable[str]) -> list[str]:
    """The registers that belong to no numbered file."""
    return [name for name in registers if name == "m0" or not name[-1].isdigit()]
