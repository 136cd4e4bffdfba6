"""The forms of the reference. Each is one form of the table with one printed operand signature."""

import builtins
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.errors import Error
from gpuasm.isa.codec import INSTRUCTION_BITS, Codec, word_bytes
from gpuasm.isa.fields import Field
from gpuasm.isa.notation import Line, is_unnamed, read_line

if TYPE_CHECKING:
    from gpuasm.isa.layout import Layout
    from gpuasm.isa.operands import Operand

#: In a form's traits, this comes before the target that it was inferred from.
INFERRED_FROM = "inferred from "
#: Neighbouring targets have many forms in common, so their layouts are kept in one place.
_layouts: dict[Hashable, "Layout"] = {}


class _Signature(NamedTuple):
    """Operand classes: as keys spell them, and as far as they tell the forms apart."""

    shown: tuple[str, ...]
    telling: tuple[str, ...]


class _Sample(NamedTuple):
    """An instruction as the assembler makes it from `text`, and the number of its form in the table."""

    number: int
    code: bytes
    text: str
    signature: _Signature


class _Rival(NamedTuple):
    """One of several samples that would have the same key."""

    modifiers: list[str]
    opcode: int
    sample: _Sample


class Form:
    """An entry of the reference. Forms come from `ISA.forms` and `Instruction.form`, and never change."""

    def __init__(self, catalog: "Catalog", key: str, sample: _Sample) -> None:
        self._catalog, self._key, self._sample = catalog, key, sample

    def __reduce__(self) -> tuple[Callable[..., "Form | None"], tuple[object, ...]]:
        return Catalog.find, (self._catalog, self.mnemonic, self._key)

    @property
    def key(self) -> str:
        """Unique on its target, and the same on others: `VIMNMX_R_P_P_R_I_P`."""
        return self._key

    @property
    def mnemonic(self) -> str:
        return self._catalog.codec.mnemonics[self._sample.number]

    @property
    def example(self) -> str:
        """A line that assembles, at address 0, to `bytes`."""
        return self._sample.text

    @property
    def bytes(self) -> builtins.bytes:
        return self._sample.code

    @property
    def encoding(self) -> str:
        """AMD's name for the format, such as `VOP3 DPP8`. SASS has only one, with no name."""
        return self._catalog.encoding(self._sample.number)

    @property
    def inferred_from(self) -> str | None:
        """The target whose text it takes, if the vendor's tool accepts this form but prints nothing."""
        traits = self._catalog.codec.table.traits(self._sample.number)
        lenders = [trait.removeprefix(INFERRED_FROM) for trait in traits if trait.startswith(INFERRED_FROM)]
        return lenders[0] if lenders else None

    @property
    def operands(self) -> tuple["Operand", ...]:
        """Those of the example, which tell the access and width of each."""
        return self._catalog.codec.reader.operands(self.bytes, 0)

    @property
    def fields(self) -> tuple[Field, ...]:
        """They cover every bit of the example, in order."""
        return self._catalog.layout(self).fields

    @property
    def rules(self) -> list[str]:
        """What the assembler demands across operands, in sentences."""
        return self._catalog.notation.rules(self._catalog.codec.table.traits(self._sample.number))

    @property
    def signature(self) -> str:
        """The mnemonic, its constant modifiers, and the classes of its operands: `IMAD.WIDE R, R, I, R`."""
        catalog, sample = self._catalog, self._sample
        line = catalog.line(self)
        layout, origin = catalog.layout(self), line.name.end
        varying = [at for field, at in zip(*layout, strict=True) if field.kind == "modifier"]
        edits = [(line.guard, ""), *zip(line.operand_pieces, sample.signature.shown, strict=True)]
        edits += [
            (each, "")
            for each in line.modifiers
            if any(a < each.end - origin and each.start - origin < b for a, b in varying)
        ]
        text = sample.text
        for piece, spelling in sorted(edits, key=lambda edit: -edit[0].end):
            text = text[: piece.start] + spelling + text[piece.end :]
        return " ".join(text.split()).replace(" ,", ",")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[object, ...]:
        return self._catalog.codec.arch, self._catalog.codec.modes, self._key

    def __repr__(self) -> str:
        return f"<Form {self.key}>"


