"""What forms of one shape have in common on a page: the marked example, the diagram and the table."""

from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from itertools import pairwise
from typing import Any, NamedTuple

from markupsafe import Markup

from gpuasm.isa.fields import Field, Slices, Value
from gpuasm.isa.forms import Catalog, Form, Shape
from gpuasm.isa.layout import Layout
from gpuasm.isa.spellings import LITERAL, LONG_LITERAL
from gpuasm.reference import diagram, phrases
from gpuasm.reference.site.markup import template

#: An operand with more spellings than this has them on a page of their own.
_INLINE_VALUES = 6
#: How much of such a page the form's own table shows.
_PREVIEWED_RUNS, _PREVIEWED_NAMES, _MANY_NAMES = 4, 16, 40
_LITERALS = LITERAL, LONG_LITERAL
#: The kinds of field that have a row in a form's table.
_ORDER = {"guard": 0, "operand": 1, "flag": 1, "modifier": 2, "hidden": 3}


class Drawing(NamedTuple):
    """The example on either side of its mnemonic, the diagram's rows without their digits, and the table."""

    before: Markup
    after: Markup
    opcode: str
    rows: list[Markup]
    table: Markup
    #: By the position of an operand, the positions of its fields.
    operands: dict[int, str]


class Parts:
    """Renders each shape once, and the cells and rows that recur in shape after shape."""

    def __init__(self) -> None:
        macros: Any = template("parts.html").module
        self.macros = macros
        self._segment, self._cell = cache(macros.segment), cache(macros.cell)
        self._table_row, self._hidden_row = cache(self._render_table_row), cache(macros.hidden_row)
        self._drawings: dict[Shape, Drawing] = {}
        self._value_pages: dict[tuple[Value, ...], str] = {}
        self._unwritten: list[tuple[Value, ...]] = []

    def drawing(self, catalog: Catalog, form: Form) -> Drawing:
        shape = catalog.shape(form)
        if shape not in self._drawings:
            self._drawings[shape] = self._draw(form, catalog.layout(form))
        return self._drawings[shape]

    def new_value_pages(self) -> Iterator[tuple[str, str]]:
        """The name and text of each list of values that has been linked to since the last call."""
        while self._unwritten:
            values = self._unwritten.pop()
            yield self._value_pages[values], template("values.html").render(values=values, literals=_LITERALS)

    def _draw(self, form: Form, layout: Layout) -> Drawing:
        fields, text = layout.fields, form.example
        start = text.index(form.mnemonic)
        end = start + len(form.mnemonic)
        places = [(end + first, end + last) for first, last in layout.places]
        hidden: dict[str, list[tuple[int, Slices, int]]] = {}
        operands: dict[int, list[str]] = {}
        for at, field in enumerate(fields):
            if field.operand is not None:
                operands.setdefault(field.operand, []).append(str(at))
            if field.name == "hidden":
                hidden.setdefault(field.origin, []).append((at, field.slices, field.read(form.bytes)))
        defaults = {at: field.read(form.bytes) for at, field in enumerate(fields) if field.kind == "hidden"}
        listed = sorted(
            (_ORDER[field.kind], field.operand or 0, field.kind == "flag", places[at], at)
            for at, field in enumerate(fields)
            if field.kind in _ORDER and field.name != "hidden"
        )
        rows = []
        for row in diagram.rows(fields):
            rows.append(_joined(self._cell(*cell, *fields[cell.field][:3]) for cell in row))
        table = [self._table_row(at, fields[at], defaults.get(at)) for *_, at in listed]
        table += [self._hidden_row(origin, tuple(runs)) for origin, runs in hidden.items()]
        return Drawing(
            before=self._segments(text, 0, start, places),
            after=self._segments(text, end, len(text), places),
            opcode=" ".join(str(at) for at, field in enumerate(fields) if field.kind == "opcode"),
            rows=rows,
            table=_joined(table),
            operands={position: " ".join(own) for position, own in operands.items()},
        )

    def _segments(self, text: str, start: int, end: int, places: list[tuple[int, int]]) -> Markup:
        """A stretch of the example, cut wherever the fields that decide it change."""
        cuts = sorted({start, end, *(at for place in places for at in place if start < at < end)})
        segments = []
        for first, last in pairwise(cuts):
            owners = [str(at) for at, (low, high) in enumerate(places) if low <= first < high]
            segments.append(self._segment(text[first:last], " ".join(owners)))
        return _joined(segments)

    def _render_table_row(self, at: int, field: Field, default: int | None) -> Markup:
        row: Markup = self.macros.table_row(at, field, self._value_page(field), default)
        return row

    def _value_page(self, field: Field) -> tuple[str, list[str]] | None:
        """The file with an operand's many values, and the main ones."""
        if field.kind != "operand" or len(field.values) <= _INLINE_VALUES:
            return None
        if field.values not in self._value_pages:
            self._value_pages[field.values] = sha256(repr(field.values).encode()).hexdigest()[:16] + ".html"
            self._unwritten.append(field.values)
        return self._value_pages[field.values], _digest(field.values)


def _digest(values: tuple[Value, ...]) -> list[str]:
    """The longest runs of an AMD source, or the first names among special registers."""
    names = [value for value in values if value.last == value.raw]
    if len(names) > _MANY_NAMES:
        shown = sorted(names, key=lambda value: "." not in value.text)[:_PREVIEWED_NAMES]  # `SR_TID.X` first
    else:
        shown = sorted(values, key=lambda value: -len(value.raws))[:_PREVIEWED_RUNS]
    chosen = [value for value in values if value in shown or value.text in _LITERALS]
    return [phrases.with_note(phrases.spelling(value), value.note) for value in chosen]


def _joined(parts: Iterable[Markup]) -> Markup:
    return Markup("".join(parts))
