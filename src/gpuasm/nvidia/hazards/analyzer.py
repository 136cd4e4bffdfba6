"""SASS's side of `check`, `cfg`, `dis --live` and scheduling."""

from collections.abc import Collection

from gpuasm.isa.codec import Codec
from gpuasm.nvidia.hazards import findings
from gpuasm.nvidia.hazards.pipeline import Pipeline
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.findings import Edit, Finding
from gpuasm.program.graph import Graph
from gpuasm.program.liveness import Usage
from gpuasm.program.routine import Routine

#: A guard that is always true.
_GUARD, _ALWAYS = 0xF000, 0x7000


class Analyzer:
    def __init__(self) -> None:
        self._pipelines: dict[Codec, Pipeline] = {}

    def graph(self, routine: Routine) -> Graph:
        return self._pipeline(routine).read(routine).graph

    def usage(self, routine: Routine) -> Usage:
        program = self._pipeline(routine).read(routine)
        read, written, replaced = [], [], []
        for index in range(len(program.graph.offsets) - 1):
            masks = [0, 0]
            for first, count, writes in program.code.operands(index):
                masks[writes] |= (1 << count) - 1 << first
            read.append(masks[False])
            written.append(masks[True])
            replaced.append(masks[True] if program.word(index) & _GUARD == _ALWAYS else 0)
        # A caller or a callee may read anything, but has no use for registers that this code never names.
        escaping = 0
        for mask in {*read, *written}:
            escaping |= mask
        return Usage(LAYOUT, read, written, replaced, escaping)

    def check(self, routine: Routine) -> list[Finding]:
        pipeline = self._pipeline(routine)
        return findings.find(pipeline, pipeline.read(routine))

    def schedule(self, routine: Routine, unscheduled: Collection[int] | None) -> list[Edit]:
        from gpuasm.nvidia.hazards.schedule import schedule

        if unscheduled is not None and not unscheduled:
            return []
        pipeline = self._pipeline(routine)
        return schedule(pipeline, pipeline.read(routine), unscheduled)

    def _pipeline(self, routine: Routine) -> Pipeline:
        if routine.codec not in self._pipelines:
            self._pipelines[routine.codec] = Pipeline(routine.codec)
        return self._pipelines[routine.codec]
