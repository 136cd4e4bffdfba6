"""Reasons for refusing an AMD line that its grammar cannot give."""

import re

from gpuasm.amd.isa import modes, processors
from gpuasm.isa import _engine
from gpuasm.isa.codec import Codec

_REGISTER = r"(?:[vsa]|acc|ttmp)(?:\d+|\[[^]]*\])(?:\.[lh])?"
#: Each source modifier, around or before a register.
_MODIFIERS = {
    "abs": rf"\|\s*({_REGISTER})\s*\||\babs\(\s*({_REGISTER})\s*\)",
    "neg": rf"-\s*({_REGISTER})(?!\w)|\bneg\(\s*({_REGISTER})\s*\)",
}
_DUAL_DESTINATION = r"v_dual_\w+\s+v\[?\s*(\d+)"


def reason(codec: Codec, line: str, failure: _engine.Failure, evaluated: str) -> str:
    """Why `line` fails, or "" to leave that to the grammar. `evaluated` has numbers for its expressions."""
    if failure.kind not in ("syntax", "value") or not line.isascii():
        return ""
    before, word = line[: failure.start], line[failure.start : failure.end]
    if word == "::" and "v_dual_" in before:
        second = re.match(r"\s*(\w*)", line[failure.end :])
        if second and second[1] and "::" not in before:
            return f"{second[1]} cannot be the second half of this dual instruction"
    name = re.match(r"(\w+(?=:)|\w+cnt(?=\())", word)
    if failure.kind == "syntax" and name and re.search(rf"\b{name[1]}[:(]", before):
        return f"{name[1]} is given twice"
    return (
        _parity(evaluated, failure)
        or _modifier(codec, line, failure, evaluated)
        or _features(codec, evaluated)
    )


def _takes(codec: Codec, line: str) -> bool:
    return bool(codec.engine.try_each([line])[0])


def _parity(line: str, failure: _engine.Failure) -> str:
    numbers = [int(number[:9]) for number in re.findall(_DUAL_DESTINATION, line)]
    if len(numbers) != 2 or (numbers[0] ^ numbers[1]) & 1 or "misaligned" not in failure.message:
        return ""
    return (
        "one half of a dual instruction must write an even register and the other an odd one, "
        f"but these write v{numbers[0]} and v{numbers[1]}"
    )


def _modifier(codec: Codec, line: str, failure: _engine.Failure, evaluated: str) -> str:
    if failure.kind != "syntax":
        return ""
    for name, pattern in _MODIFIERS.items():
        is_there = any(found.start() <= failure.start < found.end() for found in re.finditer(pattern, line))
        if is_there and _takes(codec, re.sub(pattern, lambda found: found[1] or found[2], evaluated)):
            return f"this instruction has no {name} modifier for this operand"
    return ""


def _features(codec: Codec, line: str) -> str:
    chip = processors.processor(codec.arch)
    own, other = (64, 32) if codec.modes & modes.WAVE64 else (32, 64)
    changes = {}
    if other in chip.wave_sizes:
        changes[modes.WAVE64] = f"this needs the feature +wavefrontsize{other}; the wave size is {own}"
    if chip.major >= 11 and not codec.modes & modes.TRUE16:
        changes[modes.TRUE16] = "the halves .l and .h of a register need the feature +real-true16"
    takers = (mode for mode in changes if _takes(Codec(codec.arch, codec.path, codec.modes ^ mode), line))
    return next((changes[mode] for mode in takers), "")
