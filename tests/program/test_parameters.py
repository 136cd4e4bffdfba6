"""`Function.add_parameter`."""

import numpy as np
import pytest

import gpuasm

SASS = ".kernel k\n{}\nEXIT ;\n.end_kernel\n.function f\nRET.ABS.NODEC R20 0x0 ;\n.end_function"
#: It has hidden arguments, and overwrites the pointer to them before its last line.
AMD = ".kernel k\n{}\nv_mov_b32 v1, grid_dim.x\ns_mov_b64 kernarg, 0\ns_endpgm\n.end_kernel"
STORES = {
    "sm_": ".reg p[2], x\nLDC.64 p, out ;\nLDC x, value ;\nSTG.E [p], x ;",
    "gfx": """
        .ureg p[2], scalar
        .reg x, zero
        s_load_dwordx2 p, kernarg, out
        s_load_dword scalar, kernarg, value
        v_add3_u32 x, scalar, v1, -1
        v_mov_b32 zero, 0
        global_store_dword zero, x, p
    """,
}


def program(arch, declarations=""):
    return gpuasm.build((SASS if arch.startswith("sm_") else AMD).format(declarations), arch=arch).program()


@pytest.mark.parametrize("arch", ["sm_80", "sm_120", "gfx900", "gfx1100"])
@pytest.mark.parametrize("own", [0, 1])
def test_inserted_source_uses_new_parameters(arch, own):
    edited = program(arch, ".param c, u8" if own else "")
    kernel = edited["k"]
    added = kernel.add_parameter("value", "u32"), kernel.add_parameter("out", "ptr")
    last = next(line for line in kernel.lines if line.instruction.mnemonic in ("EXIT", "s_endpgm"))
    kernel.insert(STORES[arch[:3]], before=last)
    module, out = edited.build(schedule=True), np.zeros(1, np.uint32)
    assert module.program()["k"].parameters == kernel.parameters
    assert kernel.parameters[own:] == added
    module.run("k", 1, 1, [*[5][:own], 42, out])
    assert out[0] == 42


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_a_cubin_declares_it_as_if_it_had_always_had_it(arch):
    def records(module):
        return sorted(line for line in module.disasm().splitlines() if "PARAM" in line or ".zero" in line)

    edited = program(arch, ".param c, u8")
    edited["k"].add_parameter("tile", size=64, align=64)
    edited["k"].add_parameter("out", "ptr")
    whole = program(arch, ".param c, u8\n.param tile, size=64, align=64\n.param out, ptr")
    assert records(edited.build()) == records(whole.build())


@pytest.mark.parametrize(
    ("function", "args", "options", "cause"),
    [
        ("f", ["x", "u32"], {}, "f is no kernel"),
        ("k", ["x y", "u32"], {}, "cannot name a parameter"),
        ("k", ["x", "u33"], {}, "unknown type"),
        ("k", ["x"], {}, "either a type"),
        ("k", ["x"], {"size": 8}, "a power of two"),
        ("k", ["x"], {"size": 5000, "align": 8}, "has room for 4352"),
        ("k", ["first", "u32"], {}, "already declared"),
    ],
)
def test_a_refusal_changes_nothing(function, args, options, cause):
    edited = program("sm_90")
    edited["k"].add_parameter("first", "u32")
    with pytest.raises(gpuasm.Error, match=cause):
        edited[function].add_parameter(*args, **options)
    assert edited.build().program()["k"].parameters == ((0, 4),)


def test_a_kernel_without_a_pointer_to_its_arguments_is_refused():
    kernel = gpuasm.build(".kernel k\ns_endpgm\n.end_kernel", arch="gfx942").program()["k"]
    with pytest.raises(gpuasm.Error, match="no pointer to its arguments"):
        kernel.add_parameter("out", "ptr")
