"""The counters of memory operations: what raises each, what waits for it, and what must wait."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gpuasm.amd.hazards import rules, sides
from gpuasm.amd.hazards.sides import DS, EXPORT, FLAT, LDS_DIRECT, RETURNS_DATA, SMEM, VALU, VMEM
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import EXEC, REGISTERS, SCALAR, SCC, VECTOR
from gpuasm.amd.isa.vocabulary import encoded, named
from gpuasm.program.patterns import ALWAYS, NEVER, Counter, Field, Hold, Queue, User, Wait, When, form

_RETURNS = User(sides.RETURN, rules.RETURN, if_leaving=True)
_BARRIER = named("s_barrier(_signal|$)")
_SAMPLE, _RAY = named("image_(sample|gather|get_lod|msaa)"), named("image_bvh")
#: The fields of a wait that hold its first count and its second.
_LOW, _HIGH = ((0, 6),), ((8, 6),)
#: The counters from gfx12, with their largest values.
_SPLIT = {"loadcnt": 63, "samplecnt": 63, "bvhcnt": 7, "dscnt": 63, "kmcnt": 31, "expcnt": 7, "xcnt": 63}
#: The same for gfx1250's copies between LDS and other memory.
_COPIES = {"asynccnt": 63, "tensorcnt": 63}
_STORE_DEPTH = 63


class _Counters(NamedTuple):
    """The counter of each kind of load. Before gfx12 the first three are one, and so are the other two."""

    load: str
    sample: str
    ray: str
    shared: str
    scalar: str


def _names(chip: Processor) -> _Counters:
    if chip.major >= 12:
        return _Counters("loadcnt", "samplecnt", "bvhcnt", "dscnt", "kmcnt")
    return _Counters("vmcnt", "vmcnt", "vmcnt", "lgkmcnt", "lgkmcnt")


def counter(chip: Processor, name: str) -> Counter:
    if chip.major >= 12:
        return Counter(f"s_wait_{name}", "{:#x}")
    return Counter("s_waitcnt", f"{name}({{}})", joins=True)


def _fields(chip: Processor) -> dict[str, Field]:
    """The field of `s_waitcnt` for each counter."""
    if chip.major == 11:
        return {"vmcnt": ((10, 6),), "expcnt": ((0, 3),), "lgkmcnt": ((4, 6),)}
    return {
        "vmcnt": ((0, 4),) if chip.major == 8 else ((0, 4), (14, 2)),
        "expcnt": ((4, 3),),
        "lgkmcnt": ((8, 6 if chip.major == 10 else 4),),
    }


def depth(chip: Processor, name: str) -> int:
    """A counter's largest value. A wait for that holds nothing up."""
    if chip.major >= 12:
        return (_SPLIT | _COPIES)[name]
    return (1 << sum(width for _, width in _fields(chip)[name])) - 1


def _queue(chip: Processor, name: str, members: When) -> Queue:
    return Queue(counter(chip, name), depth(chip, name), members)


@cache
def _raises(name: str) -> When:
    always = form(lambda operation: name in operation.counters)
    return always | (form(lambda operation: name in operation.returning_counters) & RETURNS_DATA)


def waits(chip: Processor) -> Iterator[Wait]:
    if chip.major >= 11:
        yield Wait(encoded("VINTERP"), counter(chip, "expcnt"), ((8, 3),))
    if chip.major < 12:
        joint = named("s_waitcnt$")
        for name, slices in _fields(chip).items():
            yield Wait(joint, counter(chip, name), slices)
            if chip.major >= 10:
                yield Wait(named(f"s_waitcnt_{name}"), counter(chip, name), _LOW)
        everything, names = named("s_wait_idle"), list(_fields(chip))
    else:
        for name in _SPLIT:
            yield Wait(named(f"s_wait_{name}$"), counter(chip, name), _LOW)
        yield Wait(named("s_wait_loadcnt_dscnt"), counter(chip, "loadcnt"), _HIGH)
        yield Wait(named(r"s_wait_\w+_dscnt"), counter(chip, "dscnt"), _LOW)
        everything, names = named("s_wait_idle|s_waitcnt$"), list(_SPLIT)
    for name in names:
        yield Wait(everything, counter(chip, name))
    if chip.version >= (12, 5, 0):
        yield from _replay_waits(chip)
        for name in _COPIES:
            yield Wait(named(f"s_wait_{name}$"), counter(chip, name), _LOW)
            yield Wait(named("s_wait_idle"), counter(chip, name))


