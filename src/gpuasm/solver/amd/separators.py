"""Separators that a line must have. Between operands a comma is optional, but not inside brackets."""

from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from gpuasm.isa.grammar import Arm, Node, choice, seq
from gpuasm.solver.amd.layout import ANY, Pattern

COMMA = choice(Arm(", ", use="print"), Arm(",", use="parse"))


class Member(NamedTuple):
    """A part of a list, and the bits of a list without it."""

    node: Node
    absent: Pattern

    @property
    def optional(self) -> Node:
        return choice(Arm("", *self.absent), self.node)


def none_of(members: tuple[Member, ...]) -> Arm:
    return Arm("", *reduce(or_, (member.absent for member in members), ANY))


@cache
def some_of(members: tuple[Member, ...], separator: str) -> Node:
    """Parses one or more of the members, once each and in any order."""
    arms = []
    for member in members:
        others = tuple(other for other in members if other != member)
        more = [choice(none_of(others), seq(separator, some_of(others, separator)))] if others else []
        arms.append(seq(member.node, *more))
    return choice(*arms)
