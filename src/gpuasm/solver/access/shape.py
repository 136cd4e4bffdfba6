"""A form as a space of probes: its register fields, each with a slot of its own, and its modifier bits."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuasm.isa import grammar as g
from gpuasm.solver.access.ranges import FILES
from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.lexer import ARTEFACT
from gpuasm.solver.nvidia.trees import union

#: Where each file's fields point. The registers below the first slot stay unused: nvdisasm shows none of
#: UR0-UR3, and a mark on R0-R7 tells of a callee's doing.
SLOTS = {"R": range(8, 248, 8), "UR": range(8, 60, 8), "P": range(7), "UP": range(7)}
#: A number up to this wide may be a mask or a count that sets a width, as a texture's channels do.
_SMALL_NUMBER_BITS = 5
_ZERO_REGISTERS = (7, 63, 255)
#: Up to this many uniform fields get two slots each, for operands of over eight registers.
_FEW_UNIFORM_FIELDS = 3


class RegisterField(NamedTuple):
    """`limit` is the index of the zero register. `zero` is the bit of a key that points the field there."""

    file: str
    field: g.Field
    limit: int
    zero: int


class Shape:
    """A *key* picks one probe: the modifier bits in their places, and above them each field's `zero` bit."""

    def __init__(self, form: g.Form) -> None:
        nodes = list(_walk(form.root, set()))
        self.registers = list(_registers(nodes))
        self.register_bits = union(register.field.mask for register in self.registers)
        #: Modifier bits that vary together, with the values that have names.
        self.groups = _groups(nodes, self.register_bits, layout.OPERATION & ~form.mask)
        self.modifiers = union(self.groups)
        #: The modifier bits of which only some combinations are legal.
        self.gates = union(map(_gates, nodes)) & self.modifiers
        choices = [node for node in nodes if isinstance(node, g.Choice)]
        arms = [arm for choice in choices for arm in choice.arms if not _is_unnamed(arm.node)]
        named = {(mask, value) for mask, values in self.groups.items() for value in values}
        #: The (mask, value) of modifier bits that selects each name and each arm.
        self.spellings = sorted(
            named | {(arm.mask & self.modifiers, arm.value & self.modifiers) for arm in arms}
        )
        self.examples = [word & layout.OPERATION for word in form.examples or (form.value | form.default,)]
        numbers = [node.field.mask for node in nodes if isinstance(node, g.Number)]
        self.widest_number = max(numbers, key=int.bit_count, default=0)
        targets = union(node.field.mask for node in nodes if isinstance(node, g.Target))
        # A branch must land in its function, so it goes to the next instruction.
        self._background = self._with_slots(self.examples[0] & ~targets) & ~self.modifiers | layout.PLAIN
        self._by_zeros: dict[int, int] = {}

    def word(self, key: int, alone: RegisterField | None = None) -> int:
        """The probe for a key. With `alone`, that field has its whole file to itself."""
        zeros = key >> layout.WORD_BITS << layout.WORD_BITS
        if alone:
            zeros |= union(other.zero for other in self.registers if other.file == alone.file)
        if zeros not in self._by_zeros:
            word = self._background
            for register in self.registers:
                if zeros & register.zero:
                    word = point(word, register.field, register.limit)
            self._by_zeros[zeros] = word & ~self.modifiers
        word = self._by_zeros[zeros]
        if alone:
            word = point(word, alone.field, SLOTS[alone.file][0]) & ~self.modifiers
        return word | key & self.modifiers

    def key(self, word: int) -> int:
        zeros = (
            register.zero for register in self.registers if index(register.field, word) >= register.limit
        )
        return word & self.modifiers | union(zeros)

    def _with_slots(self, word: int) -> int:
        """Fields that overlap share bits, so the wider one decides for both."""
        assigned, uniform = 0, sum(register.file == "UR" for register in self.registers)
        for register in self.registers:
            if register.field.mask & ~assigned:
                taken = {
                    index(other.field, word)
                    for other in self.registers
                    if not other.field.mask & ~assigned and other.file == register.file
                }
                slots = SLOTS[register.file]
                if register.file == "UR" and uniform <= _FEW_UNIFORM_FIELDS:
                    slots = slots[::2]
                slot = next((slot for slot in slots if slot not in taken), register.limit)
                word = word & assigned | point(word, register.field, slot) & ~assigned
                assigned |= register.field.mask
        return word


def index(field: g.Field, word: int) -> int:
    """The register that a field names."""
    return field.raw(word) * field.scale + field.bias


def _registers(nodes: list[g.Node]) -> Iterator[RegisterField]:
    """The register fields among the nodes, the widest first."""
    limits: dict[tuple[str, g.Field], int] = {}
    for node in nodes:
        if isinstance(node, g.Register) and node.file in FILES.values():
            # A zero register that is always left out of the text has no spelling to set the limit.
            last = node.limit - 1
            limits[node.file, node.field] = last if last in _ZERO_REGISTERS else node.limit
    ordered = sorted(limits, key=lambda pair: (-pair[1].width, pair[1].slices, pair[0]))
    for number, (file, field) in enumerate(ordered):
        limit = limits[file, field]
        has_zero = index(field, point(0, field, limit)) == limit
        yield RegisterField(file, field, limit, zero=1 << (layout.WORD_BITS + number) if has_zero else 0)


def point(word: int, field: g.Field, register: int) -> int:
    """The word with a field that names this register."""
    return word & ~field.mask | field.place((register - field.bias) // field.scale)


def _gates(node: g.Node) -> int:
    if isinstance(node, g.Choice) and any(isinstance(arm.node, g.Invalid) for arm in node.arms):
        return union(arm.mask for arm in node.arms)
    return node.field.mask if isinstance(node, g.Require) else 0


def _is_unnamed(node: g.Node) -> bool:
    return isinstance(node, g.Invalid) or (isinstance(node, str) and bool(ARTEFACT.search(node)))


def _groups(nodes: list[g.Node], registers: int, free: int) -> dict[int, list[int]]:
    numbers = union(
        node.field.mask
        for node in nodes
        if isinstance(node, g.Number | g.Float | g.Target)
        and (node.field.width > _SMALL_NUMBER_BITS or isinstance(node, g.Target))
    )
    groups: dict[int, set[int]] = {}
    loose = 0
    for node in nodes:
        if isinstance(node, g.Names) and node.field.mask & ~registers:
            named = {node.field.place(raw) & free for raw, name in node.entries if not ARTEFACT.search(name)}
            groups.setdefault(node.field.mask & free, set()).update(named)
        elif isinstance(node, g.Number | g.Require):
            loose |= node.field.mask
        elif isinstance(node, g.Choice):
            loose |= union(arm.mask for arm in node.arms)
    loose &= free & ~registers & ~numbers
    groups |= {1 << bit: {0, 1 << bit} for bit in layout.set_bits(loose & ~union(groups))}
    return {mask: sorted(values) for mask, values in sorted(groups.items()) if mask and values}


def _walk(node: g.Node, seen: set[int]) -> Iterator[g.Node]:
    if isinstance(node, str) or id(node) in seen:
        return
    seen.add(id(node))
    yield node
    if isinstance(node, g.Seq | g.Set):
        for child in node.children:
            yield from _walk(child, seen)
    elif isinstance(node, g.Choice):
        for arm in node.arms:
            if arm.use != "parse":
                yield from _walk(arm.node, seen)
    elif isinstance(node, g.Operand):
        yield from _walk(node.node, seen)
