"""Writes an opcode's model as forms of the grammar."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from gpuasm.isa import grammar as g
from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.choices import Preference, choice, join, modifier, paths, requirements, spelling
from gpuasm.solver.nvidia.defaults import Defaults
from gpuasm.solver.nvidia.labels import Label
from gpuasm.solver.nvidia.lexer import PLACEHOLDER, ZERO_REGISTER, Section
from gpuasm.solver.nvidia.model import Column, Model
from gpuasm.solver.nvidia.readers import Reader
from gpuasm.solver.nvidia.trees import Split, cubes_of, leaves_of, mask_of, prune, relabel, union

_ZERO_NAMES = {"R": "RZ", "UR": "URZ", "P": "PT", "UP": "UPT"}
_NUMBERED = ("R#", "UR#", "P#", "UP#", "B#", "SB#")
#: An immediate this wide is a bit pattern, which may be written signed or unsigned.
_PATTERN_BITS = range(16, 33)
_UNSIGNED = "an offset from the zero register cannot be negative"
_NEVER = g.Require(g.bits(0), ())


def _barrier(field: g.Field, role: str) -> g.Node:
    names = ((layout.NO_BARRIER, "-"), *((number, str(number)) for number in range(layout.NO_BARRIER)))
    return g.Operand(g.Names(field, names), role)


def _prefix() -> g.Node:
    waits = [
        g.Names(g.bits(bit), ((0, "-"), (1, str(n))))
        for n, bit in enumerate(layout.set_bits(layout.WAIT.mask))
    ]
    stalls = [(cycles, f"{cycles:02}") for cycles in range(1 << layout.STALL.width)]
    stalls += [(cycles, text[1]) for cycles, text in stalls if text[0] == "0"]
    return g.seq(
        *("[B", g.Operand(g.seq(*waits), "wait")),
        *(":R", _barrier(layout.READ_BARRIER, "read_barrier")),
        *(":W", _barrier(layout.WRITE_BARRIER, "write_barrier")),
        *(":", g.Operand(g.Names(layout.KEEP_WARP, ((1, "-"), (0, "Y"))), "yield")),
        *(":S", g.Operand(g.Names(layout.STALL, tuple(stalls)), "stall"), "]"),
    )


SYNTAX = g.Syntax(
    unit=layout.WORD_BYTES,
    prefix=_prefix(),
    terminator=" ;",
    label_marks=("`(", ")"),
    fold_case=True,
    reserved=(*_NUMBERED, *_ZERO_NAMES.values(), "PR", "UPR", "SRZ", "INF", "QNAN", "SNAN"),
)


def forms(
    opcode: int, model: Model, defaults: Defaults, examples: Sequence[int], shunned: int = 0
) -> Iterator[g.Form]:
    """A form for each of the opcode's mnemonics. Where it has a choice, a line sets no `shunned` flag."""
    preference = Preference(defaults.habits, defaults.word, shunned)
    guards = []
    operands = []
    modifiers: list[g.Node] = []
    for column in model.columns:
        if column.section == Section.GUARD:
            guards.append(_column(column, model, defaults, preference))
        elif column.section == Section.OPERAND:
            operands.append(_column(column, model, defaults, preference))
    for facet in model.head[1:]:
        if isinstance(facet.tree, Split):
            modifiers.append(g.Operand(modifier(facet.tree, preference), "modifier"))
        else:
            modifiers.append(facet.tree)
    rules = [node for refusal in model.refusals for node in requirements(refusal.tree, preference)]
    rest = join(*modifiers, *operands, _descriptor(defaults), *_hidden(defaults, preference), *rules)
    names = model.head[0].tree
    for name in dict.fromkeys(leaves_of(names)):
        mnemonic = choice(
            relabel(names, name.__eq__), lambda own: g.Mnemonic() if own else _NEVER, preference
        )
        yield g.Form(
            name,
            layout.WORD_BYTES,
            layout.OPCODE,
            opcode,
            join(*guards, mnemonic, rest),
            defaults.word & ~layout.OPCODE,
            examples=tuple(word for word in examples if model.spell(word)[0] == name),
        )


