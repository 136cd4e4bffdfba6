"""A `.kernel` declares what ptxas does for the same signature, and NVIDIA's tools take its cubin."""

import importlib.util
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import gpuasm
from gpuasm.elf import records
from gpuasm.nvidia.binary import attributes, cubin
from gpuasm.nvidia.binary.lift import Cubin
from gpuasm.nvidia.exact import needs
from gpuasm.nvidia.isa.targets import PROCESSORS

PTX = """
.version {version}
.target {arch}
.address_size 64
.visible .const .align 4 .u32 table[2] = {{1, 2}};
.visible .global .align 4 .u32 total;
.visible .entry plain() {{ ret; }}
.visible .entry large(.param .align 8 .b8 blob[5000]) .maxntid 128, 1, 1 .maxnreg 40 {{ ret; }}
.visible .entry mixed(.param .u8 c, .param .u64 {pointer} p, .param .u16 h, .param .align 64 .b8 tile[64])
.reqntid 32, 2, 1 {cluster} {{
    .shared .align 16 .b8 buffer[256];
    .reg .u32 r;
    mov.u32 r, %ctaid.z;
    st.volatile.shared.u32 [buffer], r;
    bar.sync 2;
    ret;
}}
"""
SASS = """
.target {arch}
.constant table, align=4
    .long 1, 2
.end_constant
.device total, 4
.kernel plain
    EXIT ;
.end_kernel
.kernel large
    .param blob, size=5000, align=8
    .max_threads 128
    .max_registers 40
    EXIT ;
.end_kernel
.kernel mixed
    .param c, u8
    .param p, ptr
    .param h, u16
    .param tile, size=64, align=64
    .threads 32, 2
    {cluster}
    .shared buffer, 256
    S2R R0, SR_CTAID.Z ;
    STS [buffer], R0 ;
    BAR.SYNC 0x2 ;
    EXIT ;
.end_kernel
"""
#: Their values are offsets in code, or depend on the compiler's choice of registers.
OF_THE_CODE = attributes.codes("EXIT_INSTR_OFFSETS INT_WARP_WIDE_INSTR_OFFSETS REGCOUNT")
PTX_VERSIONS = {"sm_88": "9.0", "sm_107": "9.4", "sm_110": "9.0"}


def package_file(package, *parts):
    spec = importlib.util.find_spec(package)
    paths = (Path(folder, *parts) for folder in (spec and spec.submodule_search_locations) or ())
    return next((str(path) for path in paths if path.exists()), None)


def tool(name):
    path = shutil.which(name) or package_file("nvidia", "cu13", "bin", name)
    return path or pytest.skip(f"needs {name}")


