"""The native part of `analysis`, which documents the records that these calls take and give."""

from collections.abc import Sequence

from gpuasm.isa._engine import Engine

_Hazard = tuple[int, int, int, int, int, int, int, int]

class Analysis:
    def __init__(self, engine: Engine, vocabulary: object, rules: object | None) -> None: ...
    def check(
        self, code: object, request: object, watched: Sequence[int]
    ) -> tuple[list[_Hazard], list[_Hazard], list[list[int]], int]: ...
    def writers(self, code: object, registers: Sequence[int]) -> list[list[int]]: ...
    def usage(
        self, code: object, watched: Sequence[int]
    ) -> tuple[list[int], list[int], list[int], int, list[list[int]]]: ...
