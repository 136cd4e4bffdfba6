"""Works out what an edit changes in the descriptors and the metadata, from the code object that it gave.

Only edited functions are decoded. A source of format 1 has no original, so all of its functions count as
edited, and only its register counts are derived.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from gpuasm.amd.binary import calls, descriptor, metadata
from gpuasm.amd.binary.code import AmdCode, Counts
from gpuasm.amd.binary.codeobject import Descriptor, Location
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.exact import registers
from gpuasm.amd.exact.registers import Use
from gpuasm.amd.isa import facts
from gpuasm.host.parallel import in_order

#: `inst_pref_size` counts lines of the instruction cache.
_PREFETCH_UNIT = 128


class Record(NamedTuple):
    """What a `.registers` line says."""

    counts: Counts = Counts()
    vcc: bool = False


class Change:
    """New values for a kernel's descriptor and for its entry in the metadata, and what to tell the user."""

    def __init__(self, kernel: Descriptor) -> None:
        self.kernel = kernel
        self.fields: dict[str, int] = {}
        self.entry: dict[str, int] = {}
        self.notes: list[str] = []
        self.error = ""


def derive(
    module: LiftedCodeObject, original: LiftedCodeObject | None, records: Mapping[Location, Record]
) -> Iterator[Change]:
    """`records` are keyed by the location of their function."""
    edit = _Edit(module, original, records)
    for kernel in module.descriptors:
        change = Change(kernel)
        routine = module.code.get(kernel.entry) if kernel.entry else None
        if routine and kernel in routine.descriptors:
            try:
                edit.raise_counts(change, routine)
            except descriptor.DirectiveError as error:
                change.error = f"the edit needs too many registers: {error}"
        if kernel.name in edit.old_kernels:
            edit.copy_sizes(change)
            edit.lower_prefetch(change, routine)
        if change.notes or change.error:
            yield change


