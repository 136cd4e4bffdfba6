"""Cuts the code of a source into functions, at its symbols and its `.registers` lines."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from gpuasm.amd.binary import ends
from gpuasm.amd.binary.codeobject import Location
from gpuasm.amd.exact.registers import Usage
from gpuasm.amd.isa import undecoded
from gpuasm.elf import records
from gpuasm.exact import vocabulary as words
from gpuasm.exact.builder import Builder
from gpuasm.host.parallel import in_order
from gpuasm.isa.codec import Codec
from gpuasm.source.assembler import Assembler
from gpuasm.source.statement import Place, Statement

_USAGE_OPTIONS = dict.fromkeys(Usage._fields, words.unsigned(16))


class Symbol(NamedTuple):
    name: str
    at: Location
    end: Location | None
    has_size: bool


class Line(NamedTuple):
    """What a `.registers` line says, and the codec there."""

    usage: Usage
    codec: Codec | None
    place: Place


class Function(NamedTuple):
    """It runs up to the next, or to data."""

    code: memoryview
    line: Line | None


def locate(assembler: Assembler, label: str) -> Location | None:
    """Here a location counts the assembler's sections."""
    symbol = assembler.symbol(label)
    return Location(symbol.section.index, symbol.value) if symbol.section else None


class Functions:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._assembler = builder, builder.assembler
        self._lines: dict[Location, Line] = {}
        #: The lines that the next one follows with no code between.
        self._emptied: list[Line] = []
        self._open_ends: set[Location] = set()
        #: Each place in code where a function or data starts, with the function's line.
        self.bounds: dict[Location, Line | None] = {}
        self._starts: set[Location] = set()

    def read_registers(self, statement: Statement) -> None:
        at = self._here(statement)
        usage = Usage(**words.read_options(statement, _USAGE_OPTIONS, comma=False))
        if at in self._lines and at not in self._open_ends:
            self._emptied.append(self._lines[at])
        self._lines[at] = Line(usage, self._assembler.codec, statement.place)

    def read_open_end(self, statement: Statement) -> None:
        self._open_ends.add(self._here(statement))

    def _here(self, statement: Statement) -> Location:
        body = self._builder.current(statement).body
        return Location(body.index, body.size)

    def symbols(self, kind: int) -> Iterator[Symbol]:
        """Those of this type that stand at a label.

        As for `dis`, the loader's table counts only if there is no other.
        """
        for table in (
            self._builder.of_type(records.SHT_SYMTAB)[:1] or self._builder.of_type(records.SHT_DYNSYM)[:1]
        ):
            for key, options, _ in table.symbol_lines:
                is_label = options.get("type") == kind and "section" not in options
                if is_label and (
                    at := locate(self._assembler, options["at"].key if "at" in options else key)
                ):
                    end = locate(self._assembler, options["end"].key) if "end" in options else None
                    yield Symbol(options.get("name", key), at, end, bool(end) or "size" in options)

    def cut(self, kernels: Collection[Location]) -> None:
        """Sets `bounds`. Any line but the first after a symbol starts a function that has none."""
        starts = self._starts = {*kernels, *(symbol.at for symbol in self.symbols(records.STT_FUNC))}
        data = {symbol.at for symbol in self.symbols(records.STT_OBJECT) if symbol.has_size}
        places = [at for at in {*starts, *data, *self._lines} if self._builder.part_of[at.section].is_code]
        bounds, open_function = self.bounds, None
        for at in sorted(places):
            awaits_line = open_function and open_function.section == at.section and not bounds[open_function]
            if at in starts or at in data or not awaits_line:
                bounds[at] = None
                open_function = at if at in starts or at in self._lines else None
            if open_function and at in self._lines:
                bounds[open_function] = self._lines[at]

    def current(self) -> Mapping[Location, Function]:
        """In order, with their code as it now is."""
        bounds, found = self.bounds, {}
        contents = {i: memoryview(self._builder.part_of[i].body.data) for i in {at.section for at in bounds}}
        for (at, line), following in zip(bounds.items(), [*list(bounds)[1:], None], strict=False):
            if at in self._starts or line:
                end = following.offset if following and following.section == at.section else None
                found[at] = Function(contents[at.section][at.offset : end], line)
        return found

    def check_ends(self, codec: Codec) -> None:
        """Branches must have their targets. `codec` serves the functions that have no line."""
        functions, bounds = self.current(), list(self.bounds)
        meant = {bounds[after - 1] for at in self._open_ends if (after := bisect_right(bounds, at))}
        checked = [at for at, each in functions.items() if (each.code or each.line) and at not in meant]

        def last(at: Location) -> int | None:
            code, line = functions[at]
            if at not in self._starts and ends.is_only_padding(code):
                return None
            own = line.codec if line and line.codec else codec
            return ends.open_end(own, code, undecoded.scan(own, code))

        places = [line.place for line in self._emptied]
        for at, offset in zip(
            checked, in_order(last, checked, lambda at: len(functions[at].code)), strict=True
        ):
            if offset is not None:
                part, line = self._builder.part_of[at.section], functions[at].line
                place = part.place_of(at.offset + offset)
                places.append(line.place if line and place == part.place else place)
        for place in places:
            fix = "end it, as with s_endpgm, or put .open_end at its start"
            self._assembler.warning(place, f"from here the function can run past its end; {fix}")