def run(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    # From sm_100, nvlink tells that without a second form the code runs only on its own chip.
    messages = [line for line in result.stderr.splitlines() if "limited to run on" not in line]
    assert (result.returncode, messages) == (0, [])
    return result.stdout


@cache
def ptxas_for(arch):
    """The release that gpuasm follows for the target, if that is installed. Triton brings two more."""
    from gpuasm.nvidia.kernels.conventions import CONVENTIONS

    major, minor = divmod(CONVENTIONS[int(arch[3:].rstrip("af"))].toolkit, 10)
    others = [
        package_file("triton", "backends", "nvidia", "bin", name) for name in ("ptxas", "ptxas-blackwell")
    ]
    for path in filter(None, [shutil.which("ptxas"), *others]):
        if f"release {major}.{minor}," in run(path, "--version"):
            return path
    return None


def described(data):
    """What a loader reads, with names in place of the indices of symbols."""
    module = Cubin(data)
    elf, symbols, found = module.elf, module.symbols, {}
    header = cubin.without_second_form(elf.header)
    found["header"] = header.os_abi, header.abi_version, header.type, header.version, header.flags & 0xFFFF
    for index, section in enumerate(elf.sections):
        if section.type in (cubin.SHT_INFO, cubin.SHT_COMPAT) and not cubin.is_second_form(section):
            entries = []
            for each in attributes.parse(module.contents(index)):
                is_info, value = section.type == cubin.SHT_INFO, each.words or [each.value]
                if is_info and each.code in attributes.STARTS_WITH_SYMBOL:
                    value[0] = symbols[value[0]].name
                if is_info and each.code in OF_THE_CODE:
                    value = []
                if is_info or each.code != attributes.CAN_FASTPATH_FINALIZE:  # that is of the second form
                    entries.append((each.code, each.format, *value))
            found[section.name] = sorted(entries)
        elif records.is_code(section):
            has_registers = section.info >> cubin.REGISTERS_SHIFT > 0
            found[section.name] = section.flags, section.align, has_registers
        elif section.name == ".nv.constant4":  # ptxas keeps the addresses of variables there
            continue
        elif section.flags & records.SHF_ALLOC and not cubin.is_second_form(section):
            found[section.name] = section.stored_type, section.flags, section.size, section.align
    for each in symbols:
        if each.binding != records.STB_LOCAL:
            size = each.size if each.type != records.STT_FUNC else None
            found[each.name] = each.binding, each.type, each.other, each.value, size
    return found


@pytest.mark.parametrize("arch", [*PROCESSORS, "sm_90a", "sm_100a", "sm_120f"])
def test_the_declarations_are_those_of_ptxas(arch, tmp_path):
    ptxas, sm = ptxas_for(arch) or pytest.skip("needs that release of ptxas"), int(arch[3:].rstrip("af"))
    # nvcc marks its pointers from sm_100.
    options = {"pointer": ".ptr .align 1" if sm >= 100 else "", "version": PTX_VERSIONS.get(arch, "8.8")}
    cluster = ".reqnctapercluster 2, 1, 1 .explicitcluster" if sm >= 90 else ""
    (tmp_path / "k.ptx").write_text(PTX.format(arch=arch, cluster=cluster, **options))
    run(ptxas, "-arch", arch, tmp_path / "k.ptx", "-o", tmp_path / "k.cubin")
    ours = gpuasm.build(SASS.format(arch=arch, cluster=".cluster 2" if cluster else ""))
    assert described(ours.data) == described((tmp_path / "k.cubin").read_bytes())


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_the_tools_read_it_and_pack_it(arch, tmp_path):
    path, packed = tmp_path / "k.cubin", tmp_path / "k.fatbin"
    data = gpuasm.build(SASS.format(arch=arch, cluster="")).data
    path.write_bytes(data)
    assert "BAR.SYNC 0x2" in run(tool("nvdisasm"), path)
    run(tool("fatbinary"), f"--create={packed}", f"--image3=kind=elf,sm={arch[3:]},file={path}")
    assert "Function mixed:" in run(tool("cuobjdump"), "-res-usage", packed)
    assert [each.data for each in gpuasm.load(packed.read_bytes())] == [data]


ALLOCATING_PTX = """
.version 9.0
.target {arch}
.address_size 64
.visible .entry k() {{
  .shared .align 4 .b32 at;
  tcgen05.alloc.cta_group::{group}.sync.aligned.shared::cta.b32 [at], 32;
  ret;
}}
"""
ALLOCATION = "UMOV UR6, 0x1\nUTCATOMSWS{}.FIND_AND_SET.ALIGN UP0, UR6, UR6\n"
ABOUT_TENSOR_MEMORY = attributes.codes(
    "AT_ENTRY_FRAGMENTS RESERVED_SMEM_USED TCGEN05_1CTA_USED TCGEN05_2CTA_USED VRC_CTA_INIT_COUNT"
)


def of_tensor_memory(data):
    found = described(data)
    own = [entry for entry in found[".nv.info.k"] if entry[0] in ABOUT_TENSOR_MEMORY]
    return own, found[".nv.compat"], {name: each for name, each in found.items() if "reserved" in name}


@pytest.mark.parametrize(("arch", "group"), [("sm_100a", 1), ("sm_100a", 2), ("sm_110a", 1)])
def test_allocating_tensor_memory_is_declared(arch, group, tmp_path):
    ptxas = ptxas_for("sm_110") or pytest.skip("needs that release of ptxas")
    (tmp_path / "k.ptx").write_text(ALLOCATING_PTX.format(arch=arch, group=group))
    run(ptxas, "-arch", arch, tmp_path / "k.ptx", "-o", tmp_path / "k.cubin")
    expected = of_tensor_memory((tmp_path / "k.cubin").read_bytes())
    block, allocation = (
        f".target {arch}\n.kernel k\n.shared at, 4\n{{}}EXIT\n.end_kernel\n",
        ALLOCATION.format(".2CTA" if group == 2 else ""),
    )
    assert of_tensor_memory(gpuasm.build(block.format(allocation)).data) == expected

    edited = gpuasm.build(block.format("NOP\n")).disasm().replace("\nk:\n", f"\nk:\n{allocation}")
    with pytest.raises(gpuasm.AsmError, match="has no __nv_reservedSMEM_tcgen05_partition") as refusal:
        gpuasm.build(edited)
    zeros, symbol = re.findall("`(.*?)`", str(refusal.value))[:2]
    edited += f".section .nv.shared.reserved.0\n{needs.PARTITION}:\n{zeros}\n.section .symtab\n{symbol}\n"
    assert of_tensor_memory(gpuasm.build(edited).data) == expected


RELOCATABLE = """
.target {arch}
.relocatable
.constant seven
    .long 7
.end_constant
.kernel caller
    .param out, ptr
    .shared slots, 128
    .local spare, 16
    .reg x = R4, back[2] = R20, p[2]

    LDC x, c[0x3][seven] ;
    STS [slots + 124], x ;
    LDS x, [slots + 124] ;
    STL [R1 + spare], x ;
    MOV back[0], 32@lo(.Lback) ;
    MOV back[1], 32@hi(.Lback) ;
    CALL.ABS.NOINC `(scaled) ;
.Lback:
    LDC.64 R2, out ;
    STG.E [R2.64], x ;
    MOV R2, 32@lo(offset) ;
    MOV R3, 32@hi(offset) ;
    LDG.E R5, [R2.64] ;
    LDC.64 R2, out ;
    STG.E [R2.64 + 4], R5 ;
    EXIT ;
.end_kernel
"""
CUDA = """
__constant__ int factors[2] = {5, 6};
__device__ int offset = 100;
extern "C" __device__ int scaled(int x) { return x * factors[x & 1]; }
extern "C" __global__ void other(int *p) { *p = scaled(*p); }
"""


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
def test_a_relocatable_cubin_links_with_compiled_code(arch, tmp_path):
    ours, theirs, linked = (tmp_path / f"{name}.cubin" for name in ("ours", "theirs", "linked"))
    (tmp_path / "theirs.cu").write_text(CUDA)
    run(tool("nvcc"), "-rdc=true", "-cubin", f"-arch={arch}", tmp_path / "theirs.cu", "-o", theirs)
    ours.write_bytes(gpuasm.build(RELOCATABLE.format(arch=arch)).data)
    run(tool("nvlink"), f"-arch={arch}", theirs, ours, "-o", linked)
    (module,) = gpuasm.load(linked.read_bytes())
    out = np.zeros(2, np.int32)
    module.run("caller", 1, 1, [out])
    assert out.tolist() == [42, 100]
    kernel = next(each for each in module.kernels if each.name == "caller")
    assert (kernel.shared_memory, kernel.local_memory) == (128 if arch == "sm_80" else 1152, 16)
