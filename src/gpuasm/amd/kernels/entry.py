"""The state in which a wave starts: what its descriptor enables, and the registers that then hold each name.

A name means the same on every target. Where the hardware packs or omits a value, a prologue makes it.
The prologue writes each name as that name, which is what tells it from a line that overwrites one by mistake.
"""

from collections.abc import Collection

from gpuasm.amd.binary import descriptor
from gpuasm.amd.isa.processors import Target
from gpuasm.elf.records import align_up

_AXES = "xyz"
#: The names of user SGPRs, by the field that enables them.
_POINTERS = {
    "user_sgpr_private_segment_buffer": "scratch_buffer",
    "user_sgpr_dispatch_ptr": "dispatch_ptr",
    "user_sgpr_queue_ptr": "queue_ptr",
    "user_sgpr_kernarg_segment_ptr": "kernarg",
    "user_sgpr_dispatch_id": "dispatch_id",
}
_SIZES = tuple(f"{name}.{axis}" for name in ("grid_dim", "block_dim") for axis in _AXES)
NAMES = (
    *_POINTERS.values(),
    *(f"{name}.{axis}" for name in ("workgroup_id", "workitem_id") for axis in _AXES),
    *_SIZES,
)
#: Stands among the names that a kernel uses, if it may reach its local memory other than through a buffer.
FLAT_SCRATCH = "flat_scratch"
_ID_BITS = 10
_HIDDEN_ALIGNMENT = 8
#: Among the hidden arguments, the counts of blocks are three words, and the block's sizes three halves.
_GROUP_SIZES_AT = 12


