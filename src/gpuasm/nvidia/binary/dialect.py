"""The names that exact source has for a cubin's section types, symbol flags and relocations."""

import re

from gpuasm.elf import records
from gpuasm.exact.vocabulary import SECTION_TYPES, SYMBOL_OTHER, Dialect, Words
from gpuasm.nvidia.binary import attributes, cubin

_BYTES = [f"8_{bit}" for bit in range(0, 64, 8)]
#: By type, as cuobjdump prints them.
RELOCATIONS = f"""
    NONE 32 64 G32 G64 ABS32_26 TEX_HEADER_INDEX SAMP_HEADER_INDEX SURF_HW_DESC SURF_HW_SW_DESC ABS32_LO_26
    ABS32_HI_26 ABS32_23 ABS32_LO_23 ABS32_HI_23 ABS24_26 ABS24_23 ABS16_26 ABS16_23 TEX_SLOT SAMP_SLOT
    SURF_SLOT TEX_BINDLESSOFF13_32 TEX_BINDLESSOFF13_47 CONST_FIELD19_28 CONST_FIELD19_23 TEX_SLOT9_49 6_31
    2_47 TEX_BINDLESSOFF13_41 TEX_BINDLESSOFF13_45 FUNC_DESC32_23 FUNC_DESC32_LO_23 FUNC_DESC32_HI_23
    FUNC_DESC_32 FUNC_DESC_64 CONST_FIELD21_26 QUERY_DESC21_37 CONST_FIELD19_26 CONST_FIELD21_23
    PCREL_IMM24_26 PCREL_IMM24_23 ABS32_20 ABS32_LO_20 ABS32_HI_20 ABS24_20 ABS16_20 FUNC_DESC32_20
    FUNC_DESC32_LO_20 FUNC_DESC32_HI_20 CONST_FIELD19_20 BINDLESSOFF13_36 SURF_HEADER_INDEX INSTRUCTION64
    CONST_FIELD21_20 ABS32_32 ABS32_LO_32 ABS32_HI_32 ABS47_34 ABS16_32 ABS24_32 FUNC_DESC32_32
    FUNC_DESC32_LO_32 FUNC_DESC32_HI_32 CONST_FIELD19_40 BINDLESSOFF14_40 CONST_FIELD21_38 INSTRUCTION128
    YIELD_OPCODE9_0 YIELD_CLEAR_PRED4_87 32_LO 32_HI UNUSED_CLEAR32 UNUSED_CLEAR64 ABS24_40 ABS55_16_34
    {" ".join(prefix + byte for prefix in ("", "G", "FUNC_DESC_") for byte in _BYTES)}
    ABS20_44 SAMP_HEADER_INDEX_0 UNIFIED UNIFIED_32 {" ".join("UNIFIED_" + byte for byte in _BYTES)}
    UNIFIED32_LO_32 UNIFIED32_HI_32 ABS56_16_34 CONST_FIELD22_37
""".split()
#: Those of the target of a direct call.
CALL_RELOCATIONS = frozenset(map(RELOCATIONS.index, ("ABS47_34", "ABS55_16_34")))
#: Those that fill in a number of an instruction, with the number's lowest bit, which ends each name.
NUMBER_RELOCATIONS = {
    number: int(name[-2:])
    for number, name in enumerate(RELOCATIONS)
    if re.fullmatch(r"(ABS|CONST_FIELD|FUNC_DESC|UNIFIED)\d\d\w*_\d\d", name)
}
_CONSTANT_BANK_0 = 0x70000064

DIALECT = Dialect(
    records.EM_CUDA,
    Words(32, {number: f"R_CUDA_{name}" for number, name in enumerate(RELOCATIONS)}),
    address_sizes={RELOCATIONS.index("32"): 4, RELOCATIONS.index("64"): 8},
    section_types=SECTION_TYPES.extended(
        {
            cubin.SHT_INFO: "cuda_info",
            cubin.SHT_CALLGRAPH: "cuda_callgraph",
            cubin.SHT_PROTOTYPE: "cuda_prototype",
            cubin.SHT_COMPAT: "cuda_compat",
            records.SHT_CUDA_RESOLVED_RELA: "cuda_resolved_rela",
            records.SHT_CUDA_GLOBAL: "cuda_global",
            0x70000008: "cuda_global_init",
            records.SHT_CUDA_LOCAL: "cuda_local",
            records.SHT_CUDA_SHARED: "cuda_shared",
            records.SHT_CUDA_RESERVED_SHARED: "cuda_reserved_shared",
            0x7000000B: "cuda_relocation_info",
            **{_CONSTANT_BANK_0 + bank: f"cuda_constant{bank}" for bank in range(cubin.CONSTANT_BANKS)},
        }
    ),
    symbol_other=SYMBOL_OTHER.extended(
        {cubin.STO_ENTRY: "entry", 0x20: "global", 0x40: "shared", 0x80: "constant", 0xA0: "reserved_shared"}
    ),
    reserved=r"(?i:U?[RP](\d+|Z|T|R)|S?B\d+|SR\w*|[cas]|cx|g?desc|tmem|INF|[QS]NAN|PC|RPC)(\..*)?",
    has_addresses=False,
)
ATTRIBUTE_NAMES = {
    cubin.SHT_INFO: Words(8, attributes.INFO_NAMES),
    cubin.SHT_COMPAT: Words(8, attributes.COMPAT_NAMES),
}
