"""An edit is held to the waits that its original had for the sake of other waves."""

import re

import pytest

import gpuasm

LDS = "ds_write_b32 v0, v0"
STORE, OLD_STORE = "global_store_b32 v0, v0, s[8:9]", "global_store_dword v0, v0, s[8:9]"
LOAD = "global_load_dword v1, v0, s[8:9] sc1"
VMCNT, VSCNT, STORECNT = "s_waitcnt vmcnt(0)", "s_waitcnt_vscnt null, 0x0", "s_wait_storecnt 0x0"


def edited(arch, before, wait, after):
    """The exact source of a kernel with these lines, less the wait."""
    pointer = "s_load_dwordx2 s[8:9], kernarg, data; s_waitcnt lgkmcnt(0)"
    if arch.startswith("gfx12"):
        pointer = "s_load_b64 s[8:9], kernarg, data; s_wait_kmcnt 0"
    body = f"{pointer}; {before}; s_nop 7; {wait}; {after}; s_endpgm".replace(";", "\n")
    kernel = f".kernel k\n.param data, ptr\n.shared tile, 1024\n{body}\n.end_kernel"
    source = gpuasm.build(kernel, arch=arch, check=False).disasm()
    source, count = re.subn(rf"(s_nop 7.*\n)\s*{re.escape(wait)}.*\n", r"\1", source)
    assert count == 1
    return source


def findings(source, **options):
    messages = []
    try:
        gpuasm.build(source, warn=messages.append, **options)
    except gpuasm.AsmError as error:
        messages = error.diagnostics
    shown = [each for each in messages if each.severity != "note"]
    return [f"{each.severity} {each.message.rpartition('[')[2][:-1]}" for each in shown]


@pytest.mark.parametrize(
    ("arch", "before", "wait", "after"),
    [
        ("gfx950", LDS, "s_waitcnt lgkmcnt(0)", "s_barrier"),
        ("gfx950", f"{OLD_STORE}; buffer_wbl2 sc1", VMCNT, OLD_STORE),
        ("gfx950", "global_atomic_add v0, v0, s[8:9]", VMCNT, "buffer_inv sc1"),
        ("gfx950", LOAD, VMCNT, "buffer_inv sc1"),
        ("gfx1100", STORE, VSCNT, "s_barrier"),
        ("gfx1100", STORE, VSCNT, "global_atomic_add_u32 v0, v0, s[8:9]"),
        ("gfx1250", STORE, STORECNT, "s_barrier_signal -1; s_barrier_wait -1"),
        ("gfx1250", f"{STORE}; global_wb scope:SCOPE_DEV", STORECNT, STORE),
        ("gfx1201", STORE, STORECNT, "global_inv scope:SCOPE_DEV"),
    ],
)
def test_a_deleted_wait_is_one_error_and_scheduling_puts_it_back(arch, before, wait, after):
    source = edited(arch, before, wait, after)
    assert findings(source) == ["error order-wait"]
    assert findings(source, schedule=True) == []


@pytest.mark.parametrize(
    ("arch", "before", "wait", "after", "expected"),
    [
        ("gfx90a", OLD_STORE, VMCNT, OLD_STORE, ["warning order-wait"]),
        ("gfx950", OLD_STORE, VMCNT, LOAD, ["warning order-wait"]),
        ("gfx1100", STORE, VSCNT, STORE, ["warning order-wait"]),
        ("gfx950", "ds_read_b32 v1, v0", "s_waitcnt lgkmcnt(0)", "s_barrier", ["warning order-wait"]),
        ("gfx1100", STORE, VSCNT, "s_nop 0", []),
        ("gfx1100", STORE, VSCNT, f"s_nop 0; {VSCNT}; s_barrier", []),
        ("gfx950", LOAD, VMCNT, "s_barrier; buffer_inv sc0", []),
        (
            "gfx950",
            f"{LOAD}; buffer_wbl2 sc1",
            VMCNT,
            "global_store_dword v0, v1, s[8:9]",
            ["error load-wait"],
        ),
    ],
)
def test_other_deleted_waits(arch, before, wait, after, expected):
    assert findings(edited(arch, before, wait, after)) == expected


def test_a_function_waits_for_its_caller_s_stores_before_a_barrier():
    body = f"s_waitcnt 0\n{VSCNT}\ns_barrier\ns_setpc_b64 s[30:31]"
    source = gpuasm.build(
        f".kernel k\ns_endpgm\n.end_kernel\n.function f\n{body}\n.end_function", arch="gfx1100"
    ).disasm()
    assert findings(source.replace(VSCNT, "")) == ["warning order-wait"]


def test_a_deleted_wait_that_a_reader_needs_on_one_path():
    before = f"{LOAD}; s_cbranch_execz skip; {VMCNT}; skip:"
    assert findings(edited("gfx950", before, VMCNT, "v_mov_b32 v2, v1")) == ["error load-wait"]
