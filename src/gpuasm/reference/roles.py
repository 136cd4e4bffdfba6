"""Names an instruction's operands for what they are, by how its semantics use them."""

from collections.abc import Iterator

from gpuasm.emulator.effects import Body, Effect, Space
from gpuasm.emulator.values import Value
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import BranchTarget, Constant, Immediate, Operand, Register
from gpuasm.reference.formulas import bare, is_one, parts, register_of, signed_part
from gpuasm.reference.pseudocode import effects_of

#: What the slot of an operand tells by itself. Digits are left out, and so is the `x` or `y` of a half.
_BY_SLOT = {
    "dst": "result", "vdst": "result", "sdst": "result", "pdst": "predicate result",
    "psrc": "predicate", "addr": "address", "vaddr": "address", "saddr": "base address",
    "sbase": "base address", "soffset": "offset", "offset": "offset", "desc": "descriptor",
    "srsrc": "resource descriptor", "ssamp": "sampler descriptor", "target": "branch target", "mask": "mask",
    "data": "data", "vdata": "data", "sdata": "data", "src": "source", "ssrc": "source", "vsrc": "source",
}  # fmt: skip
_COMPARED = "value to compare"
#: What each argument of a primitive or an idiom is.
_BY_USE = {
    "mul": ("factor", "factor"),
    "wide_product": ("factor", "factor"),
    "fma": ("factor", "factor", "addend"),
    "fma_to_odd": ("factor", "factor", "addend"),
    "unfused": ("factor", "factor", "addend"),
    "add": ("addend", "addend"),
    "sub": ("minuend", "subtrahend"),
    "shl": ("value to shift", "shift count"),
    "shr": ("value to shift", "shift count"),
    "select": ("condition", "value if true", "value if false"),
    "scale": ("value to scale", "exponent"),
    "shuffle": ("value to send", "source lane"),
    "ballot": ("vote",),
    "pick_bytes": ("bytes 0-3", "bytes 4-7", "byte selector"),
    "bit_field": ("source", "bit offset", "width"),
    **dict.fromkeys(("lt", "le", "eq"), (_COMPARED, _COMPARED)),
}
_USES_OF_DATA = ("value to store", "addend", "subtrahend")
#: These pass a value on in another format, or with another sign.
_TRANSPARENT = ("view", "join", "word", "widen", "convert", "lanes_of", "neg", "abs", "flush")
#: Operands whose use is too roundabout to tell, by mnemonic without a leading `U`, and slot.
_BY_MNEMONIC = {
    "SHF": {"src0": "low word", "src1": "shift count", "src2": "high word"},
    "SHFL": {"src1": "lane or distance", "src2": "segment bounds", "pdst0": "whether in range"},
    "BMSK": {"src0": "first bit", "src1": "width"},
    "SGXT": {"src0": "value to extend", "src1": "width"},
    "BAR": {"src0": "barrier", "src1": "thread count"},
    "WARPSYNC": {"src0": "lane mask"},
    **{name: {"pdst0": "carry out", "pdst1": "carry out"} for name in ("IADD", "IADD3", "IMAD", "LEA")},
}
_BY_FILE = {"B": "convergence barrier", "SB": "scoreboard", "SR": "special register"}
#: Immediates that leave no trace in the semantics, by mnemonic without a leading `U`, and slot.
_TRUTH_TABLES = {("LOP3", "src3"), ("PLOP3", "src3"), ("PLOP3", "src4")}

#: A register's file and number, an immediate's bits, or an operand in a constant bank.
_Leaf = tuple[str, int]
_BANK = "c", 0


def is_truth_table(instruction: Instruction, operand: Operand) -> bool:
    return (instruction.mnemonic.removeprefix("U"), operand.slot) in _TRUTH_TABLES


def roles(instruction: Instruction, body: Body | None) -> list[str]:
    """A name for each operand, which may be empty. One that has several uses is a plain `source`."""
    uses: dict[_Leaf, set[str]] = {}
    if body:
        for leaf, use in _uses(body):
            uses.setdefault(leaf, set()).add(use)
    operands = instruction.operands
    sources = [_leaf_of(each) for each in operands if "dst" not in each.slot]
    found = []
    for operand in operands:
        own = _leaf_of(operand)
        used = uses.get(own, set()) if own and sources.count(own) == 1 else set()
        if len(used) > 1:  # a carry compares what has been added
            used = used - {_COMPARED}
        found.append(_role(instruction, operand, next(iter(used)) if len(used) == 1 else ""))
    return found


def _role(instruction: Instruction, operand: Operand, use: str) -> str:
    special = _BY_MNEMONIC.get(instruction.mnemonic.removeprefix("U"), {})
    name = _BY_SLOT.get(operand.slot.partition(".")[0].rstrip("0123456789xy"), "")
    if operand.text == "off":
        return ""
    if is_truth_table(instruction, operand):
        return "truth table"
    if isinstance(operand, BranchTarget):
        return "branch target"
    if operand.slot in special:
        return special[operand.slot]
    if operand.slot == "sdst" and instruction.mnemonic.startswith("v_"):
        return _scalar_result(instruction.mnemonic)
    if operand.slot == "vaddr" and "soffset" in instruction.slots:
        return "index or offset"
    if isinstance(operand, Register):
        if operand.file in _BY_FILE:
            return _BY_FILE[operand.file]
        if (name, operand.access) in (("data", "w"), ("result", "r")):
            return "result" if operand.access == "w" else "source"
    if name in ("source", "predicate") or (name == "data" and use in _USES_OF_DATA):
        return use or name
    return name


