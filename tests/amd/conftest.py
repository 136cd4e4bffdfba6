"""Small code objects, built without LLVM."""

import pytest

import gpuasm

ENTRY = """
  - {{.name: {0}, .symbol: {0}.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 4, .wavefront_size: {1},
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .sgpr_count: 8, .vgpr_count: 16,
     .max_flat_workgroup_size: 64}}"""


@pytest.fixture
def code_object():
    """From each kernel's lines, which are parted by ` | `. Its exact source builds it again, silently."""

    def build(arch, described=None, **kernels):
        text = f'.amdgcn_target "amdgcn-amd-amdhsa--{arch}"\n'
        for name, code in kernels.items():
            text += (
                f".text | .p2align 8 | .globl {name} | .type {name},@function | {name}: {code}"
                f" | .size {name}, . - {name} | .rodata | .p2align 6 | .amdhsa_kernel {name}"
                " | .amdhsa_next_free_vgpr 16 | .amdhsa_next_free_sgpr 8 | .end_amdhsa_kernel\n"
            ).replace(" | ", "\n")
        wave_size = 32 if arch.startswith("gfx1") else 64
        entries = "".join(ENTRY.format(name, wave_size) for name in described or kernels)
        text += f".amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:{entries}\n.end_amdgpu_metadata\n"
        module, warnings = gpuasm.build(text, check=False), []
        assert gpuasm.build(module.disasm(), warn=warnings.append).data == module.data
        assert all(each.severity == "note" for each in warnings)
        return module

    return build
