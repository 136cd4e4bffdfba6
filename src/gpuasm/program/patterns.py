"""The language in which a vendor describes its instructions and their timing to the native analyses.

A `When` tests one instruction, and a `Side` adds which of its operands matter. Timing rules relate two sides:
a `Spacing` keeps them a distance apart, and a `Hold` keeps them apart until a `Wait` lies between.
Registers are masks of the vendor's `Layout`, or ranges of its bits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

#: A number in an instruction: the start and width of each slice, lowest first.
Field = tuple[tuple[int, int], ...]

#: An operand `KEEPS` a register if it writes only a part of it, or only some lanes.
READS, WRITES, KEEPS = 1, 2, 4
#: A distance that is never reached.
UNBOUNDED = 1000


class Operands(NamedTuple):
    """The operands with one of these accesses, one of these roles if any are given, and such a register."""

    access: int
    registers: int
    roles: tuple[str, ...] = ()
    #: Whether one half of a register counts as all of it.
    ignores_halves: bool = False


class When(NamedTuple):
    """A test of an instruction. The functions below make the simple ones, and `&`, `|` and `~` join them."""

    test: Literal["form", "field", "size", "operand", "reuses", "all", "any", "not"]
    fits: Callable[[Any], object] | None = None
    field: Field = ()
    low: int = 0
    high: int = 0
    operands: Operands | None = None
    parts: tuple[When, ...] = ()

    def __and__(self, other: When) -> When:
        return When("all", parts=(self, other))

    def __or__(self, other: When) -> When:
        return When("any", parts=(self, other))

    def __invert__(self) -> When:
        return When("not", parts=(self,))

    def reading(self, registers: int, *roles: str) -> Side:
        return Side(self, Operands(READS, registers, roles))

    def writing(self, registers: int, *roles: str) -> Side:
        return Side(self, Operands(WRITES, registers, roles))

    def keeping(self, registers: int, *roles: str) -> Side:
        return Side(self, Operands(KEEPS, registers, roles))

    def needing(self, registers: int, *roles: str) -> Side:
        """Reading or keeping."""
        return Side(self, Operands(READS | KEEPS, registers, roles))

    def using(self, registers: int, *roles: str) -> Side:
        return Side(self, Operands(READS | WRITES, registers, roles))


ALWAYS, NEVER = When("all"), When("any")


def form(fits: Callable[[Any], object]) -> When:
    """`fits` is asked once about the vendor's facts of each form."""
    return When("form", fits)


def field(slices: Field, low: int, high: int | None = None) -> When:
    """The field is `low`, or from `low` to `high`."""
    return When("field", field=slices, low=low, high=low if high is None else high)


def longer_than(size: int) -> When:
    return When("size", low=size + 1, high=UNBOUNDED)


def has(access: int, registers: int, *roles: str, least: int = 1) -> When:
    """It has such an operand, of at least so many registers."""
    return When("operand", low=least, high=UNBOUNDED, operands=Operands(access, registers, roles))


def reuses(registers: int) -> When:
    """It writes one of these registers that it also reads or keeps."""
    return When("reuses", operands=Operands(READS | KEEPS, registers))


class Side(NamedTuple):
    """The instructions that pass a test and have some of the operands. Without any, all that pass."""

    when: When
    operands: Operands | None = None

    def whole(self) -> Side:
        """With one half of a register counting as all of it."""
        assert self.operands
        return Side(self.when, self.operands._replace(ignores_halves=True))


Pattern = When | Side


class Description(NamedTuple):
    """What the analyses need to know of a form, beside the operands that the table gives it."""

    #: What a `form` test is asked about.
    facts: Any
    #: Equal for the encodings of one operation.
    name: str
    #: The registers that its operands leave out. Their role is `implicit`.
    reads: Sequence[range] = ()
    writes: Sequence[range] = ()
    #: Pairs of a bit of the word, and the registers that it also reads when that bit is set.
    reads_if_set: Sequence[tuple[int, range]] = ()
    #: The half that its data operand means, though it names a whole register.
    half: Literal["", "l", "h"] = ""
    #: For each two bits of the bank, the roles that they extend.
    banks: Sequence[tuple[str, ...]] = ()
    #: For a conditional branch, the flag that it tests.
    flag: range = range(0)
    is_taken_if_set: bool = False
    #: For an operation that sets a flag from its operands alone: the test's name, and whether it is inverted.
    function: str = ""
    is_negated: bool = False


class Vocabulary(NamedTuple):
    """How to find the registers of an instruction set."""

    describe: Callable[[int], Description]
    #: The number of bits in the layout, and the registers that liveness follows.
    size: int
    live: int
    files: dict[str, range]
    #: The registers of each operand that has a name, such as `vcc`.
    names: dict[str, list[range]]
    #: By role, the registers of each operand that does not print.
    implicit_names: dict[str, list[range]]
    implicit_roles: tuple[str, ...]
    data_roles: tuple[str, ...]
    #: The instructions that keep a part of their destination, and those that do not though the table says so.
    keeps: When
    fills: When
    #: The no-op, and the field that holds its wait states less one.
    idles: When
    idle_states: Field
    #: The instruction that chooses among the banks of a file, for the instructions that run after it.
    sets_bank: When
    bank: Field
    banked: range
    bank_size: int
    bank_roles: tuple[str, ...]
    #: The instructions that may write a register which they do not name.
    writes_any: When