class Entry:
    """The entry state of a kernel that uses these names, and has so many bytes of parameters."""

    def __init__(
        self, target: Target, used: Collection[str], parameters_size: int, *, has_scratch: bool
    ) -> None:
        self._target, self._chip, self._used = target, target.processor, used
        #: The fields of the descriptor that enable registers.
        self.fields: dict[str, int] = {}
        #: The first register of each name, and their count.
        self.registers: dict[str, tuple[str, int]] = {}
        self.prologue: list[str] = []
        #: How many SGPRs and VGPRs are set so far.
        self.sgprs, self.vgprs = 0, 1
        #: Where the runtime's hidden arguments start, if the kernel needs them.
        self.hidden_start: int | None = None
        if any(name in used for name in _SIZES):
            self.hidden_start = align_up(parameters_size, _HIDDEN_ALIGNMENT)
        self._is_architected = descriptor.has_architected_scratch(self._chip)
        self._has_ids_in_ttmp = self._chip.major >= 12
        self._axes = [axis for axis in _AXES if axis == "x" or f"workgroup_id.{axis}" in used]

        if self._chip.version >= (12, 5, 0):
            self.prologue.append("s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1")  # as clang does
        user = self._enable_user_sgprs(bool(parameters_size), has_scratch)
        self._enable_workgroup_ids()
        if has_scratch:
            self._enable_scratch(user)
        if self._has_ids_in_ttmp:
            self._unpack_workgroup_ids()
        self._enable_workitem_ids()
        if self.hidden_start is not None:
            self._load_sizes(user["user_sgpr_kernarg_segment_ptr"].start, self.hidden_start)

    def _new_sgpr(self) -> str:
        self.sgprs += 1
        return f"s{self.sgprs - 1}"

    def _enable_user_sgprs(self, has_parameters: bool, has_scratch: bool) -> dict[str, range]:
        wanted = {field for field, name in _POINTERS.items() if name in self._used}
        if has_parameters or self.hidden_start is not None:
            wanted.add("user_sgpr_kernarg_segment_ptr")
        wanted.discard("user_sgpr_private_segment_buffer")
        if not self._is_architected:
            wanted.add("user_sgpr_private_segment_buffer")
            if has_scratch and FLAT_SCRATCH in self._used:
                wanted.add("user_sgpr_flat_scratch_init")
        self.fields |= dict.fromkeys(wanted, 1)
        user = descriptor.enabled_user_sgprs(self.fields)
        for field, name in _POINTERS.items():
            if field in user:
                self.registers[name] = f"s{user[field].start}", len(user[field])
        least = descriptor.least_set_sgprs(self._chip, self._target.wave_size) - len(self._axes)
        self.sgprs = max(sum(map(len, user.values())), least)
        self.fields["user_sgpr_count"] = self.sgprs
        return user

    def _enable_workgroup_ids(self) -> None:
        for axis in self._axes:
            self.fields[f"system_sgpr_workgroup_id_{axis}"] = 1
            if not self._has_ids_in_ttmp:
                self.registers[f"workgroup_id.{axis}"] = self._new_sgpr(), 1

    def _enable_scratch(self, user: dict[str, range]) -> None:
        """On older chips, a wave adds its own offset to the two bases that its launch shares."""
        if self._is_architected:
            self.fields["enable_private_segment"] = 1
            return
        self.fields["system_sgpr_private_segment_wavefront_offset"] = 1
        offset = self._new_sgpr()
        self.prologue += [
            f"s_add_u32 scratch_buffer[0], scratch_buffer[0], {offset}",
            "s_addc_u32 scratch_buffer[1], scratch_buffer[1], 0",
        ]
        if FLAT_SCRATCH not in self._used:
            return
        self.fields["reserve_flat_scratch"] = 1
        low, high = (f"s{number}" for number in user["user_sgpr_flat_scratch_init"])
        if self._chip.major == 8:
            self.prologue += [
                f"s_add_i32 {low}, {low}, {offset}",
                f"s_mov_b32 flat_scratch_lo, {high}",
                f"s_lshr_b32 flat_scratch_hi, {low}, 8",
            ]
        elif self._chip.major == 9:
            self.prologue += [
                f"s_add_u32 flat_scratch_lo, {low}, {offset}",
                f"s_addc_u32 flat_scratch_hi, {high}, 0",
            ]
        else:
            self.prologue += [
                f"s_add_u32 {low}, {low}, {offset}",
                f"s_addc_u32 {high}, {high}, 0",
                f"s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), {low}",
                f"s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), {high}",
            ]

    def _unpack_workgroup_ids(self) -> None:
        """`ttmp9` holds x, and `ttmp7` holds y and z. A kernel cannot write those, so it gets copies."""
        copies = {
            "x": "s_mov_b32 {}, ttmp9",
            "y": "s_and_b32 {}, ttmp7, 0xffff",
            "z": "s_lshr_b32 {}, ttmp7, 16",
        }
        has_clusters = self._chip.version >= (12, 5, 0)
        scratch = (self._new_sgpr(), self._new_sgpr()) if has_clusters else ()
        for index, axis in enumerate(_AXES):
            name = f"workgroup_id.{axis}"
            if name not in self._used:
                continue
            self.registers[name] = self._new_sgpr(), 1
            self.prologue.append(copies[axis].format(name))
            if has_clusters:
                self._add_place_in_cluster(name, index, *scratch)

    def _add_place_in_cluster(self, register: str, axis: int, total: str, other: str) -> None:
        """In a launch with clusters, the id so far is the cluster's.

        `ttmp6` has four bits for each axis of the place in the cluster, and then for the maximum of each.
        """
        self.prologue += [
            f"s_bfe_u32 {total}, ttmp6, {_bit_field(12 + 4 * axis, 4)}",
            f"s_add_co_i32 {total}, {total}, 1",
            f"s_mul_i32 {total}, {register}, {total}",
            f"s_bfe_u32 {other}, ttmp6, {_bit_field(4 * axis, 4)}",
            f"s_add_co_i32 {total}, {total}, {other}",
            f"s_getreg_b32 {other}, hwreg(HW_REG_IB_STS2, 6, 4)",
            f"s_cmp_eq_u32 {other}, 0",
            f"s_cselect_b32 {register}, {register}, {total}",
        ]

    def _enable_workitem_ids(self) -> None:
        """They are in v0 to v2. Newer chips pack those that are enabled into v0, so they must be parted."""
        axes = [index for index, axis in enumerate(_AXES) if f"workitem_id.{axis}" in self._used]
        last = self.fields["system_vgpr_workitem_id"] = max(axes, default=0)
        self.vgprs = last + 1
        for index in axes:
            self.registers[f"workitem_id.{_AXES[index]}"] = f"v{index}", 1
        if last and descriptor.has_packed_ids(self._chip):
            for index in reversed(axes):
                name = f"workitem_id.{_AXES[index]}"
                self.prologue.append(f"v_bfe_u32 {name}, v0, {index * _ID_BITS}, {_ID_BITS}")

    def _load_sizes(self, pointer: int, hidden_start: int) -> None:
        """Loads the sizes of the grid and the block. The SGPRs at `pointer` lead to the arguments."""
        narrowing = []
        for number, name in enumerate(_SIZES):
            if name not in self._used:
                continue
            axis = number % len(_AXES)
            self.registers[name] = self._new_sgpr(), 1
            is_half = name.startswith("block_dim")
            word, byte = divmod(_GROUP_SIZES_AT + 2 * axis if is_half else 4 * axis, 4)
            offset = hidden_start + 4 * word
            self.prologue.append(f"s_load_dword {name}, s[{pointer}:{pointer + 1}], {offset:#x}")
            if is_half:
                narrowing.append(f"s_bfe_u32 {name}, {name}, {_bit_field(8 * byte, 16)}")
        self.prologue += narrowing


def _bit_field(offset: int, width: int) -> str:
    """The last operand of `s_bfe_u32`."""
    return hex(width << 16 | offset)
