"""The reference as lines for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from string import ascii_letters
from textwrap import wrap

from gpuasm.api import backend
from gpuasm.isa.fields import Field
from gpuasm.isa.forms import Catalog, Form
from gpuasm.isa.operands import Operand
from gpuasm.reference import diagram, phrases, wording
from gpuasm.reference.history import Difference, History
from gpuasm.reference.meaning import Meaning, of_form
from gpuasm.reference.summaries import ptx_names, summary
from gpuasm.reference.usage import usage

#: SGR parameters, by the kind of a field and by some other uses.
_STYLES = {
    "opcode": "1", "fixed": "2", "guard": "35", "operand": "36", "flag": "32", "modifier": "33",
    "scheduling": "34", "hidden": "2;3", "title": "1", "label": "2", "wrong": "1;31",
    "added": "32", "removed": "31", "changed": "33",
}  # fmt: skip
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_LABEL_COLUMNS = 10


class Screen:
    """How wide the lines may be, and whether they are coloured."""

    def __init__(self, columns: int = 100, colour: bool = False) -> None:
        self.columns, self.colour = max(columns, 60), colour

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and text else text

    def item(self, label: str, text: str) -> Iterator[str]:
        return self.hanging("  " + self.paint(label.ljust(_LABEL_COLUMNS), "label"), 2 + _LABEL_COLUMNS, text)

    def hanging(self, head: str, indent: int, text: str) -> Iterator[str]:
        """`text` in lines behind `head`, which takes `indent` columns."""
        room = max(self.columns - indent, 30)
        for line in wrap(text, room, break_on_hyphens=False, break_long_words=False) or [""]:
            yield (head + line.replace(wording.HELD_SPACE, " ")).rstrip()
            head = " " * indent

    def table(self, rows: Sequence[tuple[str, Sequence[str]]]) -> Iterator[str]:
        """Rows of (style, cells). The first cell takes the style, and the last is wrapped."""
        columns = zip(*(cells[:-1] for _, cells in rows), strict=True)
        widths = [max(map(len, column)) + 2 for column in columns]
        for style, cells in rows:
            first, *others = map(str.ljust, cells, widths)
            head = "  " + self.paint(first, style) + "".join(others)
            yield from self.hanging(head, 2 + sum(widths), cells[-1])


def index(screen: Screen, chosen: Iterable[Form]) -> Iterator[str]:
    """Each mnemonic with its summary, and the key and example of each form."""
    for mnemonic, own in groupby(chosen, lambda form: form.mnemonic):
        forms = list(own)
        meaning = summary(mnemonic) or screen.paint("(meaning not known)", "label")
        yield f"{screen.paint(mnemonic, 'title')}  {meaning}"
        width = max(len(form.key) for form in forms)
        yield from (f"  {screen.paint(form.key.ljust(width), 'operand')}  {form.example}" for form in forms)


def pages(screen: Screen, catalog: Catalog, forms: Iterable[Form]) -> Iterator[str]:
    history = History(catalog)
    for mnemonic, own in groupby(forms, lambda form: form.mnemonic):
        yield f"{screen.paint(mnemonic, 'title')}  {summary(mnemonic) or wording.UNKNOWN}"
        if ptx_names(mnemonic):
            yield from screen.item("in PTX", ", ".join(ptx_names(mnemonic)))
        for form in own:
            yield ""
            yield from _form(screen, catalog, history, form)
        yield ""
    scheduling = catalog.notation.SCHEDULING
    if scheduling:
        yield screen.paint("Scheduling", "title")
        yield from screen.table([("scheduling", (name, wording.SCHEDULING[name])) for name in scheduling])


def differences(screen: Screen, found: Iterable[Difference], new: str, old: str) -> Iterator[str]:
    counts = dict.fromkeys(_SIGNS, 0)
    for change, form, changes in found:
        counts[change] += 1
        key = screen.paint(f"{_SIGNS[change]} {form.key}", change)
        yield f"{key}  {wording.differences(changes) or form.example}"
    yield f"Forms of {new} since {old}: " + ", ".join(f"{count} {change}" for change, count in counts.items())


def _form(screen: Screen, catalog: Catalog, history: History, form: Form) -> Iterator[str]:
    yield screen.paint(form.signature, "title")
    yield from screen.item("key", phrases.with_note(form.key, form.encoding, "  "))
    if form.inferred_from:
        yield from screen.item("inferred", wording.INFERRED.format(form.inferred_from))
    yield from screen.item("example", form.example)
    meaning = of_form(catalog.codec, form)
    yield from meaning_items(screen, meaning, form.operands, form.example)
    yield from byte_items(screen, catalog, form.bytes)
    for label, registers in wording.accesses(usage(catalog, form, form.operands)):
        yield from screen.item(label, registers)
    for rule in form.rules:
        yield from screen.item("rule", rule)
    for support in history.support(form):
        targets = wording.target_list(support.targets)
        if support.changes:
            yield from screen.item("differs", f"{targets}: {wording.differences(support.changes)}")
        else:
            yield from screen.item("same on", targets)
    yield ""
    yield from bit_diagram(screen, form.fields, form.bytes)
    rows = [
        (field.kind, (name, phrases.bit_ranges(field.slices), _contents(field, form.bytes)))
        for field, name in zip(form.fields, row_names(form.fields), strict=True)
        if field.kind != "fixed" or field.name != "fixed"
    ]
    yield from screen.table(rows)


def meaning_items(screen: Screen, meaning: Meaning, operands: Sequence[Operand], text: str) -> Iterator[str]:
    """`text` is the instruction that stands above these lines."""
    code = meaning.pseudocode
    if code and meaning.text != text:
        code = [f"// as {meaning.text}", *code]
    label = "does"
    for line in code:
        indent = len(line) - len(line.lstrip())
        yield from screen.item(label, wording.HELD_SPACE * indent + line.lstrip())
        label = ""
    if meaning.caveat:
        yield from screen.item(label, meaning.caveat)
    named = [f"{operands[at].text}: {role}" for at, role in enumerate(meaning.roles) if role]
    if named:
        yield from screen.item("operands", "  ".join(each.replace(" ", wording.HELD_SPACE) for each in named))
    for position, expression in meaning.tables.items():
        yield from screen.item("table", f"{operands[position].text} is {expression}")
    if meaning.latency:
        yield from screen.item("latency", meaning.latency)


def byte_items(screen: Screen, catalog: Catalog, code: bytes) -> Iterator[str]:
    yield from screen.item("bytes", wording.spaced_bytes(code))
    yield from screen.item("words", wording.vendor_words(code, backend.is_nvidia(catalog.codec.arch)))


def _contents(field: Field, code: bytes) -> str:
    raw = phrases.number(field.read(code))
    if field.kind == "hidden":
        default = f"default {raw}, {field.origin}"
        return f"{default}; {wording.field_type(field)}" if field.type else default
    if field.kind in ("opcode", "fixed"):
        return raw if field.kind == "opcode" else f"always {raw}"
    values = (
        phrases.with_note(f"{phrases.raw_range(value)}={phrases.spelling(value)}", phrases.remark(value))
        for value in field.values
    )
    return "  ".join(each.replace(" ", wording.HELD_SPACE) for each in values) or wording.field_type(field)


def _letters(fields: Sequence[Field]) -> list[str]:
    """A letter for each field whose name does not fit all its cells."""
    narrowest = [diagram.ROW_BITS] * len(fields)
    for row in diagram.rows(fields):
        for cell in row:
            narrowest[cell.field] = min(narrowest[cell.field], cell.width)
    letters = iter(ascii_letters)
    return [
        next(letters, "*") if field.name != "fixed" and len(field.name) >= 2 * width else ""
        for field, width in zip(fields, narrowest, strict=True)
    ]


def row_names(fields: Sequence[Field]) -> list[str]:
    """The names for a table below the diagram, behind the letters that stand for them there."""
    return [f"{letter:1} {field.name}" for field, letter in zip(fields, _letters(fields), strict=True)]


def bit_diagram(screen: Screen, fields: Sequence[Field], code: bytes, wrong: int = 0) -> Iterator[str]:
    """Two columns for each bit. The bits of `wrong` get a mark below them."""
    letters = _letters(fields)
    for row, digits in zip(diagram.rows(fields), diagram.digits(code), strict=True):
        top, low = row[0].start + row[0].width - 1, row[-1].start
        values = []
        names = []
        for cell in row:
            field, room = fields[cell.field], 2 * cell.width - 1
            name = "" if field.name == "fixed" else field.name
            name = name if len(name) <= room else letters[cell.field]
            own = digits[top + 1 - cell.start - cell.width :][: cell.width]
            values.append(screen.paint(" ".join(own), field.kind))
            names.append(screen.paint(name.center(room), field.kind))
        bar = screen.paint("\u2502", "label")
        first, last = (screen.paint(number, "label") for number in (f"{top:3}", str(low)))
        yield f"  {first} {bar}{bar.join(values)}{bar} {last}"
        yield f"      {bar}{bar.join(names)}{bar}"
        marks = " ".join("^" if wrong >> bit & 1 else " " for bit in range(top, low - 1, -1)).rstrip()
        if marks:
            yield " " * 7 + screen.paint(marks, "wrong")
        yield ""