def holds(chip: Processor) -> Iterator[Hold]:
    yield from _vector_holds(chip)
    yield from copy_holds(chip)
    yield from _shared_holds(chip)
    yield from _scalar_holds(chip)
    yield from _replay_holds(chip) if chip.version >= (12, 5, 0) else _export_holds(chip)


def _result_users(chip: Processor, peers: When, doubtful: When, *, in_order: bool = True) -> tuple[User, ...]:
    """`peers` share the queue. If they write in order they may share a destination, unless `doubtful`."""
    users = [
        User(ALWAYS.reading(REGISTERS), rules.LOAD_READ),
        User((~peers if in_order else ALWAYS).writing(REGISTERS), rules.LOAD_OVERWRITTEN),
        User(doubtful.writing(VECTOR), rules.LOAD_ORDER),
        _RETURNS,
    ]
    if chip.major >= 11:
        users.append(User((~peers).writing(VECTOR).whole(), rules.HALF))
        users.append(User(VALU.reading(VECTOR).whole(), rules.HALF))
    return tuple(users)


def _counted_loads(chip: Processor) -> When:
    """From gfx10, a cache control is not known to be counted among the loads, apart from `global_inv`."""
    counted = VMEM if chip.major < 10 else VMEM & ~named("buffer_(gl|wb|inv)")
    return counted & _raises(_names(chip).load)


def _loads(chip: Processor) -> Queue:
    return _queue(chip, _names(chip).load, _counted_loads(chip))


def copy_holds(chip: Processor) -> Iterator[Hold]:
    """A hold for each counter of loads into LDS. Its users are the accesses to LDS, and the barriers."""
    accesses = ((DS & ~sides.gds(chip)) | FLAT) & (sides.LOAD | sides.STORE | sides.ATOMIC)
    users = User(accesses, rules.LDS_COPY), User(_BARRIER, rules.LDS_COPY_AT_BARRIER)
    if chip.version < (12, 5, 0):
        yield Hold(sides.LOAD_TO_LDS & _raises(_names(chip).load), _loads(chip), users)
        return
    for name in _COPIES:
        yield Hold(sides.FILLS_LDS & _raises(name), _queue(chip, name, _raises(name)), users)


def _stores(chip: Processor) -> Queue:
    """From gfx10, stores have a counter of their own."""
    if chip.major < 10:
        return _loads(chip)
    if chip.major < 12:
        return Queue(Counter("s_waitcnt_vscnt", "null, {:#x}"), _STORE_DEPTH, _raises("vscnt"))
    return Queue(counter(chip, "storecnt"), _STORE_DEPTH, _raises("storecnt"))


def store_waits(chip: Processor) -> Iterator[Wait]:
    """The waits for stores. No register needs one, so they are not among `waits`."""
    if chip.major < 10:
        return
    stores = _stores(chip).counter
    yield Wait(named("s_waitcnt_vscnt|s_wait_storecnt$"), stores, _LOW)
    yield Wait(named("s_wait_storecnt_dscnt"), stores, _HIGH)
    yield Wait(named("s_wait_idle|s_waitcnt$" if chip.major >= 12 else "s_wait_idle"), stores)


