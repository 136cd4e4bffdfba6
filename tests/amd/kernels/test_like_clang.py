"""A `.kernel` has the descriptor and the metadata that clang gives the same signature."""

import shutil
import subprocess

import pytest

import gpuasm
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.amd.isa import targets

CLANG = shutil.which("clang-22")
HIP = """
#define KERNEL extern "C" __attribute__((global)) void
struct alignas(16) Tile { int values[8]; };
KERNEL plain() {}
KERNEL __attribute__((amdgpu_flat_work_group_size(1, 128)))
mixed(char c, unsigned *p, short h, Tile t, char d) {
    __attribute__((shared)) volatile int buffer[64];
    ((__attribute__((address_space(3))) volatile int *)buffer)[__builtin_amdgcn_workitem_id_z()] = 1;
    p[__builtin_amdgcn_workgroup_id_x()] = __builtin_amdgcn_workgroup_id_z();
}
KERNEL sized(unsigned *p) { *p = __builtin_amdgcn_workgroup_size_y(); }
KERNEL spilling(int *p, int n) {
    int values[256];
    auto *own = (__attribute__((address_space(5))) volatile int *)values;
    own[n] = 1;
    *p = own[0];
}
"""
SOURCE = """
.kernel plain
    s_endpgm
.end_kernel
.kernel mixed
    .param c, i8
    .param p, ptr
    .param h, i16
    .param t, size=32, align=16
    .param d, i8
    .max_threads 128
    .shared buffer, 256
    .reg x
    v_or_b32 x, workgroup_id.x, workitem_id.z
    v_or_b32 x, workgroup_id.z, x
    s_endpgm
.end_kernel
.kernel sized
    .param p, ptr
    v_mov_b32 v0, block_dim.y
    s_endpgm
.end_kernel
.kernel spilling
    .param p, ptr
    .param n, i32
    .local values, {scratch}
    s_endpgm
.end_kernel
"""
#: These depend on the code.
COUNTS = {"vgpr_count", "sgpr_count", "accum_offset", "inst_pref_size", ".vgpr_count", ".sgpr_count"}
#: One processor of each table, and those that share a table but start their waves in another way.
CHIPS = sorted({path: name for name, path in reversed(targets.tables().items())}.values())
VARIANTS = ["gfx803", "gfx1101", "gfx1102", "gfx90a:xnack-", "gfx1100 +wavefrontsize64"]


def described(data):
    module = LiftedCodeObject(data)
    (document,) = module.metadata
    found = {
        "header": module.elf.header[:6],
        "flags": module.elf.header.flags,
        **document,
        "amdhsa.kernels": None,
    }
    for kernel in module.descriptors:
        entry = {**kernel.fields, **module.metadata_of(kernel)}
        entry[".args"] = [{key: each[key] for key in each if key != ".name"} for each in entry[".args"]]
        found[kernel.name] = {key: value for key, value in entry.items() if key not in COUNTS}
    symbols = (each for each in module.elf.symbols() if each.binding and not each.name.startswith("__hip"))
    return found | {"symbols": {each.name: (each.binding, each.type, each.other) for each in symbols}}


@pytest.mark.skipif(not CLANG, reason="needs clang-22")
@pytest.mark.parametrize("target", [*CHIPS, *VARIANTS])
def test_the_declarations_are_those_of_clang(target, tmp_path):
    arch, _, features = target.partition(" ")
    (tmp_path / "k.hip").write_text(HIP)
    flags = ["-x", "hip", "--cuda-device-only", "-O2", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"]
    flags += [f"--offload-arch={arch}", *(["-mwavefrontsize64"] if features else [])]
    subprocess.run([CLANG, *flags, tmp_path / "k.hip", "-o", tmp_path / "k.co"], check=True)
    theirs = described((tmp_path / "k.co").read_bytes())
    scratch = theirs["spilling"]["private_segment_fixed_size"]  # clang adds a few bytes of its own
    ours = gpuasm.build(f'.target {arch}, "{features}"\n' + SOURCE.format(scratch=scratch))
    assert described(ours.data) == theirs
