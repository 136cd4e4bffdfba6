"""Compares a chip with the emulator on random programs: as compiled, with no-ops, and scheduled afresh.

On the emulator itself, this shows that the edits change nothing. `--fuzz-seconds` runs more programs.
"""

import re

import numpy as np

import gpuasm

BLOCKS, THREADS, VALUES = 3, 96, 6
#: `%r` stands for any word, and `%d` for any double word. The PTX manual defines each result exactly.
OPERATIONS = """
    add.s32 %r, %r, %r | mad.lo.s32 %r, %r, %r, %r | mul.hi.u32 %r, %r, %r | min.s32 %r, %r, %r
    lop3.b32 %r, %r, %r, %r, 0x6a | prmt.b32 %r, %r, %r, %r | shf.l.wrap.b32 %r, %r, %r, %r | popc.b32 %r, %r
    bfind.s32 %r, %r | brev.b32 %r, %r | dp4a.s32.u32 %r, %r, %r, %r | sad.u32 %r, %r, %r, %r
    sub.s64 %d, %d, %d | mul.hi.s64 %d, %d, %d | mad.wide.u32 %d, %r, %r, %d | xor.b64 %d, %d, %d
    mov.b64 %d, {%r, %r} | cvt.u32.u64 %r, %d | add.rz.f32 %r, %r, %r | fma.rn.ftz.f32 %r, %r, %r, %r
    div.rn.f32 %r, %r, %r | sqrt.rn.f32 %r, %r | max.f32 %r, %r, %r | cvt.rni.s32.f32 %r, %r
    cvt.rm.f32.s64 %r, %d | fma.rn.f16x2 %r, %r, %r, %r | cvt.rn.f16.f32 half, %r; mov.b32 %r, {half, half}
    cvt.rn.f64.s32 %d, %r | cvt.rn.f64.u32 wide, %r; fma.rp.f64 %d, wide, wide, wide
    and.b32 at, %r, 28; add.u32 at, at, own; st.local.b32 [at], %r
    and.b32 at, %r, 28; add.u32 at, at, own; ld.local.b32 %r, [at]
"""
#: These need all threads, so they stand outside branches.
TOGETHER = """
    shfl.sync.bfly.b32 %r, %r, 5, 31, -1 | setp.lt.s32 p, %r, %r; vote.sync.ballot.b32 %r, p, -1
    st.shared.b32 [slot], %r; bar.sync 0; ld.shared.b32 %r, [opposite]; bar.sync 0
"""


def statements(rng, count, depth, labels):
    choices = re.split(r"\s*[|\n]\s*", (OPERATIONS + TOGETHER * 2 * (depth == 0)).strip())
    for _ in range(count):
        if depth == 2 or rng.random() < 0.85:
            yield f"{rng.choice(choices)};"
            continue
        label, inner = f"L{next(labels)}", "\n".join(statements(rng, 4, depth + 1, labels))
        if rng.random() < 0.5:
            yield f"setp.lt.u32 p, %r, %r; @p bra {label};\n{inner}\n{label}:"
        else:
            turns = f"turns{depth}"
            yield f"and.b32 {turns}, %r, 3;\n{label}:\n{inner}"
            yield f"sub.s32 {turns}, {turns}, 1; setp.ge.s32 p, {turns}, 0; @p bra {label};"


def program(rng, arch):
    body = "\n".join(statements(rng, 60, 0, iter(range(10_000))))
    body = re.sub("%([rd])", lambda hole: f"{hole[1]}{rng.randrange(VALUES)}", body)
    places = [(f"[data+{16 * n}]", f"[data+{16 * n + 8}]") for n in range(VALUES)]
    loads = (f"ld.b32 r{n}, {word}; ld.b64 d{n}, {pair};" for n, (word, pair) in enumerate(places))
    stores = (f"st.b32 {word}, r{n}; st.b64 {pair}, d{n};" for n, (word, pair) in enumerate(places))
    return f"""
        .version 8.8
        .target {arch}
        .address_size 64
        .visible .entry random(.param .u64 values) {{
        .reg .b16 half; .reg .pred p; .reg .b64 d<{VALUES}>, data, wide;
        .reg .b32 r<{VALUES}>, turns<2>, at, own, slot, opposite, thread, index;
        .local .align 16 .b32 scratch[8]; .shared .b32 tile[{THREADS}];
        mov.u32 thread, %tid.x; mov.u32 index, %ctaid.x; mad.lo.u32 index, index, {THREADS}, thread;
        ld.param.u64 data, [values]; mad.wide.u32 data, index, {16 * VALUES}, data;
        mov.u32 at, tile; mad.lo.u32 slot, thread, 4, at;
        mad.lo.s32 opposite, thread, -4, at; add.u32 opposite, opposite, {4 * THREADS - 4};
        mov.u32 own, scratch;
        st.local.v4.b32 [own], {{1, 2, 3, index}}; st.local.v4.b32 [own+16], {{5, 6, 7, thread}};
        {" ".join(loads)}
        {body}
        {" ".join(stores)}
        }}
    """


def with_no_ops(module):
    edited = module.program()
    for line in list(edited["random"].lines)[::3]:
        edited["random"].insert("NOP ;", before=line)
    return edited.build(schedule=True, warn=lambda message: None)


def test_a_chip_and_the_emulator_agree(chip, nvcc, fuzz):
    for rng in fuzz(1 if chip.device == "cpu" else 25):
        original = nvcc(program(rng, chip.processor), chip.processor, suffix="ptx")
        rescheduled = gpuasm.build(original.disasm(), schedule=True, warn=lambda message: None)
        given = np.frombuffer(rng.randbytes(16 * VALUES * BLOCKS * THREADS), np.uint32)
        expected = given.copy()
        original.run("random", BLOCKS, THREADS, [expected])
        assert not np.array_equal(expected, given)
        for module in (original, rescheduled, with_no_ops(original)):
            values = given.copy()
            module.run("random", BLOCKS, THREADS, [values], device=chip.device)
            np.testing.assert_array_equal(values, expected)
