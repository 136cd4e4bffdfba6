"""The records of `.nv.info` and `.nv.compat`: their names, and which of their words are code offsets."""

from collections.abc import Iterable, Sequence
from struct import Struct, pack
from typing import NamedTuple

from gpuasm.isa import _scans

#: A record's format: no value, one byte, two bytes, or a payload whose size the two bytes give.
FLAG, BYTE, HALF, SIZED = 1, 2, 3, 4
RECORD = Struct("<BBH")
#: The payload of a record about one function, such as its count of registers.
SYMBOL_VALUE = Struct("<II")
_PARAMETER = Struct("<III")
MAX_PAYLOAD = 0xFFFF

ACCELERATOR_TARGET, CAN_FASTPATH_FINALIZE = 9, 11  # in .nv.compat
UNBOUNDED = 0xFFFFFFFF  # the stack of a recursive kernel
#: While a cubin is built, this stands in a list for the offset of a line that has been deleted.
DELETED = 0xFFFFFFFF

#: By code, as releases of cuobjdump print them; `-` where none is known.
_INFO_NAMES = """
    ERROR PAD IMAGE_SLOT JUMPTABLE_RELOCS CTAIDZ_USED MAX_THREADS IMAGE_OFFSET IMAGE_SIZE TEXTURE_NORMALIZED
    SAMPLER_INIT PARAM_CBANK SMEM_PARAM_OFFSETS CBANK_PARAM_OFFSETS SYNC_STACK TEXID_SAMPID_MAP EXTERNS
    REQNTID FRAME_SIZE MIN_STACK_SIZE SAMPLER_FORCE_UNNORMALIZED BINDLESS_IMAGE_OFFSETS BINDLESS_TEXTURE_BANK
    BINDLESS_SURFACE_BANK KPARAM_INFO SMEM_PARAM_SIZE CBANK_PARAM_SIZE QUERY_NUMATTRIB MAXREG_COUNT
    EXIT_INSTR_OFFSETS S2RCTAID_INSTR_OFFSETS CRS_STACK_SIZE NEED_CNP_WRAPPER NEED_CNP_PATCH EXPLICIT_CACHING
    ISTYPEP_USED MAX_STACK_SIZE SUQ_USED LD_CACHEMOD_INSTR_OFFSETS LOAD_CACHE_REQUEST ATOM_SYS_INSTR_OFFSETS
    COOP_GROUP_INSTR_OFFSETS COOP_GROUP_MASK_REGIDS SW1850030_WAR WMMA_USED HAS_PRE_V10_OBJECT
    ATOMF16_EMUL_INSTR_OFFSETS ATOM16_EMUL_INSTR_REG_MAP REGCOUNT SW2393858_WAR INT_WARP_WIDE_INSTR_OFFSETS
    SHARED_SCRATCH STATISTICS INDIRECT_BRANCH_TARGETS SW2861232_WAR SW_WAR CUDA_API_VERSION NUM_MBARRIERS
    MBARRIER_INSTR_OFFSETS COROUTINE_RESUME_ID_OFFSETS SAM_REGION_STACK_SIZE PER_REG_TARGET_PERF_STATS
    CTA_PER_CLUSTER EXPLICIT_CLUSTER MAX_CLUSTER_RANK INSTR_REG_MAP RESERVED_SMEM_USED RESERVED_SMEM_0_SIZE
    UCODE_SECTION_DATA UNUSED_LOAD_BYTE_OFFSET KPARAM_INFO_V2 SYSCALL_OFFSETS SW_WAR_MEMBAR_SYS_INSTR_OFFSETS
    GRAPHICS_GLOBAL_CBANK SHADER_TYPE VRC_CTA_INIT_COUNT TOOLS_PATCH_FUNC NUM_BARRIERS TEXMODE_INDEPENDENT
    PERF_STATISTICS AT_ENTRY_FRAGMENTS SPARSE_MMA_MASK TCGEN05_1CTA_USED TCGEN05_2CTA_USED GEN_ERRBAR_AT_EXIT
    REG_RECONFIG ANNOTATIONS - STACK_CANARY_TRAP_OFFSETS STUB_FUNCTION_KIND LOCAL_CTA_ASYNC_STORE_OFFSETS
    MERCURY_FINALIZER_OPTIONS BLOCKS_ARE_CLUSTERS SANITIZE SYSCALLS_FALLBACK CUDA_REQ MERCURY_ISA_VERSION -
    RTCORE_ENTRY CLUSTER_LAUNCH_CONTROL_USED - MIN_PER_CTA_MEMORY_SIZE IGNOREOOB_CP_ASYNC_BULK_INSTR_OFFSETS
    LANGUAGE - GRID_ATTRIBUTES STACK_OFFSET RT_LIVESTATE_SASS_MAP NVSAL_SW_WAR INSTR_OFFSETS PREEXIT_USED
"""
INFO_NAMES = {code: f"EIATTR_{name}" for code, name in enumerate(_INFO_NAMES.split()) if name != "-"}
COMPAT_NAMES = {
    2: "EICOMPAT_ATTR_ISA_CLASS",
    3: "EICOMPAT_ATTR_INST_TENSORMAP_V1",
    5: "EICOMPAT_ATTR_INST_TCGEN05_MMA",
    6: "EICOMPAT_ATTR_ENABLE_OPPORTUNISTIC_FINALIZATION",
    7: "EICOMPAT_ATTR_MERCURY_ISA_MAJOR_MINOR_VERSION",
    ACCELERATOR_TARGET: "EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET",
    11: "EICOMPAT_ATTR_CAN_FASTPATH_FINALIZE",
}
_INFO_CODES = {name.removeprefix("EIATTR_"): code for code, name in INFO_NAMES.items()}