class _Edit:
    def __init__(
        self, module: LiftedCodeObject, original: LiftedCodeObject | None, records: Mapping[Location, Record]
    ) -> None:
        self._module, self._original, self._records = module, original, records
        self.old_kernels = {each.name: each for each in original.descriptors} if original else {}
        olds = original.routines if original else []
        namesakes = {routine.name: routine.data for routine in olds}
        edited = [routine for routine in module.routines if routine.data != namesakes.get(routine.name)]
        sizes = {len(routine.data) for routine in edited}
        unedited = {routine.data for routine in olds if len(routine.data) in sizes}
        edited = [routine for routine in edited if routine.data not in unedited]
        if original:  # most of those only hold other distances
            known = {routine.fingerprint for routine in olds}
            edited = [routine for routine in edited if routine.fingerprint not in known]
        self._edited = dict(
            zip(edited, in_order(self._use, edited, lambda each: len(each.data)), strict=True)
        )
        self._callees_grew = any(any(use.grown) for each, use in self._edited.items() if not each.is_kernel)

    def _record(self, routine: AmdRoutine) -> Record:
        """A function with no line is new, and all of its registers count."""
        return self._records.get(routine.function.location, Record()) if routine.function else Record()

    def _use(self, routine: AmdRoutine) -> Use:
        return registers.measure(routine.counts, self._record(routine).counts)

    @cached_property
    def _callee_use(self) -> Use:
        """That of all the functions that are no kernels. A call through a pointer may reach any of them."""
        callees = [each for each in self._module.routines if not each.is_kernel]
        return reduce(or_, map(self._use, callees), Use())

    def raise_counts(self, change: Change, routine: AmdRoutine) -> None:
        needs_of_callees_rose = self._callees_grew or self._callee_took_vcc
        if routine not in self._edited and not (needs_of_callees_rose and calls.may_leave(routine)):
            return
        fields, entry = change.kernel.fields, self._module.metadata_of(change.kernel)
        use = self._own_use(routine, change.kernel)
        takes_vcc = routine in self._edited and self._takes_vcc(routine)
        if calls.may_leave(routine):
            use |= self._callee_use
            takes_vcc |= self._callee_took_vcc
        # A callee in another object may use the AGPRs that the kernel declares.
        if use.now.agprs or (not self._module.is_linked and routine.find(*facts.CALLS)):
            reserved = Counts(agprs=metadata.number(entry, ".agpr_count") or 0)
            use |= Use(now=reserved, before=reserved if use.before.agprs else Counts())
        if takes_vcc and fields["sgpr_count"] < use.now.sgprs + descriptor.VCC_SIZE:
            use |= Use(grown=Counts(sgprs=use.now.sgprs))
        self._declare_use(change, use)

    def _declare_use(self, change: Change, use: Use) -> None:
        """Raises each count of the descriptor and of the metadata that is too low for it."""
        fields, entry = change.kernel.fields, self._module.metadata_of(change.kernel)
        raised = []
        for name, count in registers.needed(fields, use, self._module.target).items():
            lower = []
            # From gfx10 a wave has all the SGPRs, whatever its descriptor says.
            if count > fields.get(name, count) and (name != "sgpr_count" or self._module.chip.major < 10):
                lower.append(fields[name])
                change.fields[name] = count
            declared = metadata.number(entry, f".{name}")
            if declared is not None and count > declared:
                lower.append(declared)
                change.entry[f".{name}"] = count
            if lower:
                raised.append(f"{name} from {min(lower)} to {count}")
        descriptor.pack({**fields, **change.fields}, self._module.chip)
        if raised:
            change.notes.append(f"the edit uses more registers, which raises {', '.join(raised)}")

    def _own_use(self, routine: AmdRoutine, kernel: Descriptor) -> Use:
        """Data in a function may decode to registers that the kernel never had. Then its new lines tell."""
        use, old = self._use(routine), self._old_routine(kernel)
        limits = descriptor.register_limits(kernel.fields, self._module.chip)
        if (
            old
            and routine in self._edited
            and (use.before.vgprs > limits["v"] or use.before.agprs > limits["a"])
        ):
            old_words = set(map(old.bytes_of, range(old.count)))
            new_words = [
                word for word in map(routine.bytes_of, range(routine.count)) if word not in old_words
            ]
            vgprs, agprs, _ = AmdCode(routine.codec, b"".join(new_words)).counts
            use |= Use(grown=Counts(vgprs, agprs))
        return use

    def _takes_vcc(self, routine: AmdRoutine) -> bool:
        return not self._record(routine).vcc and registers.may_lack_room_for_vcc(routine)

    @cached_property
    def _callee_took_vcc(self) -> bool:
        return any(self._takes_vcc(routine) for routine in self._edited if not routine.is_kernel)

    def _old_routine(self, kernel: Descriptor) -> AmdRoutine | None:
        old = self.old_kernels.get(kernel.name)
        return self._original.code.get(old.entry) if self._original and old and old.entry else None

    def copy_sizes(self, change: Change) -> None:
        """Where only one copy of a size was edited, that is the one that is meant."""
        assert self._original
        kernel, old = change.kernel, self.old_kernels[change.kernel.name]
        entry, old_entry = self._module.metadata_of(kernel), self._original.metadata_of(old)
        if kernel.fields == old.fields and (entry is old_entry or entry == old_entry):
            return
        for name, key in descriptor.COPIED_FIELDS.items():
            size, copy = kernel.fields.get(name, 0), metadata.number(entry, key)
            is_edited, is_copy_edited = size != old.fields.get(name, 0), copy != old_entry.get(key)
            if copy is None or size == copy or is_edited == is_copy_edited:
                continue
            if is_edited:
                change.entry[key] = size
                change.notes.append(f"the metadata's {key} follows the descriptor, from {copy} to {size}")
            elif 0 <= copy < 1 << descriptor.layout(self._module.chip)[name].width:
                change.fields[name] = copy
                change.notes.append(f"the descriptor's {name} follows the metadata, from {size} to {copy}")
        self._enable_scratch(change, old)

    def _enable_scratch(self, change: Change, old: Descriptor) -> None:
        """On older processors, the same takes SGPRs that the code must set up itself."""
        fields = {**change.kernel.fields, **change.fields}
        size = "private_segment_fixed_size"
        is_first = fields.get(size) and not old.fields.get(size) and not fields.get("enable_private_segment")
        if is_first and descriptor.has_architected_scratch(self._module.chip):
            change.fields["enable_private_segment"] = 1
            change.notes.append("the kernel now has scratch memory, which sets enable_private_segment")

    def lower_prefetch(self, change: Change, routine: AmdRoutine | None) -> None:
        """A wave fetches this much of its code at once, which must not reach past the code's end."""
        lines = change.kernel.fields.get("inst_pref_size", 0)
        old = self._old_routine(change.kernel) if lines else None
        if not routine or not old or len(routine.data) >= len(old.data):
            return
        most = -(-len(routine.data) // _PREFETCH_UNIT)
        if lines > most:
            change.fields["inst_pref_size"] = most
            change.notes.append(f"the code is shorter, which lowers inst_pref_size from {lines} to {most}")