class Rule(NamedTuple):
    """A kind of hazard, under the name by which a user can allow it."""

    name: str
    #: `Finding.kind`.
    kind: str
    #: Who says so. What only the vendor's compiler keeps to is a warning.
    evidence: Literal["manual", "convention", "compiler"]
    summary: str
    #: Follows the consumer in a message. It may hold `{register}` and `{producer}`.
    says: str = ""
    #: Whether it depends on addresses. It is then a warning, whatever its evidence.
    is_uncertain: bool = False
    #: Whether compilers leave it in, where they know the addresses.
    is_on_purpose: bool = False

    @property
    def is_error(self) -> bool:
        return self.evidence != "compiler" and not self.is_uncertain


class Spacing(NamedTuple):
    """An instruction of `second` must not follow one of `first` with fewer than `distance` steps between."""

    rule: Rule
    first: Pattern
    second: Pattern
    distance: int
    #: What makes a step. By default every wait state does.
    counts: Pattern | None = None
    #: An instruction that mends the hazard, and whether it takes one for each step that is missing.
    filler: str = "s_nop 0"
    repeats: bool = True
    #: How the operands of the two must relate. `different` is an overlap of registers that are not the same.
    link: Literal["overlap", "same", "different", "unrelated"] = "overlap"
    #: Whether the two must be of the same operation, or of different ones.
    peers: Literal["any", "same", "other"] = "any"
    #: A field in which the two must agree.
    same_field: Field = ()
    #: One instruction of `ended_by` ends the hazard. So do `outlasted_after` instructions of `outlasted_by`.
    ended_by: Pattern | None = None
    outlasted_by: Pattern | None = None
    outlasted_after: int = 0
    #: One of these that writes the register takes the producer's place. One that only shares other operands
    #: with the consumer makes the hazard a warning, since a compiler looks no further.
    hidden_by: Pattern | None = None
    #: One of these cannot start until the producer has left their pipe. From there, a distance of
    #: `distance_after_pace` makes the hazard a warning.
    paced_by: Pattern | None = None
    distance_after_pace: int = 0
    #: What must lie between the two, in this order. With `distance_after_via`, the consumer must also share a
    #: register with the last of these, and that is the distance from there.
    via: tuple[Pattern, ...] = ()
    distance_after_via: int = 0


class Counter(NamedTuple):
    """Something that code can wait for. `operand` may hold `{}` for the count."""

    mnemonic: str
    operand: str = ""
    #: Whether one instruction can hold the operands of several counters.
    joins: bool = False

    def wait(self, count: int) -> str:
        return f"{self.mnemonic} {self.operand.format(count)}".rstrip()


class Queue(NamedTuple):
    """Operations that finish in the order of their issue, whatever else shares their counter.

    A wait for N finishes all but the youngest N `members`. `depth` is the counter's largest value. With a
    depth of 0 the operations finish in any order, and only a wait for 0 finishes them.
    """

    counter: Counter
    depth: int = 0
    members: Pattern | None = None
    #: Tells it from a queue that is otherwise the same.
    name: str = ""


class Wait(NamedTuple):
    """Before an instruction of `side` runs, the counter or queue drops to the value of `field`, or to 0."""

    side: Pattern
    target: Counter | Queue
    field: Field = ()
    #: Whether one of the side's registers must be exposed.
    if_exposed: bool = False


class User(NamedTuple):
    """Instructions that must not use held registers. With no rule, they wait for them by themselves."""

    side: Pattern
    rule: Rule | None
    #: Whether only an instruction that leads to unknown code counts.
    if_leaving: bool = False


class Hold(NamedTuple):
    """An instruction of `holder` keeps its operands from the `users` until it has finished in `queue`.

    Where either side has no operands, the two need no register in common. The first user that fits counts.
    """

    holder: Pattern
    queue: Queue
    users: tuple[User, ...]
    #: These free their registers.
    released_by: Pattern | None = None
    #: It holds only in code that has one of these.
    only_with: Pattern | None = None
    #: It holds only registers that are exposed.
    if_exposed: bool = False


class Exposure(NamedTuple):
    """The operands of `side` become prone to a hazard. They lie among the 128 registers from `base`."""

    side: Side
    base: int
    by_pairs: bool = False
    ends_with_write: bool = False


class Timing(NamedTuple):
    """The rules of one processor."""

    waits: Sequence[Wait]
    holds: Sequence[Hold]
    spacings: Sequence[Spacing]
    exposure: Exposure | None
    #: The instructions that do nothing but wait.
    is_wait: When
