"""The settings of an AMD instruction that LLVM's text does not name, or names in two ways."""

import re

from gpuasm.isa.codec import Codec
from gpuasm.isa.notation import Setting

#: `s_wait_loadcnt`, `s_wait_loadcnt_dscnt` and `s_waitcnt_vscnt` have their counters in their names.
_NAMED_COUNTERS = re.compile(r"s_wait(?:cnt)?_([a-z]+cnt)(?:_([a-z]+cnt))?")
#: Of two counts, the first is in the second byte.
_COUNT_MASK = 0x3F


def settings(codec: Codec, code: bytes, form: int) -> dict[str, Setting]:
    found = codec.reader.settings(code, 0)
    if "omod" in found:
        factor, divisor = found.pop("mul", 1), found.pop("div", 1)
        assert isinstance(factor, int)
        assert isinstance(divisor, int)
        found["omod"] = factor / divisor
    counters = _NAMED_COUNTERS.fullmatch(codec.mnemonics[form])
    if counters:
        count = int.from_bytes(code[:2], "little")
        first, second = counters.groups()
        if second:
            found[first], found[second] = count >> 8 & _COUNT_MASK, count & _COUNT_MASK
        else:
            found[first] = count
    return found
