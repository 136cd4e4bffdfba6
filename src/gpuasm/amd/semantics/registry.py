"""The meaning of each operation, by its name.

AMD names an operation by a stem and its formats, the result's first: `v_add_f32`, `v_cvt_f16_f32`. One
function serves every stem and format that it is registered for.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from gpuasm.amd.semantics.formats import B32, FORMATS, Format
from gpuasm.amd.semantics.operation import Operation

Describe = Callable[[Operation], None]
_Variant = TypeVar("_Variant")


class Meaning(NamedTuple):
    describe: Describe
    result: Format
    source: Format


#: Each module of this package adds its own. Many of the names are of no processor.
MEANINGS: dict[str, Meaning] = {}


def meaning(stems: str, formats: str = "") -> Callable[[Describe], Describe]:
    """Registers a function for each stem with each of `formats`, such as "f32 f64" or "f16_f32"."""

    def register(describe: Describe) -> Describe:
        for stem in stems.split():
            if not formats:
                _add(stem, Meaning(describe, B32, B32))
            for suffix in formats.split():
                names = suffix.split("_")
                _add(f"{stem}_{suffix}", Meaning(describe, FORMATS[names[0]], FORMATS[names[-1]]))
        return describe

    return register


def meanings(
    variants: Mapping[str, _Variant], formats: str = ""
) -> Callable[[Callable[[Operation, _Variant], None]], Callable[[Operation, _Variant], None]]:
    """As `meaning`, for a function whose second argument depends on the stem."""

    def register(describe: Callable[[Operation, _Variant], None]) -> Callable[[Operation, _Variant], None]:
        def bound(variant: _Variant) -> Describe:
            return lambda op: describe(op, variant)

        for stems, variant in variants.items():
            meaning(stems, formats)(bound(variant))
        return describe

    return register


def _add(name: str, found: Meaning) -> None:
    if name in MEANINGS:
        raise ValueError(f"{name} has two meanings")
    MEANINGS[name] = found