def _column(column: Column, model: Model, defaults: Defaults, preference: Preference) -> g.Node:
    elsewhere = union(
        label.mask for other in model.columns if other is not column for label in other.labels()
    )
    cores = prune(column.core.tree)
    if cores is None:
        return ""
    separator, signs, *after = (spelling(facet.tree, preference) for facet in column.trims)
    if any(label.readers for label in leaves_of(cores)):
        core = choice(cores, _core, preference, provisos=_same_sign(column))
    else:
        core = spelling(relabel(cores, lambda label: label.shape), preference)
    if column.section == Section.GUARD:
        printed = join(g.Operand(join(separator, signs, core, *after), "guard"), " ")
    else:
        printed = join(separator, g.Operand(join(signs, core, *after), "operand"))
    present = relabel(column.core.tree, bool)
    tested = mask_of(cubes_of(present))
    absent = defaults.hidden(union(label.mask for label in leaves_of(cores)) & ~tested & ~elsewhere)
    return choice(present, lambda there: printed if there else absent, preference, blank=absent)


def _same_sign(column: Column) -> list[g.Require]:
    """An offset that is signed after a register is unsigned alone, so `[RZ+-0x1]` is no `[0xffffff]`."""
    fields = [reader.field for label in column.labels() for reader in label.readers if reader.kind == "hex"]
    unsigned = {field.slices for field in fields if not field.signed}
    signed = {field.slices for field in fields if field.signed}
    rules = []
    for slices in sorted(signed & unsigned):
        field = g.Field(slices)
        largest_positive = (1 << (field.width - 1)) - 1
        rules.append(g.Require(field, ((0, largest_positive),), _UNSIGNED))
    return rules


def _core(label: Label) -> g.Node:
    texts = PLACEHOLDER.split(label.shape)[::2]
    numbers = [_number(reader, label.shape == "<hex>") for reader in label.readers]
    parts: list[g.Node] = []
    for text, number in zip(texts, [*numbers, ""], strict=True):
        parts += [text, number]
    return join(*parts)


@cache
def _number(reader: Reader, alone: bool) -> g.Node:
    field, kind = reader.field, reader.kind
    if kind == "raw":
        return g.Number(field, "digits") if reader.mask else str(reader.constant)
    if not reader.mask:
        if kind == "hex":
            return g.Number(g.Field((), bias=int(reader.constant)))
        if kind == "float":
            return str(reader.constant).removesuffix(".0") if reader.constant != "-0.0" else "-0.0"
        return _ZERO_NAMES[kind] if reader.constant == ZERO_REGISTER else f"{kind}{reader.constant}"
    if kind == "float":
        quiet = 1 << field.width - reader.exponent - 2
        return g.Float(field, reader.exponent, quiet, quiet >> 1)
    if reader.relative:
        return g.Target(field)
    if kind == "hex":
        is_pattern = alone and field.width in _PATTERN_BITS and (field.scale, field.bias) == (1, 0)
        if not is_pattern:
            return g.Number(field)
        lowest, highest = -1 << (field.width - 1), (1 << field.width) - 1
        return g.Number(field, accept=(lowest, highest))
    return _register(reader)


def _register(reader: Reader) -> g.Node:
    field = reader.field
    highest = field.bias + max(0, field.scale * ((1 << field.width) - 1))
    register = g.Register(reader.kind, field, reader.zero or highest + 1)
    if not reader.defaults:
        return register
    return g.choice(g.Arm(_ZERO_NAMES[reader.kind], reader.mask, reader.defaults[0]), register)


def _descriptor(defaults: Defaults) -> g.Node:
    """In exact source, the descriptor register of an address that nvdisasm prints without it."""
    if not defaults.descriptor:
        return ""
    reader, hides = defaults.descriptor
    named = join(" {desc=", g.Operand(_number(reader, False), "descriptor"), "}")
    arms = []
    for path in paths(hides, lambda hidden: named if hidden else ""):
        if path.node:
            node = join(*path.requires, *path.excludes, named)
            arms.append(g.Arm(node, path.cube.mask | g.EXACT, path.cube.value | g.EXACT))
    return g.choice(*arms, "")


def _hidden(defaults: Defaults, preference: Preference) -> Iterator[g.Node]:
    yield defaults.hidden(defaults.ignored_always)
    for mask, tree in defaults.exceptions:
        yield choice(tree, partial(g.Hidden, mask, origin="observed"), preference)
