"""The faults of single generations that LLVM 22 works around, and that no manual lists."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuasm.amd.hazards import rules, sides
from gpuasm.amd.hazards.sides import (
    ALU_FIELDS,
    ALU_WAIT,
    DS,
    EXPORT,
    LDS_DIRECT,
    MEMORY,
    SALU,
    SMEM,
    TRANS,
    VALU,
    VMEM,
    alu_counter,
    alu_waits_for,
)
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import EXEC, LAYOUT, SCALAR, SGPRS, VCC, VECTOR
from gpuasm.amd.isa.vocabulary import HWREG_NUMBER, IMMEDIATE, MODE, encoded, named
from gpuasm.program.patterns import (
    READS,
    UNBOUNDED,
    WRITES,
    Counter,
    Exposure,
    Hold,
    Pattern,
    Queue,
    Rule,
    Spacing,
    User,
    Wait,
    When,
    field,
    form,
    has,
    longer_than,
)


class Prelude(NamedTuple):
    """Each instruction of `side` must directly follow `lines`, or as many others that pass `fits`."""

    side: When
    fits: When
    lines: tuple[str, ...]


Erratum = Wait | Hold | Spacing | Exposure | Prelude

_FIRST_SGPR = LAYOUT.bits["s0"]
_SCALAR_ALU = SALU | VALU
#: These wait for all vector results before them.
_DRAINS_VALU = MEMORY | alu_waits_for("va_vdst")
_ENDS = form(lambda operation: operation.control and operation.control.kind == "end")
_LEAVES = form(
    lambda operation: operation.control and (operation.control.indirect or operation.control.kind == "call")
)


def errata(chip: Processor, wave_size: int) -> Iterator[Erratum]:
    """A generic target has the faults of all of its members."""
    generation = chip.version[:2]
    if chip.major < 10:
        yield from _stale_vccz()
    if chip.version < (10, 3, 0):
        yield from _scalar_stores()
    if generation == (10, 1):
        yield from _rdna1_reads(chip)
        yield from _rdna1_memory()
    if chip.major == 10:
        yield from _float_atomics()
    if generation == (10, 1) or chip.major >= 11:
        # The hardware drops a `v_nop` here. This filler touches no register.
        filler, counts = "v_cmp_eq_u32_e64 null, 0, 0", VALU & ~named("v_nop")
        yield Spacing(
            rules.CMPX_PERMLANE, VALU.writing(EXEC), sides.PERMLANE, 1, counts, filler, link="unrelated"
        )
    if chip.major == 11:
        yield from _rdna3(chip, wave_size)
    if chip.major == 11 or generation == (12, 0):
        yield from _lds_direct(chip)
    if generation == (12, 0):
        yield Exposure(VALU.reading(SGPRS | VCC), _FIRST_SGPR, by_pairs=True)
        yield from _scalar_writes(chip, rules.SGPR_PAIR)
    if generation == (12, 5):
        yield from _gfx1250(chip)


def _until(holder: Pattern, user: Pattern, rule: Rule, fix: Counter, ends: Pattern) -> Hold:
    """`user` must not follow `holder` unless one of `ends` lies between. `fix` is such an instruction."""
    return Hold(holder, Queue(fix), (User(user, rule),), released_by=ends)


def _apart(rule: Rule, first: Pattern, second: Pattern, distance: int, wait: str) -> Spacing:
    """A distance between two instructions that need share no register. A single `wait` mends it."""
    return Spacing(rule, first, second, distance, filler=wait, repeats=False, link="unrelated")


def _stale_vccz() -> Iterator[Erratum]:
    writes_all = has(WRITES, VCC, least=2)
    writes_half = has(WRITES, VCC) & ~writes_all
    fix = Counter("s_mov_b64", "vcc, vcc")
    yield _until(writes_half, named("s_cbranch_vcc"), rules.STALE_VCCZ, fix, writes_all)


def _scalar_stores() -> Iterator[Erratum]:
    stores = SMEM & sides.STORE
    yield _until(stores, _ENDS, rules.SCALAR_STORE, Counter("s_dcache_wb"), named("s_dcache_wb$"))


def _rdna1_reads(chip: Processor) -> Iterator[Erratum]:
    """One unit may overwrite a scalar register before another has read it."""
    ends = VALU | sides.WAITS_FOR_ALL | alu_waits_for("vm_vsrc")
    overwrites = (SALU | SMEM).writing(SCALAR, "sdst", "sdata")
    yield _until((VMEM | DS).reading(SCALAR), overwrites, rules.VMEM_SGPR, alu_counter(chip, "vm_vsrc"), ends)

    waits = (named("s_waitcnt$") & field(((8, 6),), 0)) | (named("s_waitcnt_lgkmcnt") & field(IMMEDIATE, 0))
    ends = waits | (SALU & ~encoded("SOPP") & ~named("s_(waitcnt|version)"))
    fix = Counter("s_mov_b32", "null, 0")
    yield _until(SMEM.reading(SCALAR), VALU.writing(SCALAR), rules.SMEM_SGPR, fix, ends)

    ends = (VALU & (encoded("VOPC") | has(WRITES, SCALAR, "sdst", "implicit"))) | alu_waits_for("sa_sdst")
    reads_exec = (has(READS, EXEC) | VMEM | named("s_sendmsg")) & ~VALU & ~sides.LOAD_TO_LDS
    yield _until(reads_exec, VALU & has(WRITES, EXEC), rules.EXEC_READ, alu_counter(chip, "sa_sdst"), ends)


def _rdna1_memory() -> Iterator[Erratum]:
    local = DS | sides.LOAD_TO_LDS
    vector = VMEM & ~local
    wait = "s_waitcnt_vscnt null, 0"
    ends = local | vector | (named("s_waitcnt_vscnt") & field(IMMEDIATE, 0))
    across = _apart(rules.LDS_BRANCH, local, vector, UNBOUNDED, wait)._replace(ended_by=ends)
    yield across._replace(via=(sides.BRANCH,))
    yield across._replace(first=vector, second=local, via=(sides.BRANCH,))

    has_offset = sides.BUFFER & ~field(((1, 2),), 0)
    yield Spacing(rules.NSA_BUFFER, sides.IMAGE & longer_than(12), has_offset, 1, link="unrelated")


def _float_atomics() -> Iterator[Erratum]:
    atomics, sets_mode = VMEM & named(r"\w+_atomic_f(min|max|cmpswap)"), named("s_denorm_mode")
    ends = VALU | (sides.IS_WAIT & ~ALU_WAIT)
    yield Spacing(rules.ATOMIC_DENORM, atomics, sets_mode, 3, link="unrelated", ended_by=ends)


def _drained(chip: Processor, rule: Rule, first: Pattern, second: Pattern, distance: int) -> Spacing:
    """A hazard that lasts for some vector instructions, or until all have finished."""
    wait = alu_counter(chip, "va_vdst").wait(0)
    return Spacing(rule, first, second, distance, VALU, wait, repeats=False, ended_by=_DRAINS_VALU)


def _rdna3(chip: Processor, wave_size: int) -> Iterator[Erratum]:
    results, sources = VALU.writing(VECTOR), VALU.needing(VECTOR)
    if chip.minor == 0:
        slow = _drained(chip, rules.TRANS_USE, TRANS.writing(VECTOR), sources, 6)
        yield slow._replace(outlasted_by=TRANS, outlasted_after=2)
    if wave_size == 64:
        forwarded = _drained(chip, rules.PARTIAL_FORWARD, results, sources, 3)
        yield forwarded._replace(via=(SALU.writing(EXEC), results), distance_after_via=5)
        masks = sides.TAKES_MASK | named("v_div_fmas")
        yield Exposure(masks.reading(SGPRS | VCC, "src2", "implicit"), _FIRST_SGPR, ends_with_write=True)
        yield from _scalar_writes(chip, rules.MASK_WRITE)
    frees_registers = named("s_sendmsg$") & field(IMMEDIATE, 3)
    yield Prelude(frees_registers, named("s_nop"), ("s_nop 0",))


def _scalar_writes(chip: Processor, rule: Rule) -> Iterator[Erratum]:
    """A write of an exposed register must be waited for before it is read."""
    writers = ("sa_sdst", SALU, SGPRS | VCC), ("va_sdst", VALU, SGPRS), ("va_vcc", VALU, VCC)
    for name, unit, registers in writers:
        counter = alu_counter(chip, name)
        yield Wait(ALU_WAIT, counter, ALU_FIELDS[name])
        users = [User(_SCALAR_ALU.reading(registers), rule)]
        if chip.major >= 12:
            if unit is VALU:  # a scalar read waits for the VALU by itself
                yield Wait(SALU.reading(registers), counter, if_exposed=True)
            yield Wait(SMEM | sides.BUFFER | sides.IMAGE, counter)
            users.append(User(_LEAVES, rules.SGPR_PAIR_CALL, if_leaving=True))
        replaces = _SCALAR_ALU.writing(VCC) if chip.major >= 12 else None
        yield Hold(
            unit.writing(registers), Queue(counter), tuple(users), released_by=replaces, if_exposed=True
        )


def _lds_direct(chip: Processor) -> Iterator[Erratum]:
    """These loads do not wait for earlier users of their destination, but have fields that do."""
    loaded, waits_for = LDS_DIRECT.writing(VECTOR), ((16, 4),)
    counter = alu_counter(chip, "va_vdst")
    yield Wait(LDS_DIRECT, counter, waits_for)
    yield Wait(ALU_WAIT, counter, ALU_FIELDS["va_vdst"])
    yield Wait(MEMORY, counter)
    yield Hold(VALU.using(VECTOR), Queue(counter, 15, VALU), (User(loaded.whole(), rules.LDS_DIRECT),))
    # Transcendentals finish out of turn, so only a wait for all will do.
    hurried = (LDS_DIRECT & ~field(waits_for, 0)).writing(VECTOR)
    yield _drained(chip, rules.LDS_DIRECT, TRANS.using(VECTOR), hurried, 15)
    yield _drained(chip, rules.LDS_DIRECT, VALU.using(VECTOR), hurried, 15)._replace(via=(TRANS,))

    ends = VALU | EXPORT | sides.WAITS_FOR_ALL | alu_waits_for("vm_vsrc")
    if chip.major >= 12:
        waits = field(((23, 1),), 0)
        ends |= LDS_DIRECT & waits
        loaded = (LDS_DIRECT & ~waits).writing(VECTOR)
    yield _until((VMEM | DS).using(VECTOR), loaded, rules.LDS_DIRECT, alu_counter(chip, "vm_vsrc"), ends)


def _gfx1250(chip: Processor) -> Iterator[Erratum]:
    quick = VALU & ~TRANS
    single = quick & ~encoded("VOPD", "VOPD3")
    registers = VECTOR | SCALAR
    yield Spacing(rules.TRANS_USE, TRANS.writing(registers), quick.needing(registers), 1, VALU, "v_nop")
    yield Spacing(rules.TRANS_USE, TRANS.reading(VECTOR), single.writing(VECTOR), 1, VALU, "v_nop")

    from_first_bit = field(((6, 5),), 0)
    yield Prelude(sides.SETREG & MODE & from_first_bit, named("v_nop"), ("v_nop", "v_nop"))
    reads_status = field(HWREG_NUMBER, 2) | field(HWREG_NUMBER, 4) | field(HWREG_NUMBER, 17, 18)
    yield Prelude(sides.GETREG & reads_status, ALU_WAIT & field(IMMEDIATE, 0), ("s_wait_alu 0",))
    arrives, waits = named("ds_atomic_async_barrier_arrive"), alu_waits_for("vm_vsrc")
    wait = alu_counter(chip, "vm_vsrc").wait(0)
    yield Prelude(arrives, waits, (wait,))
    yield _apart(rules.PRELUDE, arrives, ~waits, 1, wait)

    wait = "s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)"
    counts, ends = _SCALAR_ALU & has(WRITES, SCALAR), alu_waits_for("sa_sdst") & alu_waits_for("va_sdst")
    for register, half, number in (("s102", "lo", 20), ("s103", "hi", 21)):
        writes = has(WRITES, LAYOUT.mask([register]))
        reads = has(READS, LAYOUT.mask([f"flat_scratch_base_{half}"]))
        reads |= sides.GETREG & field(HWREG_NUMBER, number)
        yield _apart(rules.SCRATCH_BASE, writes, reads, 10, wait)._replace(counts=counts, ended_by=ends)