def order_holds(chip: Processor) -> Iterator[Hold]:
    """The accesses that a wave finishes for the sake of other waves, where its original has done so.

    The last is that of the stores to other memory than LDS.
    """

    def hold(holder: When, queue: Queue, *, sure: When = NEVER, doubtful: When = NEVER) -> Hold:
        return Hold(holder, queue, (User(doubtful, rules.DOUBTFUL_ORDER), User(sure, rules.ORDER)))

    writes = (sides.STORE | sides.ATOMIC) & ~named("scratch_")
    invalidates = named("buffer_(wbinvl1|(gl[01]_)?inv)|global_(wb)?inv")
    write_backs = named("buffer_wbl2|global_wb")

    lds = DS & _raises(_names(chip).shared) & ~sides.gds(chip)
    local = _queue(chip, _names(chip).shared, lds)
    yield hold(lds & writes, local, sure=_BARRIER, doubtful=sides.RETURN)
    yield hold(lds & sides.LOAD, local, doubtful=_BARRIER)

    # An acquire is a load, a wait and an invalidation. After a barrier, it is the barrier that acquires.
    loads = hold(_counted_loads(chip) & RETURNS_DATA, _loads(chip), sure=invalidates)
    yield loads._replace(released_by=_BARRIER)

    accesses = VMEM & (writes | sides.LOAD) & ~named("scratch_")
    stores = _stores(chip)
    assert isinstance(stores.members, When)
    yield hold(stores.members & write_backs, stores, sure=VMEM & writes)
    if chip.major < 10:
        # A wait for a load finishes the stores before it too, so the original may have meant only the load.
        yield hold(VMEM & writes, stores, sure=invalidates, doubtful=accesses | sides.RETURN)
    else:
        sure = _BARRIER | invalidates | (VMEM & sides.ATOMIC)
        yield hold(stores.members & writes, stores, sure=sure, doubtful=accesses | (DS & writes))


def _vector_holds(chip: Processor) -> Iterator[Hold]:
    names = _names(chip)
    loads = _loads(chip)
    if chip.major >= 12:
        has_images = chip.version < (12, 5, 0)
        kinds = (names.load, names.sample, names.ray) if has_images else (names.load,)
        for name in kinds:
            queue = loads if name == names.load else _queue(chip, name, _raises(name))
            yield Hold(_raises(name).writing(VECTOR), queue, _result_users(chip, VMEM, NEVER, in_order=False))
    else:
        yield Hold(FLAT.writing(VECTOR), loads, _result_users(chip, VMEM, NEVER))
        plain = VMEM & ~FLAT & ~_SAMPLE & ~_RAY
        for kind in (plain, _SAMPLE, _RAY):
            # gfx115x may serve a sample as it does a load.
            is_alike = kind if chip.version[:2] != (11, 5) or kind is not _SAMPLE else NEVER
            yield Hold(kind.writing(VECTOR), loads, _result_users(chip, VMEM, VMEM & ~is_alike))

    invalidates = named("buffer_(wbinvl1|gl[01]_inv)")
    drains = invalidates | _BARRIER if _barrier_drains(chip) else invalidates
    yield Hold(_counted_loads(chip) & ~invalidates, loads, (User(drains, rules.DRAIN),))

    if chip.major < 10:
        # A flat access that goes to LDS lowers `vmcnt` ahead of the accesses before it.
        others = VMEM & ~FLAT
        queue = loads._replace(members=others)
        yield Hold(others.writing(VECTOR), queue, _flat_users(chip, ~VMEM), only_with=FLAT)
        yield Hold(FLAT.writing(VECTOR), Queue(loads.counter), _flat_users(chip, ~VMEM))


def _barrier_drains(chip: Processor) -> bool:
    """Before gfx90a, a wave that waits at a barrier cannot take a memory exception."""
    return chip.major < 10 and chip.name != "gfx90a" and chip.version < (9, 4, 0)


def _flat_users(chip: Processor, writers: When) -> tuple[User, ...]:
    """On gfx8, flat instructions are also the only way to global memory."""
    rule = rules.FLAT._replace(is_on_purpose=chip.major == 8)
    return User(ALWAYS.reading(VECTOR), rule), User(writers.writing(VECTOR), rule)


