"""The bulk decode, which remembers shapes, agrees with the decode of each word by itself."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuasm.nvidia.binary.decoded import Catalog
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.isa import targets
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.source.code import assemble_code

REGISTER_FIELDS = 16, 24, 32, 64


def variants(codec, rng, count):
    """Runs of words that differ in little, so that many meet a shape that another has left."""
    table = codec.table
    examples = [word for form in range(len(table.names())) for word in table.examples(form)]
    for word in rng.choices(examples, k=count):
        for _ in range(8):
            yield word.to_bytes(16, "little")
            field = rng.choice(REGISTER_FIELDS)
            word = word & ~(0xFF << field) | rng.choice([0, 1, 62, 63, 80, 254, 255]) << field
            word ^= rng.getrandbits(1) << rng.randrange(12, 126)


@pytest.mark.parametrize("arch", ["sm_75", "sm_86", "sm_90", "sm_100", "sm_120"])
def test_each_word_has_its_own_head_and_registers(fuzz, arch):
    codec = targets.codec(arch)
    for rng in fuzz(4):
        routine = SassRoutine("test", codec, b"".join(variants(codec, rng, 100)))
        read, written, _, _ = routine.decoded.native.masks()
        for index in range(routine.count):
            own, head = routine.instruction(index), routine.decoded.head(index)
            assert (head.mnemonic, head.modifiers) == (
                (own.mnemonic, own.modifiers) if own.valid else ("", ())
            )
            if routine.decoded.may_run(index):
                assert read[index] == LAYOUT.mask(own.regs_read & LAYOUT.bits.keys()), own
                assert written[index] == LAYOUT.mask(own.regs_write & LAYOUT.bits.keys()), own


def test_threads_share_a_catalog(fuzz):
    codec = targets.codec("sm_90")
    catalog = Catalog(codec)

    def heads(data):
        return [catalog.heads[each] for each in catalog.native.decode(data, 0, {}, catalog.describe).heads()]

    pieces = [b"".join(variants(codec, rng, 50)) for rng in fuzz(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(heads, pieces)) == list(map(heads, pieces))


@pytest.mark.parametrize(
    ("line", "kind", "targets_", "conditional"),
    [
        ("BRA 0x40", "jump", (0x40,), False),
        ("@P0 BRA 0x40", "jump", (0x40,), True),
        ("BRA P1, 0x40", "jump", (0x40,), True),
        ("BRA.DIV UR4, 0x40", "jump", (0x40,), True),
        ("BRX R2 0x40", "jump", (), False),
        ("CALL.REL.NOINC R2 0x40", "call", (), False),
        ("CALL.ABS.NOINC 0x40", "call", (), False),
        ("RET.REL.NODEC R20 0x0", "return", (), False),
        ("@!PT EXIT", "end", (), True),
    ],
)
def test_transfers(line, kind, targets_, conditional):
    codec = targets.codec("sm_90")
    assert SassRoutine("test", codec, assemble_code(codec, line)).transfers == {
        0: (kind, targets_, conditional)
    }


def test_an_undecoded_word_frees_no_register():
    codec = targets.codec("sm_75")
    code = assemble_code(codec, "MOV R5, RZ\nNOP\n.long 0x1e0a7ffe, 0x1f, 0xff, 0x008fca00\nEXIT\n.zero 16")
    live = SassRoutine("test", codec, code, limits={"R": 8}).live
    assert LAYOUT.spell(live[1]) == "R0-7 UR0-254 P0-6 UP0-6"
    assert live[3] == 0
