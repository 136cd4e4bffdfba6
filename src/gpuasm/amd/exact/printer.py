"""Writes a code object as exact source, once `naming.py` has labelled its places."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpuasm.amd.binary import metadata
from gpuasm.amd.binary.bodies import Body
from gpuasm.amd.binary.codeobject import Function, between
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.amd.exact import dynamic, parameters
from gpuasm.amd.exact.naming import UNPADDED_LINE, Naming
from gpuasm.elf import records
from gpuasm.elf.writer import pack_note
from gpuasm.errors import FormatError
from gpuasm.exact.data import INDENT, Field
from gpuasm.exact.places import Layer
from gpuasm.exact.printer import Rank, Text
from gpuasm.exact.runs import Piece
from gpuasm.exact.view import View
from gpuasm.host.parallel import in_order
from gpuasm.isa.code import batches, total_size
from gpuasm.source.statement import quote


class _Batch(NamedTuple):
    """The text of neighbouring functions that have one wave size, with the bytes of their code."""

    first: Body
    pieces: list[Piece]
    size: int

    def finish(self) -> tuple[Body, bytes]:
        return self.first, self.first.render(self.pieces, "exact")


class CodeObjectPrinter(Naming):
    """With `functions`, an excerpt that has only those, and the descriptors of the kernels among them."""

    def __init__(self, module: LiftedCodeObject, functions: Sequence[Function] | None, view: View) -> None:
        super().__init__(module, functions, view)
        self._is_whole, self._remarks = functions is None, view.remarks

    def text(self) -> Iterator[bytes]:
        target = self._target(self.module.wave_size)
        yield from self.source(target, None if self._is_whole else list(self._bodies))
        if not self._is_whole:
            for bodies in self._bodies.values():
                for each in (kernel for body in bodies for kernel in body.routine.descriptors):
                    yield f"\n{quote(each.symbol)}:\n{INDENT}{self._descriptor(each).text}\n".encode()

    def _target(self, wave_size: int) -> str:
        features = self.module.features(wave_size)
        return f'{self.module.target.id}, "{features}"' if features else self.module.target.id

    def header_options(self) -> dict[str, str]:
        return super().header_options() | ({} if self._has_usual_addresses else {"addresses": "fixed"})

    def rank(self, index: int) -> Rank:
        """The loader's tables go with those of ELF itself, and the long metadata after the descriptors."""
        kind = self.sections[index].type
        if kind in (records.SHT_DYNAMIC, records.SHT_HASH, records.SHT_GNU_HASH):
            return Rank.RELOCATIONS
        return Rank.DEBUG if kind == records.SHT_NOTE else super().rank(index)

    def body(self, index: int) -> Text:
        kind = self.sections[index].type
        if index in self._bodies:
            return self._code(index)
        if kind in (records.SHT_HASH, records.SHT_GNU_HASH) and not self.marks(index):
            return dynamic.hash_table_line(self, index) or super().body(index)
        if kind == records.SHT_NOTE and not self.marks(index):
            return self.data(index, dict(self._notes(index)))
        return self.data(index, self._fields[index]) if index in self._fields else super().body(index)

    def _notes(self, index: int) -> Iterator[tuple[int, Field]]:
        """The offset and text of each note that can be written as YAML."""
        data, offset = bytes(self.elf.contents(self.sections[index])), 0
        try:
            notes = self.elf.notes(self.sections[index])
        except FormatError:
            return
        for note in notes:
            packed = pack_note(note)
            if not data.startswith(packed, offset):
                return
            text = metadata.to_yaml(note.data) if metadata.is_metadata(note) else None
            if text and self._added:
                text = metadata.to_yaml(parameters.with_parameters(note.data, self._added))
            if text and ".end_metadata" not in text.lower():
                yield offset, Field(len(packed), f".metadata\n{text}{INDENT}.end_metadata")
            offset += len(packed)

    def _code(self, index: int) -> Iterator[bytes]:
        bodies = self._bodies[index]
        branch_labels = {body: self._branch_labels(index, body) for body in bodies}
        closing, marks = self._split_marks(index)
        relocated, remarks = self._relocated.get(index, {}), self._remarks(index) if self._remarks else {}
        offsets, commented = sorted({*closing, *marks}), sorted({*relocated, *remarks})
        tagged = self._tagged(index)
        successors = {body: following.function for body, following in pairwise(bodies)}
        fields, wave_size = self._fields.get(index, {}), self.module.wave_size

        def pieces(body: Body) -> list[Piece]:
            start, limit, following = body.function.start, body.function.limit, successors.get(body)
            own = {at: closing.get(at, "") + marks.get(at, "") for at in between(offsets, start, limit)}
            if start > 0:  # what ends here belongs to the function before
                own[start] = marks.get(start, "")
            stop, labels, operands = body.padding_start(own), branch_labels[body], self._operands[body]
            padding, end = "".join(body.padding(stop, following)), closing.get(limit, "")
            tail = padding + end if body.stop < limit else end + padding
            tail += "\n" if following else marks.get(limit, "")
            if (index, body.start) in self.revisions:
                code = self.revised(index, body.start, stop, labels.named, operands)
                return [code, (own.get(stop, "") + tail).encode()]

            for at in between(tagged, body.start, stop):
                own[at] = own[at].removesuffix("\n") + " "
            comments: dict[int, str] = {}
            for at in between(commented, start, limit):
                line = body.instruction_at(at)
                comments[line] = comments.get(line, "") + remarks.get(at, "") + relocated.get(at, "")
            return [*body.pieces("exact", own, fields, labels, operands, comments), tail.encode()]

        def drafts() -> Iterator[_Batch]:
            by_routine = {body.routine: body for body in bodies}
            for routines in batches(by_routine):
                batch = [by_routine[routine] for routine in routines]
                yield _Batch(
                    batch[0], [piece for body in batch for piece in pieces(body)], total_size(routines)
                )

        # The other cores print the instructions of one batch while this one drafts the next.
        for body, text in in_order(_Batch.finish, drafts(), lambda batch: batch.size):
            if wave_size != body.function.wave_size:
                wave_size = body.function.wave_size
                yield f".target {self._target(wave_size)}\n".encode()
            yield text
        if wave_size != self.module.wave_size:
            yield f".target {self._target(self.module.wave_size)}\n".encode()

    def _tagged(self, index: int) -> list[int]:
        """The offsets, in order, whose last line is a label that names one instruction.

        Such a label shares the instruction's line, so that nothing is inserted between them by mistake.
        """
        found = []
        for offset, lines in self._marks.get(index, {}).items():
            if Layer.TAG in lines.values():
                tags = [line for line, layer in lines.items() if layer == Layer.TAG]
                if tags[-1] != UNPADDED_LINE:
                    found.append(offset)
        return sorted(found)

    def _split_marks(self, index: int) -> tuple[dict[int, str], dict[int, str]]:
        """By offset, the lines that belong to what ends there, and the others: padding goes between."""
        closing = {
            offset: "".join(line for line, layer in lines.items() if layer == Layer.END)
            for offset, lines in self._marks.get(index, {}).items()
            if Layer.END in lines.values()
        }
        return closing, {
            at: lines.removeprefix(closing.get(at, "")) for at, lines in self.marks(index).items()
        }