def ignores_a_source(instruction: Instruction, body: Body) -> bool:
    """Whether a register that it reads has no say, as in a comparison that is always false."""
    stack = [value for effect in body.effects for value in (effect.lanes, *effect.operands)]
    seen = {}
    while stack:
        value = stack.pop()
        if id(value) not in seen:
            seen[id(value)] = register_of(value)
            stack += value.arguments
    used = {(place[0].prefix, place[1]) for place in seen.values() if place}
    registers = (each for each in instruction.operands if isinstance(each, Register) and each.access == "r")
    return any(each.number is not None and (each.file, each.number) not in used for each in registers)


def _scalar_result(mnemonic: str) -> str:
    if mnemonic.startswith("v_cmp"):
        return "lane mask of the outcomes"
    return "carry out" if "_co_" in mnemonic else "scalar result"


def _leaf_of(operand: Operand) -> _Leaf | None:
    if isinstance(operand, Register):
        return (operand.name, 0) if operand.number is None else (operand.file, operand.number)
    if isinstance(operand, Immediate):
        return "", operand.bits
    return _BANK if isinstance(operand, Constant) else None


def _uses(body: Body) -> Iterator[tuple[_Leaf, str]]:
    matrices = _matrix_uses(body.effects)
    seen: set[tuple[int, str]] = set()
    for effect in effects_of(body):
        for position, value in enumerate(effect.operands):
            if effect.primitive == "gather" and position >= effect.detail.arguments:
                yield from _leaves(value, matrices.get(effect.operands[0].detail, ""), seen)
            elif effect.primitive == "store" and position:
                yield from _leaves(value, "value to store", seen)
            elif effect.primitive in ("write", "atomic") and position:
                yield from _leaves(value, "", seen)


def _matrix_uses(effects: list[Effect]) -> dict[int, str]:
    """By number, what each matrix is."""
    found: dict[int, str] = {}
    for effect in reversed(effects):
        numbers = [value.detail for value in effect.operands[:4]]
        if effect.primitive == "matrix_product":
            found.update(zip(numbers[1:], ("matrix A", "matrix B", "accumulator"), strict=True))
        elif effect.primitive in ("expand", "scale_rows"):
            whole = found.get(numbers[0], "matrix")
            found[numbers[1]] = whole
            part = "sparsity metadata" if effect.primitive == "expand" else "scales"
            found[numbers[2]] = f"{part} of {whole}"
    return found


def _leaves(value: Value, use: str, seen: set[tuple[int, str]]) -> Iterator[tuple[_Leaf, str]]:
    """The registers and constants that a value is made of, each with its use. `use` is the value's own."""
    if (id(value), use) in seen:
        return
    seen.add((id(value), use))
    place = register_of(value)
    if place:
        yield (place[0].prefix, place[1]), use
    elif value.known is not None:
        yield ("", value.known), use
    elif value.primitive == "loaded":
        effect = value.detail[0]
        if effect.primitive == "load" and effect.detail.space == Space.CONSTANT:
            yield _BANK, use
    elif signed_part(value):
        yield from _leaves(value.arguments[0].arguments[0], use, seen)
    else:
        for part, own in zip(parts(value), _uses_of_parts(value, use), strict=True):
            yield from _leaves(part, own, seen)


def _uses_of_parts(value: Value, use: str) -> list[str]:
    """What each of a value's parts is to it, given the value's own `use`. An empty name tells nothing."""
    name = value.detail[0] if value.primitive == "idiom" else value.primitive
    own = parts(value)
    known = [part.known for part in own]
    if name in _TRANSPARENT or (name == "sub" and known[0] == 0):
        return [use] * len(own)
    if name == "fma_to_odd" and is_one(own[1]):
        return ["addend", "", "addend"]
    if name == "eq" and known[1] == 0 and own[0].primitive == "and":  # the test of a bit
        return ["", ""]
    if name == "select" and known[1:] == [1, 0]:
        return ["carry in" if use in ("addend", "subtrahend") else "", "", ""]
    is_limit = name in ("and", "min") or (name == "xor" and known[1] == value.type.mask)
    is_upper_part = name == "shr" and known[1] in (16, 31) and bare(own[0]).primitive != "shl" and bool(use)
    if (is_limit or is_upper_part) and known[1] is not None:
        return [use, ""]
    if name in ("shl", "shr") and known[1] is not None:  # it may only pick a part of its operand
        return ["", "shift count" if known[1] % 8 else ""]
    named = _BY_USE.get(name, ())
    if name == "select" and known[2] == 0:  # it gathers bits
        return ["", "", ""]
    return list(named) if len(named) == len(own) else [""] * len(own)