def codes(names: str) -> list[int]:
    """For names without `EIATTR_`, parted by white space."""
    return [_INFO_CODES[name] for name in names.split()]


REGCOUNT, MAXREG_COUNT, REG_RECONFIG = codes("REGCOUNT MAXREG_COUNT REG_RECONFIG")
FRAME_SIZE, MIN_STACK_SIZE = codes("FRAME_SIZE MIN_STACK_SIZE")
KPARAM_INFO, KPARAM_INFO_V2 = codes("KPARAM_INFO KPARAM_INFO_V2")
PARAM_CBANK, CBANK_PARAM_SIZE = codes("PARAM_CBANK CBANK_PARAM_SIZE")
MAX_THREADS, REQNTID, EXTERNS = codes("MAX_THREADS REQNTID EXTERNS")
CTA_PER_CLUSTER, RESERVED_SMEM_USED = codes("CTA_PER_CLUSTER RESERVED_SMEM_USED")
NUM_BARRIERS, NUM_MBARRIERS, CTAIDZ_USED = codes("NUM_BARRIERS NUM_MBARRIERS CTAIDZ_USED")
EXIT_INSTR_OFFSETS, INDIRECT_BRANCH_TARGETS = codes("EXIT_INSTR_OFFSETS INDIRECT_BRANCH_TARGETS")
(ANNOTATIONS,) = codes("ANNOTATIONS")

#: The first word of these is a symbol. In `EXTERNS` every word is.
STARTS_WITH_SYMBOL = frozenset(
    codes(
        """IMAGE_SLOT IMAGE_OFFSET IMAGE_SIZE TEXTURE_NORMALIZED SAMPLER_INIT PARAM_CBANK FRAME_SIZE
        MIN_STACK_SIZE MAX_STACK_SIZE SAMPLER_FORCE_UNNORMALIZED REGCOUNT SAM_REGION_STACK_SIZE"""
    )
)
#: Lists of entries of so many words, of which the first is the offset of an instruction.
ENTRY_WORDS = {
    **dict.fromkeys(
        codes(
            """EXIT_INSTR_OFFSETS S2RCTAID_INSTR_OFFSETS LD_CACHEMOD_INSTR_OFFSETS ATOM_SYS_INSTR_OFFSETS
            COOP_GROUP_INSTR_OFFSETS ATOMF16_EMUL_INSTR_OFFSETS INT_WARP_WIDE_INSTR_OFFSETS SYSCALL_OFFSETS
            SW_WAR_MEMBAR_SYS_INSTR_OFFSETS STACK_CANARY_TRAP_OFFSETS LOCAL_CTA_ASYNC_STORE_OFFSETS
            IGNOREOOB_CP_ASYNC_BULK_INSTR_OFFSETS"""
        ),
        1,
    ),
    **dict.fromkeys(codes("UNUSED_LOAD_BYTE_OFFSET ATOM16_EMUL_INSTR_REG_MAP"), 2),
    **dict.fromkeys(codes("INSTR_REG_MAP"), 3),
    **dict.fromkeys(codes("MBARRIER_INSTR_OFFSETS"), 4),
}
#: Payloads that are known to hold no offset in code.
WITHOUT_OFFSETS = STARTS_WITH_SYMBOL | frozenset(
    codes(
        """MAX_THREADS SMEM_PARAM_OFFSETS CBANK_PARAM_OFFSETS EXTERNS REQNTID KPARAM_INFO KPARAM_INFO_V2
        BINDLESS_IMAGE_OFFSETS BINDLESS_TEXTURE_BANK BINDLESS_SURFACE_BANK TEXID_SAMPID_MAP CRS_STACK_SIZE
        COOP_GROUP_MASK_REGIDS SHARED_SCRATCH STATISTICS PERF_STATISTICS PER_REG_TARGET_PERF_STATS SW_WAR
        CUDA_API_VERSION CTA_PER_CLUSTER MAX_CLUSTER_RANK RESERVED_SMEM_0_SIZE AT_ENTRY_FRAGMENTS LANGUAGE
        MERCURY_FINALIZER_OPTIONS MIN_PER_CTA_MEMORY_SIZE LOAD_CACHE_REQUEST"""
    )
)
_NO_BANK = 0x1F
_SPILL = 1  # the one kind of annotation whose layout is known


