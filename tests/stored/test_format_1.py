"""Exact source of format 1 builds the same bytes for good.

The archive pairs sources with their bytes: the examples' modules, and bare code for each table, with every
SASS form. A line leaves out the bits that have their default, so a solve that changes a default fails here.
Once the format is released the archive must not change: such a solve then needs a new format version, under
which older sources keep the older value.
"""

import tarfile
from pathlib import Path

import pytest

from gpuasm.api.assembly import assemble
from gpuasm.api.review import approve
from gpuasm.api.sources import Source

with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
    FILES = {member.name: archive.extractfile(member).read() for member in archive}


@pytest.mark.parametrize("name", [name.removesuffix(".s") for name in FILES if name.endswith(".s")])
def test_a_stored_source_builds_what_it_did(name):
    source = Source(FILES[f"{name}.s"], name, bare=name.startswith("bare/"))
    assert source.text.startswith(b".gpuasm 1\n")
    assembly = assemble(source, check=True)
    approve(assembly)
    assert assembly.data == FILES[f"{name}.bin"]


@pytest.mark.parametrize(
    ("arch", "line", "word"),
    [
        (
            "sm_90",
            "[B------:R-:W-:-:S01] F2FP.F16.E5M2.UNPACK_B.RZ R0, R1 ;",
            0x000FE200020184FF00000001FF00723E,
        ),
        (
            "sm_103",
            "[B012345:R-:W-:Y:S15] F2FP.F16.E2M1.UNPACK_B RZ, 0 {xor=0x8000000010000000000000000000000} ;",
            0x03FFDE00030402FF00000000FFFF783E,
        ),
    ],
)
def test_a_line_that_was_printed_otherwise_than_by_nvdisasm_builds_what_it_did(arch, line, word):
    source = Source(f".gpuasm 1\n.target {arch}\n{line}\n".encode(), bare=True)
    assert assemble(source).data == word.to_bytes(16, "little")
