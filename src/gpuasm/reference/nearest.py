"""Finds the valid instruction that is the fewest bit flips away from an invalid word."""

from collections.abc import Iterator

from gpuasm.isa.codec import INSTRUCTION_BITS, LONGEST, Codec, word_bytes
from gpuasm.isa.fields import each_bit
from gpuasm.isa.notation import is_unnamed

_CANDIDATES = 24
#: Costs, in flips: of a change to a bit that picks the form, and of having other than the given bytes.
_FIXED_BIT, _OTHER_SIZE = 4, 8


def nearest(codec: Codec, code: bytes) -> bytes | None:
    """The search is greedy, over the forms whose fixed bits fit best. It takes missing bytes as zeros."""
    word = int.from_bytes(code[:LONGEST], "little")
    completed = _valid(codec, word)
    if completed:
        return completed
    distances = []
    for number in range(len(codec.mnemonics) - 1):
        _, mask, value, _ = codec.table.pattern(number)
        wrong = ((word | codec.modes) ^ value) & mask
        if not wrong & ~INSTRUCTION_BITS:  # else it is for other modes
            distances.append((wrong.bit_count(), number))

    def cost(found: bytes) -> int:
        flips = ((int.from_bytes(found, "little") ^ word) & (1 << 8 * len(found)) - 1).bit_count()
        return flips + _OTHER_SIZE * (len(found) != len(code))

    repairs: list[tuple[int, bytes]] = []
    for distance, number in sorted(distances)[:_CANDIDATES]:
        if repairs and min(repairs)[0] <= _FIXED_BIT * distance:
            break
        extra = (_FIXED_BIT - 1) * distance
        repairs += [(cost(found) + extra, found) for found in _repairs(codec, number, word)]
    return min(repairs)[1] if repairs else None


def _repairs(codec: Codec, number: int, word: int) -> Iterator[bytes]:
    """Valid words near `word` that have the fixed bits of a form."""
    size, mask, value, _ = codec.table.pattern(number)
    free = (1 << 8 * size) - 1 & ~mask
    start = word & ~mask | value
    near = [start] if _valid(codec, start) else [start ^ bit for bit in each_bit(free)]
    found = list(filter(None, (_valid(codec, each) for each in near)))
    if found:
        yield from found
        return
    for example in codec.table.examples(number)[:2]:
        current = start & ~free | example & free
        for step in (8, 1, 1):  # take over all of the word that leaves it valid
            for low in range(0, 8 * size, step):
                window = ((1 << step) - 1) << low
                flips = (current ^ start) & free & window
                if flips and _valid(codec, current ^ flips):
                    current ^= flips
        yield from filter(None, [_valid(codec, current)])


def _valid(codec: Codec, word: int) -> bytes | None:
    code = word_bytes(word)
    answer = codec.engine.decode_each([code])[0]
    return code[: answer[0]] if answer and not is_unnamed(answer[1]) else None
