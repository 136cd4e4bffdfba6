"""Keeps the spellings that a release has printed, although nvdisasm does not. Stored source may hold them."""

from dataclasses import replace

from gpuasm.isa import grammar as g

#: By table and opcode: the arm of a modifier as nvdisasm prints it, and what a release printed for it.
_SPELLINGS = {("sm_90", 0x23E): (g.Arm(".???3", 0x100E1 << 74, 0x61 << 74), ".RZ")}  # F2FP with .UNPACK_B


def with_released_spellings(name: str, form: g.Form) -> g.Form:
    """The form, which now also parses them."""
    spellings = _SPELLINGS.get((name, form.value))
    if not spellings or not isinstance(form.root, g.Seq):
        return form
    parts = tuple(_with_spelling(part, *spellings) for part in form.root.children)
    return replace(form, root=g.Seq(parts))


def _with_spelling(part: g.Node, printed: g.Arm, released: str) -> g.Node:
    if not isinstance(part, g.Operand) or not isinstance(part.node, g.Choice):
        return part
    if printed not in part.node.arms:
        return part
    arms = *part.node.arms, replace(printed, node=released, use="parse")
    return replace(part, node=g.Choice(arms))
