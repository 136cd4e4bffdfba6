"""From the name of an AMD target and its features to a table and its modes."""

import os

from gpuasm.amd.isa import processors
from gpuasm.errors import TargetError
from gpuasm.isa import _engine
from gpuasm.isa.codec import Codec

TABLES = os.path.join(os.path.dirname(__file__), "tables")

# The modes of a word, from grammar.FIRST_MODE_BIT.
WAVE64 = 1 << 162
#: Lane masks of either width assemble.
ANY_WAVE = 1 << 163
TRUE16 = 1 << 164
#: The processor has the `xnack_mask` register.
XNACK = 1 << 165

TRUE16_FEATURE = "+real-true16"


class _Codec(Codec):
    """Is a `source.diagnostics.Explainer` too."""

    def explain(self, line: str, failure: _engine.Failure, evaluated: str) -> str:
        from gpuasm.amd.isa.advice import reason

        return reason(self, line, failure, evaluated)

    def __reduce__(self) -> tuple[type[Codec], tuple[object, ...]]:
        return _Codec, super().__reduce__()[1]


def names() -> list[str]:
    """Every processor that has a table."""
    return list(tables())


def tables() -> dict[str, str]:
    """The table of each processor that has one."""
    paths = {name: table_path(chip) for name, chip in processors.PROCESSORS.items()}
    return {name: path for name, path in paths.items() if os.path.exists(path)}


def table_path(chip: processors.Processor) -> str:
    return os.path.join(TABLES, f"{chip.table}.jsonl")


def modes(target: processors.Target) -> int:
    return (
        WAVE64 * (target.wave_size == 64)
        | ANY_WAVE * target.any_wave
        | TRUE16 * target.true16
        | XNACK * target.processor.xnack
    )


def codec(name: str, features: str = "") -> Codec:
    """`name` is a processor, an alias or a target id; `features` is in the manner of `-mattr=+a,-b`."""
    target = processors.target(name, features)
    chip = target.processor
    if not os.path.exists(path := table_path(chip)):
        raise TargetError(f"{chip.name} has no table; make one with: gpuasm solve --arch {chip.name}")
    return _Codec(chip.name, path, modes(target), tables)
