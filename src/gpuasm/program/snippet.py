"""Assembles the source that an edit puts into a function, so that its mistakes show at once."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from gpuasm.errors import Error, warn_caller
from gpuasm.isa.instruction import Instruction
from gpuasm.program.routine import Routine
from gpuasm.program.scratch import Scratch, StandIn
from gpuasm.source.assembler import Assembler
from gpuasm.source.rules import read_rules
from gpuasm.source.statement import Statement


class NewLine(NamedTuple):
    """What a build must know about one item of a snippet, beyond its bytes."""

    #: What it leaves to scheduling: `prefix`, `hidden`, both or neither.
    omitted: tuple[str, ...] = ()
    #: Its source, if it names a symbol of the module and so has no final bytes yet.
    source: str = ""
    stand_ins: tuple[StandIn, ...] = ()


class Snippet(NamedTuple):
    code: Routine
    #: By the index of the item.
    lines: list[NewLine]
    #: Whether a branch to an address within `code` means its own line there, and not one of the function.
    has_own_places: bool
    #: Each directive that allows a rule, with the index of the item that follows it.
    allowances: Sequence[tuple[int, str]] = ()


#: Makes a routine of bare code for the function's target, from its bytes and its address.
Lift = Callable[[bytes, int], Routine]


def of_instruction(function: Routine, instruction: Instruction, lift: Lift) -> Snippet:
    """The snippet keeps the instruction's address, so that a branch keeps its target."""
    code = lift(instruction.bytes, instruction.address)
    if code.count != 1 or code.text(0) != instruction.text:
        raise Error(f"`{instruction.text}` was decoded for another target than {function.codec.arch}")
    return Snippet(code, [NewLine()], has_own_places=False)


def of_source(
    function: Routine,
    source: str,
    address: int,
    lift: Lift,
    symbols: Callable[[], Collection[str]],
    scratch: Scratch,
    rules: Callable[[], Collection[str]],
) -> Snippet:
    """Assembles source at an address past the function, where it lies until it is built. Raises `AsmError`.

    `symbols` gives the module's names, and `rules` those that `.allow` may name.
    """
    assembler = Assembler(function.codec)
    scratch.prepare(assembler)
    section = assembler.add_section(".text")
    section.place_at(address)
    assembler.switch(section)
    assembler.keep_listing()
    allowed: list[tuple[int, str]] = []

    def read_allowance(statement: Statement) -> None:
        allowed.extend((section.size, f"{statement.name} {rule}") for rule in read_rules(statement, rules()))

    assembler.directives |= dict.fromkeys((".allow", ".allow_in_function"), read_allowance)
    assembler.read(source, "<edit>")
    waiting = set()
    for fixup in assembler.resolve():
        waiting.add(fixup.offset)
        for name in filter(None, (fixup.value.symbol, fixup.value.minus)):
            if name not in symbols():
                assembler.error(
                    fixup.place, f"{name} cannot be used here; a line may name the module's symbols"
                )
    for warning in assembler.finish():
        warn_caller(warning)

    code = lift(section.data, address)
    offsets, has_prefix, _ = section.instructions()
    omitted: dict[int, tuple[str, ...]] = {}
    for offset, prefix, hidden in zip(offsets, has_prefix, section.annotated(), strict=True):
        given = {"prefix": prefix, "hidden": hidden}
        omitted[offset] = tuple(part for part in given if not given[part])
    texts = {each.offset: each.text for each in assembler.listing() if each.size and each.offset in waiting}
    stand_ins = scratch.adopt(assembler)
    lines = [
        NewLine(omitted.get(at, ()), texts.get(at, ""), stand_ins.get(at, ()))
        for at in code.scan.offsets[:-1]
    ]
    allowances = [(bisect_left(code.scan.offsets, offset), directive) for offset, directive in allowed]
    return Snippet(code, lines, has_own_places=True, allowances=allowances)
