"""Works out what a cubin declares about each block, from its directives and from the code that was built."""

from collections.abc import Iterator, Mapping, Sequence

from gpuasm.nvidia.binary import attributes, calls, cubin, driver, stack
from gpuasm.nvidia.binary.attributes import BYTE, FLAG, HALF, Attribute
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.exact import lists, needs
from gpuasm.nvidia.exact.info import Records
from gpuasm.nvidia.kernels.blocks import SassBlocks, frame_size
from gpuasm.nvidia.kernels.references import References
from gpuasm.source.kernels import Block

_API_VERSION, _EXPLICIT_CLUSTER = attributes.codes("CUDA_API_VERSION EXPLICIT_CLUSTER")
_MAX_STACK_SIZE, _WARP_WIDE = attributes.codes("MAX_STACK_SIZE INT_WARP_WIDE_INSTR_OFFSETS")
_LEAST_REGISTERS = 4
#: From this toolkit, a cubin also tells that it is not for the `a` variant.
_FIRST_TELLING_VARIANT = 130


class Declarations:
    """`symbols` gives the index of each symbol. Before linking, what callees need is left to the linker."""

    def __init__(self, blocks: SassBlocks, references: References, symbols: Mapping[str, int]) -> None:
        self._blocks, self._references, self._symbols = blocks, references, symbols
        self._conventions = blocks.conventions
        every = blocks.blocks.values()
        self._routines = {
            block: SassRoutine(block.name, blocks.codec, block.section.data, is_kernel=block.is_kernel)
            for block in every
        }
        functions = {block.section: block for block in every if not block.is_kernel}
        reached = blocks.reached(references.fixups)
        #: The functions that each block may run, directly or not.
        self._callees = {
            block: [functions[section] for section in reached[block.section] if section in functions]
            for block in every
        }
        self._called: dict[int, dict[str, None]] = {}
        for each in references.relocations:
            if each.is_call:
                self._called.setdefault(each.section.index, {})[each.symbol] = None
        self._needs = {block: needs.of(routine, blocks.sm) for block, routine in self._routines.items()}
        self._named = {block: _registers(routine) for block, routine in self._routines.items()}
        self._frames = {
            block: max(frame_size(block), _frame(routine)) for block, routine in self._routines.items()
        }
        self.registers = {block: self._register_count(block) for block in every}

    @property
    def allocates_tensor_memory(self) -> bool:
        return any(needs.ENTRY_FRAGMENTS in each for each in self._needs.values())

    def barriers(self, block: Block) -> int:
        return self._needs_with_callees(block).get(attributes.NUM_BARRIERS, 0)

    def of_module(self) -> list[Attribute]:
        """The records of `.nv.info`."""
        found = []
        for block in self._routines:
            values = {attributes.REGCOUNT: self.registers[block], attributes.FRAME_SIZE: self._frames[block]}
            if self._blocks.is_relocatable:
                values[_MAX_STACK_SIZE] = 0
            elif block.is_kernel:
                values[attributes.MIN_STACK_SIZE] = self._deepest_stack(block)
            found += [
                Attribute.of_words(code, [self._symbols[block.name], value]) for code, value in values.items()
            ]
        return found

    def compatibility(self) -> list[Attribute]:
        """The records of `.nv.compat`."""
        if not self._conventions.compatibility:
            return []
        is_accelerated = self._blocks.codec.arch.endswith("a")
        records = Records(list(self._conventions.compatibility))
        if is_accelerated or self._conventions.toolkit >= _FIRST_TELLING_VARIANT:
            records.records.insert(0, Attribute(BYTE, attributes.ACCELERATOR_TARGET, int(is_accelerated)))
        isa_class = max(map(needs.isa_class, self._routines.values()), default=0)
        if isa_class > records.value(needs.ISA_CLASS):
            records.put(needs.ISA_CLASS, Attribute(BYTE, needs.ISA_CLASS, isa_class))
        return records.records

    def call_graph(self) -> bytes:
        """All functions that are called through pointers count as having one prototype."""
        taken = self._pointed_to()
        pairs: dict[int, list[tuple[int, int]]] = {
            cubin.CALLS: [],
            cubin.POINTED_TO: [(self._symbols[name], 0) for name in taken],
            cubin.POINTER_CALLS: [],
            cubin.REFERENCES: [],
        }
        for block, callees in self._callees.items():
            own = self._symbols[block.name]
            pairs[cubin.CALLS] += [(own, self._symbols[name]) for name in self._calls(block)]
            held = [(own, self._symbols[callee.name]) for callee in callees if callee.name in taken]
            pairs[cubin.REFERENCES] += held
            if held:
                pairs[cubin.POINTER_CALLS].append((own, 0))
        return calls.pack_graph(pairs)

    def of_block(self, block: Block, *, has_barrier_count: bool) -> list[Attribute]:
        """The records of its own `.nv.info`."""
        info = Records([Attribute.of_words(_API_VERSION, [self._conventions.toolkit])])
        if block.is_kernel:
            info.records += [
                *self._parameters(block),
                *self._launch(block),
                *self._conventions.kernel_attributes,
            ]
        info.records += self._conventions.attributes
        for code, value in self._needs_with_callees(block).items():
            if code != attributes.NUM_BARRIERS or has_barrier_count:
                info.put(code, needs.record(code, value))
        externals = [name for name in self._calls(block) if name not in self._blocks.blocks]
        info.set_words(attributes.EXTERNS, [self._symbols[name] for name in externals])
        if block.is_kernel and self._conventions.starts_with_shuffle:
            info.set_words(_WARP_WIDE, [0])
        info.set_words(attributes.INDIRECT_BRANCH_TARGETS, self._branch_targets(block))
        routine = self._routines[block]
        lists.update(info, routine, None, self._blocks.sm, range(len(routine.data)))
        return info.records

    def _calls(self, block: Block) -> Sequence[str]:
        return list(self._called.get(block.section.index, ()))

    def _pointed_to(self) -> dict[str, None]:
        """The functions whose addresses are taken. One that names itself only makes a return address."""
        found: dict[str, None] = {}
        for each in self._references.relocations:
            block = self._blocks.blocks.get(each.symbol)
            if block and not block.is_kernel and not each.is_call and each.section is not block.section:
                found[block.name] = None
        return found

    def _branch_targets(self, block: Block) -> list[int]:
        """For each jump table: the offset of its branch, no flags, the count of its targets, and those."""
        words: list[int] = []
        for place, entries, start in self._blocks.jump_tables.get(block, ()):
            branches = [at for at in self._routines[block].offsets_of("BRX", "BRXU") if at >= start]
            targets = memoryview(self._blocks.table_banks[block].read(entries.start, len(entries))).cast("I")
            if branches:
                words += branches[0], 0, len(targets), *targets
            else:
                self._blocks.assembler.error(place, "no BRX follows this jump table")
        return words

    def _with_callees(self, block: Block) -> list[Block]:
        return [block] if self._blocks.is_relocatable else [block, *self._callees[block]]

    def _needs_with_callees(self, block: Block) -> dict[int, int]:
        found: dict[int, int] = {}
        for each in self._with_callees(block):
            for code, value in self._needs[each].items():
                found[code] = needs.covering(code, found.get(code, 0), value)
        return found

    def _register_count(self, block: Block) -> int:
        """The warps of a kernel with `USETMAXREG` trade registers, so its code does not tell its count."""
        if block.is_kernel and attributes.REG_RECONFIG in self._needs[block]:
            if not block.max_registers:
                problem = f"{block.name} has USETMAXREG, so .max_registers must give its count at the start"
                self._blocks.assembler.error(block.place, problem)
            return block.max_registers or cubin.MAX_REGISTERS
        count = max(self._named[each] for each in self._with_callees(block))
        self._blocks.require_registers(block, count)
        return count

    def _deepest_stack(self, kernel: Block) -> int:
        edges = {}
        frames = {}
        for block in self._with_callees(kernel):
            names = [*self._calls(block), *(callee.name for callee in self._callees[block])]
            edges[self._symbols[block.name]] = [self._symbols[name] for name in names]
            frames[self._symbols[block.name]] = self._frames[block]
        return calls.deepest_stack(self._symbols[kernel.name], edges, frames.__getitem__)

    def _parameters(self, kernel: Block) -> Iterator[Attribute]:
        size = kernel.parameters_size
        for ordinal, parameter in reversed(list(enumerate(kernel.parameters))):
            space = driver.pointer_space(self._blocks.sm) if parameter.is_pointer else 0
            is_large = size > driver.USUAL_PARAMETERS
            yield attributes.parameter(ordinal, parameter.offset, parameter.size, space, is_large=is_large)
        if size:
            bank = self._symbols[f".nv.constant0.{kernel.name}"]
            yield Attribute(HALF, attributes.CBANK_PARAM_SIZE, size)
            start = self._blocks.parameters_start(kernel)
            yield Attribute.of_words(attributes.PARAM_CBANK, [bank, size << 16 | start])

    def _launch(self, kernel: Block) -> Iterator[Attribute]:
        yield Attribute(HALF, attributes.MAXREG_COUNT, kernel.max_registers or cubin.MAX_REGISTERS)
        if kernel.threads:
            yield Attribute.of_words(attributes.REQNTID, kernel.threads)
        if kernel.max_threads:
            yield Attribute.of_words(attributes.MAX_THREADS, [kernel.max_threads, 1, 1])
        if kernel.cluster:
            yield Attribute(FLAG, _EXPLICIT_CLUSTER)
            yield Attribute.of_words(attributes.CTA_PER_CLUSTER, kernel.cluster)


def _registers(routine: SassRoutine) -> int:
    named, _ = routine.codec.engine.extents(routine.data).get("R", (0, 0))
    return min(max(named + cubin.SPARE_REGISTERS, _LEAST_REGISTERS), cubin.MAX_REGISTERS)


def _frame(routine: SassRoutine) -> int:
    """The code may lower the stack pointer itself."""
    return stack.follow(routine).frame if routine.offsets_of(*stack.LOCAL_ACCESSES) else 0
