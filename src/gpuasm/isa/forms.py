"""The forms of the reference. Each is one form of the table with one printed operand signature."""

import builtins
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.errors import Error
from gpuasm.isa.codec import INSTRUCTION_BITS, Codec, word_bytes
from gpuasm.isa.fields import Field, Slices
from gpuasm.isa.notation import Line, Notation, is_unnamed, read_line

if TYPE_CHECKING:
    from gpuasm.isa.layout import Layout
    from gpuasm.isa.operands import Operand

#: In a form's traits, this comes before the target that it was inferred from.
INFERRED_FROM = "inferred from "
#: Neighbouring targets have many forms in common, so their layouts are kept in one place.
_layouts: dict["Shape", "Layout"] = {}


class _Format(NamedTuple):
    """What the traits of a form of the table, and the mask of its fixed bits, tell."""

    traits: tuple[str, ...]
    mask: int
    encoding: str
    rules: tuple[str, ...]
    opcode: Field


class Shape(NamedTuple):
    """What decides a form's fields. It is equal, across targets, for forms that differ only in their name
    and the values of their fixed bits."""

    #: The fingerprints of its tree and its effects.
    trees: tuple[int, int]
    rules: tuple[str, ...]
    opcode: Slices
    #: The mask of its fixed bits, its example's other bits, and that example's text without the mnemonic.
    outline: tuple[int, int, str]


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
    format: _Format
    #: That of its `Shape`.
    outline: tuple[int, int, str]

    @property
    def opcode(self) -> int | None:
        field = self.format.opcode
        return field.read(self.code) if field.slices else None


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
        return self._sample.format.encoding

    @property
    def inferred_from(self) -> str | None:
        """The target whose text it takes, if the vendor's tool accepts this form but prints nothing."""
        traits = self._sample.format.traits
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
        return list(self._sample.format.rules)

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

    @cached_property
    def _shape(self) -> Shape:
        sample = self._sample
        trees = self._catalog._fingerprints(sample.number)
        return Shape(trees, sample.format.rules, sample.format.opcode.slices, sample.outline)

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
        self._trees: dict[int, tuple[int, int]] = {}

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
                mnemonics = [mnemonic]
                if sample.format.encoding.startswith("VOPD"):
                    mnemonics.append(self.codec.reader.second_mnemonic(sample.code, 0))
                key = self.notation.key(mnemonics, sample.signature.shown, sample.format.traits)
                rivals[key].append(sample)
            forms = [form for key, samples in rivals.items() for form in self._keyed(key, samples)]
            if self.notation.DOTTED:
                forms.sort(key=lambda form: self.opcode(form) or 0)
            self._forms.setdefault(mnemonic, tuple(forms))
        return self._forms[mnemonic]

    def find(self, mnemonic: str, key: str) -> Form | None:
        for form in self.forms(mnemonic):
            if form._key == key:
                return form
        return None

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
        if shape not in _layouts:
            from gpuasm.isa.layout import lay_out

            _layouts[shape] = lay_out(self.codec, form.bytes)
        return _layouts[shape]

    def is_laid_out(self, form: Form) -> bool:
        """Whether its fields are known, and so cost nothing."""
        return self.shape(form) in _layouts

    def shape(self, form: Form) -> Shape:
        return form._shape

    def _fingerprints(self, number: int) -> tuple[int, int]:
        root = self.codec.table.root(number)
        if root not in self._trees:
            self._trees[root] = self.codec.engine.fingerprints(number)
        return self._trees[root]

    def number(self, form: Form) -> int:
        """The position of its entry in the table."""
        return form._sample.number

    def fixed_bits(self, form: Form) -> tuple[int, int]:
        """The mask and value of the bits, other than its opcode, that pick the form's entry in the table."""
        sample = form._sample
        mask = sample.format.mask & ~sample.format.opcode.mask
        return mask, int.from_bytes(sample.code, "little") & mask

    def opcode(self, form: Form) -> int | None:
        """None for a format that has only one instruction."""
        return form._sample.opcode

    def _samples(self, mnemonic: str) -> list[_Sample]:
        """One for each form of the table and signature. Of several, the one that leaves out least."""
        if mnemonic not in self._numbers:
            return []
        table, engine = self.codec.table, self.codec.engine
        words = [word for number in self._numbers[mnemonic] for word in table.examples(number)]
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
        table, engine, notation = self.codec.table, self.codec.engine, self.notation
        codes = list(filter(None, engine.try_each(texts)))
        numbers = self.codec.scan(b"".join(codes)).forms
        for number, code, answer in zip(numbers, codes, engine.decode_each(codes), strict=True):
            assert answer, "the engine prints what it assembles"
            mask, text = table.pattern(number)[1] & INSTRUCTION_BITS, answer[1]
            rest = text.replace(self.codec.mnemonics[number], "", 1)
            outline = mask, int.from_bytes(code, "little") & ~mask, rest
            identity = table.root(number), outline
            if identity not in self._signatures:
                operands = self.codec.reader.operands(code, 0)
                shown = tuple(map(notation.operand_class, operands))
                telling = tuple(map(notation.form_class, operands))
                self._signatures[identity] = _Signature(shown, telling)
            own_format = _format(notation, tuple(table.traits(number)), mask)
            yield _Sample(number, code, text, self._signatures[identity], own_format, outline)

    def _keyed(self, key: str, samples: list[_Sample]) -> Iterator[Form]:
        """The form with the fewest modifiers keeps the key.

        Each other adds what sets it apart: the name of its encoding, its modifiers, its opcode, or a count.
        """
        if len(samples) == 1:
            yield Form(self, key, samples[0])
            return
        rivals = [_Rival(self._constant_modifiers(each), each.opcode or 0, each) for each in samples]
        if self.notation.DOTTED:
            rivals.sort(key=lambda rival: rival.opcode)
        rivals.sort(key=lambda rival: len(rival.modifiers))
        keeper = rivals[0]
        plain = {*keeper.modifiers, *keeper.sample.format.encoding.split()}
        taken = set[str]()
        for rival in rivals:
            words = [word for word in rival.sample.format.encoding.split() if word not in plain]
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
        fixed, spans = sample.format.mask, self.codec.engine.spans(sample.code)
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


@lru_cache(maxsize=1 << 12)
def _format(notation: Notation, traits: tuple[str, ...], mask: int) -> _Format:
    encoding = " ".join(trait for trait in traits if trait.isupper())
    opcode = Field("opcode", "opcode", notation.opcode(traits, mask))
    return _Format(traits, mask, encoding, tuple(notation.rules(traits)), opcode)


@lru_cache(maxsize=256)
def catalog_of(codec: Codec) -> Catalog:
    return Catalog(codec)
