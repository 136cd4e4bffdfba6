"""The page of a mnemonic. What forms of one shape have in common is rendered once."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from hashlib import sha256
from itertools import pairwise
from typing import Any, NamedTuple

from markupsafe import Markup

from gpuasm.api import backend
from gpuasm.isa.fields import Field, Slices, Value
from gpuasm.isa.forms import Catalog, Form
from gpuasm.isa.layout import Layout
from gpuasm.isa.spellings import LITERAL, LONG_LITERAL
from gpuasm.reference import diagram, phrases, wording
from gpuasm.reference.history import History, holders_of
from gpuasm.reference.meaning import of_form
from gpuasm.reference.site.markup import template
from gpuasm.reference.site.switcher import letters_of, switcher
from gpuasm.reference.summaries import ptx_names, stem, summary
from gpuasm.reference.usage import usage

#: An operand with more spellings than this has them on a page of their own.
_INLINE_VALUES = 6
#: How much of such a page the form's own table shows.
_PREVIEWED_RUNS, _PREVIEWED_NAMES, _MANY_NAMES = 4, 16, 40
_LITERALS = LITERAL, LONG_LITERAL


class _Shape(NamedTuple):
    """The example on either side of its mnemonic, the diagram's rows without their digits, and the table."""

    before: Markup
    after: Markup
    opcode: str
    rows: list[Markup]
    table: Markup
    #: By the position of an operand, those of its fields.
    operands: dict[int, str]


class Pages:
    """`targets` share `catalog` and these pages. Only the targets in `linked` have pages to link to."""

    def __init__(self, catalog: Catalog, targets: tuple[str, ...], linked: frozenset[str]) -> None:
        self._catalog, self._targets, self._linked = catalog, targets, linked
        self._history, self._nvidia = History(catalog), backend.is_nvidia(targets[0])
        parts: Any = template("parts.html").module
        self._parts = parts
        # The same cells and rows recur in form after form.
        self._segment, self._cell = cache(parts.segment), cache(parts.cell)
        self._table_row, self._hidden_row = cache(self._render_table_row), cache(parts.hidden_row)
        self._shapes: dict[Hashable, _Shape] = {}
        self._value_pages: dict[tuple[Value, ...], str] = {}
        self._siblings: dict[str, list[str]] = {}
        for mnemonic in catalog.mnemonics:
            self._siblings.setdefault(stem(mnemonic), []).append(mnemonic)

    def page(self, mnemonic: str) -> str:
        forms = [(form, form.signature) for form in self._catalog.forms(mnemonic)]
        holders = holders_of(self._nvidia, mnemonic)
        own = {form.key for form, _ in forms}
        on = letters_of(name for names in holders.values() for name in names)
        absent = [(key, letters_of(names), _named(names)) for key, names in holders.items() if key not in own]
        return template("mnemonic.html").render(
            switcher=switcher(self._targets[0], self._linked, mnemonic, on),
            absent=absent,
            linked=self._linked,
            ptx=ptx_names(mnemonic),
            mnemonic=mnemonic,
            summary=summary(mnemonic),
            targets=self._targets,
            siblings=self._siblings[stem(mnemonic)],
            forms=forms,
            sections=[self._section(form, signature) for form, signature in forms],
            scheduling=self._catalog.notation.SCHEDULING,
        )

    def value_pages(self) -> Iterator[tuple[str, str]]:
        """The name and text of each list of values that the pages so far link to."""
        return (
            (name, template("values.html").render(values=values, literals=_LITERALS))
            for values, name in self._value_pages.items()
        )

    def _section(self, form: Form, signature: str) -> Markup:
        key = self._catalog.shape(form)
        if key not in self._shapes:
            self._shapes[key] = self._shape(form, self._catalog.layout(form))
        supports = [(each, _named(each.targets)) for each in self._history.support(form)]
        meaning, operands = of_form(self._catalog.codec, form), form.operands
        marks = self._shapes[key].operands
        section: Markup = self._parts.section(
            form,
            meaning,
            [(marks.get(at, ""), operands[at].text, role) for at, role in enumerate(meaning.roles) if role],
            [(operands[at].text, expression) for at, expression in meaning.tables.items()],
            signature,
            self._shapes[key],
            self._catalog.opcode(form),
            diagram.digits(form.bytes),
            wording.vendor_words(form.bytes, self._nvidia),
            usage(self._catalog, form, operands),
            supports,
            letters_of(name for support, _ in supports for name in support.targets),
            self._linked,
        )
        return section

    def _shape(self, form: Form, layout: Layout) -> _Shape:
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
        return _Shape(
            self._segments(text, 0, start, places),
            self._segments(text, end, len(text), places),
            " ".join(str(at) for at, field in enumerate(fields) if field.kind == "opcode"),
            [
                _joined(self._cell(*cell, *fields[cell.field][:3]) for cell in row)
                for row in diagram.rows(fields)
            ],
            _joined(self._table_row(at, fields[at], defaults.get(at)) for *_, at in listed)
            + _joined(self._hidden_row(origin, tuple(runs)) for origin, runs in hidden.items()),
            {position: " ".join(own) for position, own in operands.items()},
        )

    def _segments(self, text: str, start: int, end: int, places: list[tuple[int, int]]) -> Markup:
        """A stretch of the example, cut wherever the fields that decide it change."""
        cuts = sorted({start, end, *(at for place in places for at in place if start < at < end)})
        return _joined(
            self._segment(
                text[first:last], " ".join(str(at) for at, (a, b) in enumerate(places) if a <= first < b)
            )
            for first, last in pairwise(cuts)
        )

    def _render_table_row(self, at: int, field: Field, default: int | None) -> Markup:
        row: Markup = self._parts.table_row(at, field, self._value_page(field), default)
        return row

    def _value_page(self, field: Field) -> tuple[str, list[str]] | None:
        """The file with an operand's many values, and the main ones."""
        if field.kind != "operand" or len(field.values) <= _INLINE_VALUES:
            return None
        if field.values not in self._value_pages:
            self._value_pages[field.values] = sha256(repr(field.values).encode()).hexdigest()[:16] + ".html"
        return self._value_pages[field.values], _digest(field.values)


#: The kinds of field that have a row in a form's table.
_ORDER = {"guard": 0, "operand": 1, "flag": 1, "modifier": 2, "hidden": 3}


@cache
def _named(targets: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each target to name in a list of these, and what stands before it."""
    named: list[tuple[str, str]] = []
    for run in wording.target_runs(targets):
        named.append((", " if named else "", run[0]))
        if len(run) > 1:
            named.append((" to " if len(run) > 2 else ", ", run[-1]))
    return named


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
