"""Kernel descriptors keep every bit, and `.amdhsa_*` directives give llvm-mc's bytes."""

import random
import re
import shutil
import subprocess

import pytest

from gpuasm.amd.binary import descriptor
from gpuasm.amd.isa import processors
from gpuasm.amd.llvm import amdhsa
from gpuasm.elf.reader import Elf

FAMILIES = [
    "gfx802", "gfx803", "gfx900", "gfx908:xnack-", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100",
    "gfx1200", "gfx1250",
]  # fmt: skip


@pytest.mark.parametrize("name", FAMILIES)
def test_any_bytes_come_back(name):
    chip, rng = processors.target(name).processor, random.Random(name)
    for _ in range(50):
        data = rng.randbytes(16) + bytes(8) + rng.randbytes(40)
        assert descriptor.pack(descriptor.unpack(data, chip), chip) == data


def test_counts_are_in_registers_and_round_up():
    chip = processors.processor("gfx942")
    data = descriptor.pack({"vgpr_count": 37, "sgpr_count": 17, "accum_offset": 36, "kernarg_size": 8}, chip)
    assert data[48:52] == (4 | 2 << 6).to_bytes(4, "little")
    expected = {"vgpr_count": 40, "sgpr_count": 24, "accum_offset": 36, "kernarg_size": 8}
    assert descriptor.unpack(data, chip) == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"vgpr_count": 257}, "vgpr_count is 257, but must be from 0 to 256"),
        ({"kernarg_sise": 1}, "did you mean kernarg_size"),
        ({"tg_split": 1}, "gfx900 has no tg_split"),
        ({"reserved_16": 1}, "has no reserved_16"),
    ],
)
def test_bad_fields_are_refused(fields, message):
    with pytest.raises(descriptor.DirectiveError, match=message):
        descriptor.pack(fields, processors.processor("gfx900"))


def random_directives(rng, chip):
    directives = {"next_free_vgpr": rng.randrange(270), "next_free_sgpr": rng.randrange(108)}
    if descriptor.has_unified_registers(chip):
        directives["accum_offset"] = rng.choice([4, 4, 8, 64, 6])
    other = processors.processor(rng.choice(FAMILIES).partition(":")[0]) if rng.random() < 0.2 else chip
    fields = [(name, field.width) for name, field in descriptor.layout(other).items() if field.directive]
    fields += [(f"reserve_{name}", 1) for name in ("vcc", "flat_scratch", "xnack_mask")]
    for name, width in rng.sample(fields, 4):
        directives.setdefault(name, rng.randrange(1 << width))
    return {f".amdhsa_{name}": value for name, value in directives.items()}


def llvm_mc(name, kernels):
    source = "".join(
        f".amdhsa_kernel k{i}\n{''.join(f'{k} {v}{chr(10)}' for k, v in body.items())}.end_amdhsa_kernel\n"
        for i, body in enumerate(kernels)
    )
    cpu, _, xnack = name.partition(":")
    flags = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-filetype=obj", f"-mattr={'-xnack' * bool(xnack)}"]
    return subprocess.run(["llvm-mc-22", *flags], input=f".rodata\n{source}".encode(), capture_output=True)


@pytest.mark.skipif(not shutil.which("llvm-mc-22"), reason="needs llvm-mc-22")
@pytest.mark.parametrize("name", FAMILIES)
def test_directives_match_llvm(name):
    target, rng = processors.target(name), random.Random(name)
    accepted, refused = [], {}
    for _ in range(300):
        directives = random_directives(rng, target.processor)
        try:
            accepted.append((directives, amdhsa.build(directives, target)))
        except descriptor.DirectiveError as error:
            refused[re.sub(r"\d+|has no.*", "", str(error))] = directives
    result = llvm_mc(name, [directives for directives, _ in accepted])
    assert result.returncode == 0, result.stderr.decode()
    elf = Elf(result.stdout)
    theirs = bytes(elf.contents(elf.find(".rodata")))
    for i, (directives, ours) in enumerate(accepted):
        assert ours == theirs[64 * i : 64 * i + 64], directives
        if not directives.get(".amdhsa_shared_vgpr_count"):  # LLVM refuses it beside a wave size of 32
            assert amdhsa.build(amdhsa.directives_of(ours, target), target) == ours
    for directives in refused.values():
        assert llvm_mc(name, [directives]).returncode == 1, directives