class Catalog:
    """The forms of one target. Those of a mnemonic are worked out when they are first needed."""

    def __init__(self, codec: Codec) -> None:
        self.codec, self.notation = codec, codec.notation
        self._forms: dict[str, tuple[Form, ...]] = {}
        self._found: dict[tuple[int, tuple[str, ...]], Form | None] = {}
        self._signatures: dict[Hashable, _Signature] = {}
        self._layouts: dict[Hashable, Layout] = {}

    def __reduce__(self) -> tuple[Callable[[Codec], "Catalog"], tuple[Codec]]:
        return catalog_of, (self.codec,)

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        numbers = defaultdict(list)
        for number, name in enumerate(self.codec.mnemonics[:-1]):
            numbers[name].append(number)
        return dict(numbers)

    @cached_property
    def mnemonics(self) -> list[str]:
        """Those that have a form, in order."""
        return [name for name in sorted(self._numbers) if self.forms(name)]

    def resolve(self, word: str) -> list[str]:
        """The mnemonics that a line starting with `word` may stand for. Raises `Error` if there is none."""
        codec, stem = self.codec, word.strip().partition(".")[0]
        numbers = codec.table.forms(stem) if stem.isascii() else []
        names = [name for name in dict.fromkeys(codec.mnemonics[n] for n in numbers) if self.forms(name)]
        if names:
            return names
        from gpuasm.isa import advice

        if numbers:
            raise Error(
                f"{stem} has no form on {codec.arch} that the vendor's tool accepts with these features"
            )
        raise Error(advice.unknown_mnemonic(codec, stem))

    def forms(self, mnemonic: str) -> tuple[Form, ...]:
        if mnemonic not in self._forms:
            rivals = defaultdict(list)
            for sample in self._samples(mnemonic):
                traits = self.codec.table.traits(sample.number)
                second = self.codec.reader.second_mnemonic(sample.code, 0)
                mnemonics = [mnemonic, second] if second else [mnemonic]
                rivals[self.notation.key(mnemonics, sample.signature.shown, traits)].append(sample)
            forms = (form for key, samples in rivals.items() for form in self._keyed(key, samples))
            in_order = sorted(forms, key=lambda form: 0 if form.encoding else self.opcode(form) or 0)
            self._forms.setdefault(mnemonic, tuple(in_order))
        return self._forms[mnemonic]

    def find(self, mnemonic: str, key: str) -> Form | None:
        return next((form for form in self.forms(mnemonic) if form.key == key), None)

    def form_of(self, number: int, code: bytes) -> Form | None:
        """The form of a valid instruction; for one with a value that has no name, the most similar."""
        identity = number, tuple(map(self.notation.form_class, self.codec.reader.operands(code, 0)))
        if identity not in self._found:
            self._found[identity] = self._closest(*identity, self.codec.engine.text(code))
        return self._found[identity]

    def line(self, form: Form) -> Line:
        """That of its example."""
        return self._line(form._sample)

    def _line(self, sample: _Sample) -> Line:
        line = read_line(self.codec.reader, sample.code)
        assert line, "an example is an instruction"
        return line

    def layout(self, form: Form) -> "Layout":
        shape = self.shape(form)
        if shape not in self._layouts:
            self._layouts[shape] = self._shared_layout(form)
        return self._layouts[shape]

    def _shared_layout(self, form: Form) -> "Layout":
        from gpuasm.isa.layout import lay_out
        from gpuasm.isa.tablefile import tree_key

        tree = tree_key(self.codec.path, form._sample.number)
        key = tree, self.codec.modes, self.shape(form)[1:], tuple(form.rules)
        if key not in _layouts:
            _layouts[key] = lay_out(self.codec, form.bytes)
        return _layouts[key]

    def shape(self, form: Form) -> tuple[Hashable, ...]:
        """Equal for the forms that differ only in their name and the values of their fixed bits."""
        return self._shape(*form._sample[:3])

    def number(self, form: Form) -> int:
        """The position of its entry in the table."""
        return form._sample.number

    def pattern(self, form: Form) -> tuple[int, int]:
        """The mask and value that pick the form's entry in the table. Cheaper than its fields."""
        _, mask, value, _ = self.codec.table.pattern(form._sample.number)
        return mask & INSTRUCTION_BITS, value & INSTRUCTION_BITS

    def opcode(self, form: Form) -> int | None:
        """None for a format that has only one instruction."""
        return self._opcode(form._sample)

    def _opcode(self, sample: _Sample) -> int | None:
        table = self.codec.table
        slices = self.notation.opcode(table.traits(sample.number), table.pattern(sample.number)[1])
        return Field("opcode", "opcode", slices).read(sample.code) if slices else None

    def encoding(self, number: int) -> str:
        return " ".join(trait for trait in self.codec.table.traits(number) if trait.isupper())

    def _shape(self, number: int, code: bytes, text: str) -> tuple[Hashable, ...]:
        table = self.codec.table
        mask, rest = table.pattern(number)[1], text.replace(self.codec.mnemonics[number], "", 1)
        return table.root(number), mask, int.from_bytes(code, "little") & ~mask, rest

    def _samples(self, mnemonic: str) -> list[_Sample]:
        """One for each form of the table and signature. Of several, the one that leaves out least."""
        table, engine = self.codec.table, self.codec.engine
        words = [word for number in self._numbers.get(mnemonic, ()) for word in table.examples(number)]
        answers = engine.decode_each(list(map(word_bytes, words)))
        texts = [answer[1] for answer in answers if answer and not is_unnamed(answer[1])]
        samples: dict[tuple[int, tuple[str, ...]], _Sample] = {}
        for sample in self._assembled(list(dict.fromkeys(texts))):
            if self.codec.mnemonics[sample.number] == mnemonic:
                kept = samples.setdefault((sample.number, sample.signature.telling), sample)
                if len("".join(sample.signature.shown)) > len("".join(kept.signature.shown)):
                    samples[sample.number, sample.signature.telling] = sample
        return list(samples.values())

    def _assembled(self, texts: list[str]) -> Iterator[_Sample]:
        engine, notation = self.codec.engine, self.notation
        codes = list(filter(None, engine.try_each(texts)))
        numbers = self.codec.scan(b"".join(codes)).forms
        for number, code, answer in zip(numbers, codes, engine.decode_each(codes), strict=True):
            assert answer, "the engine prints what it assembles"
            shape = self._shape(number, code, answer[1])
            if shape not in self._signatures:
                operands = self.codec.reader.operands(code, 0)
                shown = tuple(map(notation.operand_class, operands))
                telling = tuple(map(notation.form_class, operands))
                self._signatures[shape] = _Signature(shown, telling)
            yield _Sample(number, code, answer[1], self._signatures[shape])

    def _keyed(self, key: str, samples: list[_Sample]) -> Iterator[Form]:
        """The form with the fewest modifiers keeps the key.

        Each other adds what sets it apart: the name of its encoding, its modifiers, its opcode, or a count.
        """
        if len(samples) == 1:
            yield Form(self, key, samples[0])
            return
        rivals = [_Rival(self._constant_modifiers(each), self._opcode(each) or 0, each) for each in samples]
        if self.notation.DOTTED:
            rivals.sort(key=lambda rival: rival.opcode)
        rivals.sort(key=lambda rival: len(rival.modifiers))
        keeper = rivals[0]
        plain = {*keeper.modifiers, *self.encoding(keeper.sample.number).split()}
        taken = set[str]()
        for rival in rivals:
            words = [word for word in self.encoding(rival.sample.number).split() if word not in plain]
            words = words or [word for word in rival.modifiers if word not in plain]
            stem = ".".join([key, *words])
            names = [stem]
            if rival.opcode != keeper.opcode:
                names.append(f"{stem}.op{rival.opcode:x}")
            names += [f"{stem}.v{count}" for count in range(2, len(samples) + 1)]
            name = next(name for name in names if name not in taken)
            taken.add(name)
            yield Form(self, name, rival.sample)

    def _constant_modifiers(self, sample: _Sample) -> list[str]:
        """The names of those that no bit of the form can turn off."""
        fixed, spans = self.codec.table.pattern(sample.number)[1], self.codec.engine.spans(sample.code)
        chosen = (
            span for span in spans if span.depth and span.node in ("guard", "names") and span.mask & ~fixed
        )
        varying = [range(span.start, span.end) for span in chosen]
        labels = {
            span.start: span.label for span in spans if span.kind == "modifier" and span.start < span.end
        }
        names = []
        for piece in self._line(sample).modifiers:
            if not any(piece.start in places for places in varying):
                names.append(labels.get(piece.start, piece.text.removeprefix(".")))
        return names

    def _closest(self, number: int, classes: tuple[str, ...], text: str) -> Form | None:
        forms = self.forms(self.codec.mnemonics[number])
        if not any(form._sample.number == number for form in forms):
            # Another encoding of the same text: the reference has the one that the assembler picks.
            for sample in self._assembled([text]):
                number, forms = sample.number, self.forms(self.codec.mnemonics[sample.number])

        def likeness(form: Form) -> tuple[bool, int, int]:
            telling = form._sample.signature.telling
            agreeing = sum(a == b for a, b in zip(telling, classes, strict=False))
            return form._sample.number == number, -abs(len(telling) - len(classes)), agreeing

        return max(forms, key=likeness, default=None)


@lru_cache(maxsize=256)
def catalog_of(codec: Codec) -> Catalog:
    return Catalog(codec)