def _shared_holds(chip: Processor) -> Iterator[Hold]:
    name = _names(chip).shared
    gds = sides.gds(chip)
    lds = DS & _raises(name) & ~gds
    local = _queue(chip, name, lds | (FLAT & _raises(name)) if chip.major >= 10 else lds)
    yield Hold(lds.writing(VECTOR), local, _result_users(chip, lds, lds))
    flat = local if chip.major >= 10 else Queue(local.counter)
    yield Hold(FLAT.writing(VECTOR), flat, _flat_users(chip, ALWAYS))
    writes = lds & (sides.STORE | sides.ATOMIC) & ~RETURNS_DATA
    yield Hold(writes, local, (User(_BARRIER, rules.BARRIER),))
    if _barrier_drains(chip):
        yield Hold(_raises(name), Queue(local.counter), (User(_BARRIER, rules.DRAIN),))
    if chip.major < 12:
        shared = _queue(chip, name, gds)
        yield Hold(gds.writing(VECTOR), shared, _result_users(chip, gds, gds))
        yield Hold(gds, shared, (User(named(r"ds_(gws|ordered|\w+_gs_reg)"), rules.GDS_ORDER),))
        overwriters = User(ALWAYS.writing(VECTOR | EXEC), rules.GDS)
        yield Hold(gds.reading(VECTOR | EXEC), _queue(chip, "expcnt", gds), (overwriters,))


def _scalar_holds(chip: Processor) -> Iterator[Hold]:
    name = _names(chip).scalar
    unordered = Queue(counter(chip, name))
    yield Hold((_raises(name) & ~VMEM).writing(SCALAR), unordered, _result_users(chip, NEVER, NEVER))
    if chip.major >= 12:
        sets_scc = named("s_barrier_signal_isfirst").writing(SCC)
        users = (User(ALWAYS.using(SCC), rules.BARRIER_SCC),)
        yield Hold(sets_scc, unordered, users, released_by=named("s_barrier_wait"))


def _export_holds(chip: Processor) -> Iterator[Hold]:
    """An export reads its sources, and `exec`, only when it is granted."""
    users = (User(ALWAYS.writing(VECTOR | EXEC), rules.EXPORT),)
    yield Hold(EXPORT.reading(VECTOR | EXEC), _queue(chip, "expcnt", EXPORT), users)
    if _barrier_drains(chip):
        yield Hold(EXPORT, _queue(chip, "expcnt", EXPORT), (User(_BARRIER, rules.DRAIN),))
    if chip.major >= 11:
        parameters = _queue(chip, "expcnt", LDS_DIRECT)
        yield Hold(LDS_DIRECT.writing(VECTOR), parameters, _result_users(chip, LDS_DIRECT, LDS_DIRECT))


# gfx1250 may replay an access until its address is translated, so the access keeps its sources until then.
# Vector accesses are translated in order. A switch between scalar and vector accesses waits for all before.

_TRANSLATED = VMEM & ~named("global_(inv|wb)")


def _replay_queues(chip: Processor) -> tuple[Queue, Queue, Queue]:
    """For the sources of loads, of stores and of scalar accesses."""
    loads = _queue(chip, "xcnt", _TRANSLATED)
    return loads, loads._replace(name="stores"), Queue(loads.counter)


def _replay_waits(chip: Processor) -> Iterator[Wait]:
    loads, stores, scalar = _replay_queues(chip)
    yield Wait(SMEM, loads)
    yield Wait(SMEM, stores)
    yield Wait(_TRANSLATED, scalar)
    # What has finished is translated too.
    yield Wait(named("s_wait_kmcnt"), scalar, _LOW)
    for name, queue in (("loadcnt", loads), ("storecnt", stores)):
        yield Wait(named(f"s_wait_{name}$"), queue, _LOW)
        yield Wait(named(f"s_wait_{name}_dscnt"), queue, _HIGH)


def _replay_holds(chip: Processor) -> Iterator[Hold]:
    users = User(VMEM.writing(REGISTERS).whole(), None), User(ALWAYS.writing(REGISTERS), rules.REPLAY)
    holders = _TRANSLATED & RETURNS_DATA, _TRANSLATED & ~RETURNS_DATA, SMEM
    for holder, queue in zip(holders, _replay_queues(chip), strict=True):
        yield Hold(holder.reading(REGISTERS), queue, users)
