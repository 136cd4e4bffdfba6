"""The words and small formats that the site, the terminal and `explain` have in common."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import groupby

from gpuasm.api import backend
from gpuasm.isa.fields import Field
from gpuasm.reference.changes import Change, sentences
from gpuasm.reference.usage import Usage, Use

UNKNOWN = "Its meaning is not known."
INFERRED = "nvdisasm accepts this form here but prints nothing. Its text and registers are those of {}."
#: A space at which no line breaks.
HELD_SPACE = "\u00a0"

SCHEDULING = {
    "stall": "Cycles before the warp issues its next instruction.",
    "yields": "0 lets the scheduler prefer another warp, and is written Y.",
    "write_barrier": "The scoreboard that is released once the results are written; 7 is none.",
    "read_barrier": "The scoreboard that is released once the sources are read; 7 is none.",
    "wait_mask": "Bit n waits for scoreboard n before this instruction issues.",
    "reuse": "Bit n keeps source slot n in the reuse cache, and is written .reuse.",
}
_FILES = {"v": "VGPR", "a": "AGPR", "s": "SGPR"}
_ZERO_REGISTERS = {"R": "RZ", "UR": "URZ", "P": "PT", "UP": "UPT"}
_TYPES = {"float": "floating-point number", "literal": "literal constant"}


def spaced_bytes(code: bytes) -> str:
    return code.hex(" ")


def vendor_words(code: bytes, nvidia: bool) -> str:
    """As nvdisasm or llvm-objdump prints an instruction's bits."""
    size, spelling = (8, "{:#018x}") if nvidia else (4, "{:08X}")
    words = (int.from_bytes(code[at : at + size], "little") for at in range(0, len(code), size))
    return " ".join(map(spelling.format, words))


def field_type(field: Field) -> str:
    """What a field holds, if that is a plain number."""
    scale = f" \u00d7 {field.scale}" if field.scale != 1 else ""
    if field.bias:
        scale += f" {'+' if field.bias > 0 else '-'} {abs(field.bias)}"
    if field.type == "int":
        return f"{'signed' if field.signed else 'unsigned'} integer{scale}"
    if field.type == "target":
        distance = "signed distance" if field.signed else "distance"
        return f"branch target, as {distance}{scale} from the next instruction"
    if field.type in _TYPES:
        return _TYPES[field.type]
    zero = _ZERO_REGISTERS.get(field.type) if not scale else None
    ending = f"; {(1 << field.width) - 1} is {zero}" if zero else ""
    return f"{field.type} register{scale}{ending}" if field.type else ""


def accesses(usage: Usage) -> list[tuple[str, str]]:
    """What a form reads and writes, as labels with lists. With unknown accesses, empty lists are left out."""
    lists = [("writes", usage.writes), ("reads", usage.reads)]
    known = [(label, _uses(uses) or "no register") for label, uses in lists if uses or not usage.unknown]
    unknown = ", ".join(dict.fromkeys(use.role for use in usage.unknown))
    return [*known, ("access", f"not known for {unknown}")] if unknown else known


def _uses(uses: Sequence[Use]) -> str:
    return ", ".join(
        f"{role} ({_FILES.get(file, file)} \u00d7{width})".replace(" ", HELD_SPACE) if role else file
        for role, file, width in uses
    )


@cache
def target_runs(targets: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Splits targets of one vendor where the list of all its targets has others between them."""
    order = backend.names(is_nvidia=backend.is_nvidia(targets[0]))
    return [tuple(run) for listed, run in groupby(order, set(targets).__contains__) if listed]


def target_list(targets: tuple[str, ...]) -> str:
    runs = target_runs(targets)
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs)


def differences(found: tuple[Change, ...]) -> str:
    """How other targets encode a form."""
    return "; ".join(sentences(found))


@lru_cache(maxsize=1 << 12)
def in_order(registers: frozenset[str]) -> tuple[str, ...]:
    return tuple(sorted(registers, key=lambda name: (name.rstrip("0123456789"), len(name), name)))