class BitField(NamedTuple):
    name: str
    start: int
    width: int
    #: Left out of source at this value; None for a field that is always written.
    usual: int | None = None


#: The size and the fields of the payloads that pack several numbers into a word, after any symbol.
BIT_FIELDS = {
    PARAM_CBANK: (4, (BitField("offset", 0, 16), BitField("size", 16, 16))),
    KPARAM_INFO: (
        12,
        (
            BitField("ordinal", 32, 16),
            BitField("offset", 48, 16),
            BitField("size", 82, 14),
            BitField("index", 0, 32, 0),
            BitField("log_alignment", 64, 8, 0),
            BitField("space", 72, 4, 0),
            BitField("bank", 76, 5, _NO_BANK),
            BitField("in_shared", 81, 1, 0),
        ),
    ),
}


class Attribute(NamedTuple):
    format: int
    code: int
    #: For a record with a payload, the payload's size.
    value: int = 0
    payload: bytes = b""

    @classmethod
    def of_words(cls, code: int, words: Sequence[int]) -> "Attribute":
        return cls(SIZED, code, 4 * len(words), pack(f"<{len(words)}I", *words))

    def pack(self) -> bytes:
        return RECORD.pack(self.format, self.code, self.value) + self.payload

    @property
    def size(self) -> int:
        return RECORD.size + len(self.payload)

    @property
    def words(self) -> list[int]:
        """The payload's whole 32-bit words."""
        return memoryview(self.payload[: len(self.payload) & -4]).cast("I").tolist()


class IndirectBranch(NamedTuple):
    offset: int
    flags: int
    targets: Sequence[int]


def parse(data: bytes) -> list[Attribute]:
    """The records up to the end, or up to the first that is damaged."""
    return _scans.attributes(data, Attribute)


def parameters(found: Iterable[Attribute]) -> list[tuple[int, int]]:
    """The offset and size of each parameter, in order. A kernel with large ones has the second layout."""
    places = []
    for attribute in found:
        if attribute.code in (KPARAM_INFO, KPARAM_INFO_V2) and len(attribute.payload) == _PARAMETER.size:
            _, place, shape = _PARAMETER.unpack(attribute.payload)
            size = shape >> 18 if attribute.code == KPARAM_INFO else shape & 0xFFFF
            places.append((place >> 16, size))
    return sorted(places)


def ordinals(found: Iterable[Attribute]) -> list[int]:
    """Which argument of a launch each of the `parameters` gets."""
    records = [each.words for each in found if each.code in (KPARAM_INFO, KPARAM_INFO_V2)]
    places = sorted(words[1] for words in records if len(words) > 1)
    return [place & 0xFFFF for place in places]


def parameter(ordinal: int, offset: int, size: int, space: int, *, is_large: bool) -> Attribute:
    """The record of one parameter, in the second layout if the kernel's parameters are large."""
    place = offset << 16 | ordinal
    if is_large:
        return Attribute.of_words(KPARAM_INFO_V2, [0, place, space << 24 | size])
    return Attribute.of_words(KPARAM_INFO, [0, place, size << 18 | _NO_BANK << 12 | space << 8])


def is_list(code: int) -> bool:
    """Whether the attribute lists instructions."""
    return code in ENTRY_WORDS or code in (ANNOTATIONS, INDIRECT_BRANCH_TARGETS)


def offset_words(code: int, words: Sequence[int]) -> Sequence[int] | None:
    """Which of a payload's words are offsets in code; None if that is not known."""
    if code in ENTRY_WORDS:
        return None if len(words) % ENTRY_WORDS[code] else range(0, len(words), ENTRY_WORDS[code])
    if code == ANNOTATIONS and len(words) % 2 == 0 and set(words[::2]) == {_SPILL}:
        return range(1, len(words), 2)
    if code != INDIRECT_BRANCH_TARGETS or (branches := indirect_branches(words)) is None:
        return None
    found = list[int]()
    for number, branch in enumerate(branches):
        start = len(found) + 2 * number  # its flags and its count are no offsets
        found += start, *range(start + 3, start + 3 + len(branch.targets))
    return found


def indirect_branches(words: Sequence[int]) -> list[IndirectBranch] | None:
    """Each is its offset, a word of flags, a count and the targets. None if the payload is not that."""
    found = []
    at = 0
    while at + 3 <= len(words):
        end = at + 3 + words[at + 2]
        found.append(IndirectBranch(words[at], words[at + 1], words[at + 3 : end]))
        at = end
    return found if at == len(words) else None
