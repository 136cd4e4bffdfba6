"""Exact source of format 2 passes the check and builds the same bytes for good.

The archive is laid out as that of format 1, and must not change either. It adds edited sources, and bare code
for the tables that format 1 lacked. A `.kernel` block has no bytes beside it, because a later release may
allocate and schedule it better.
"""

import tarfile
from pathlib import Path

import pytest

import gpuasm
from gpuasm.api.assembly import assemble
from gpuasm.api.review import approve
from gpuasm.api.sources import Source

with tarfile.open(Path(__file__).with_name("format-2.tar.xz")) as archive:
    FILES = {member.name: archive.extractfile(member).read() for member in archive}


@pytest.mark.parametrize("name", [name.removesuffix(".s") for name in FILES if name.endswith(".s")])
def test_a_stored_source_builds_what_it_did(name):
    source = Source(FILES[f"{name}.s"], name, bare=name.startswith("bare/"))
    assert source.text.startswith(b".gpuasm 2\n")
    assembly = assemble(source, check=True)
    approve(assembly)
    assert assembly.data == FILES[f"{name}.bin"]


@pytest.mark.parametrize(("name", "arch"), [("sgemm.sass", "sm_90"), ("sgemm.amd", "gfx942")])
def test_a_stored_kernel_block_builds(name, arch):
    (kernel,) = gpuasm.build(FILES[f"written/{name}"].decode(), arch=arch).kernels
    assert kernel.name == "sgemm"
