"""Processor names, target ids and features."""

import shutil
import subprocess
from pathlib import Path

import pytest

from gpuasm.amd.isa import modes, processors, targets
from gpuasm.errors import TargetError


def test_every_processor_has_a_table_and_every_table_a_processor():
    assert targets.names() == list(processors.PROCESSORS)
    assert set(map(Path, targets.tables().values())) == set(Path(targets.TABLES).iterdir())


def test_an_alias_is_its_processor():
    assert targets.codec("tonga").arch == "gfx802"


def test_a_target_id_is_put_in_order():
    target = processors.target("gfx90a:xnack-:sramecc+")
    assert (target.sramecc, target.xnack, target.id) == (True, False, "gfx90a:sramecc+:xnack-")


@pytest.mark.parametrize(
    ("name", "features", "expected"),
    [
        ("gfx803", "", modes.WAVE64),
        ("gfx900", "-xnack", modes.WAVE64 | modes.XNACK),
        ("gfx1030", "", 0),
        ("gfx1030", "+wavefrontsize32,+wavefrontsize64", modes.ANY_WAVE),
        ("gfx1100", "", modes.TRUE16),
        ("gfx1100", "+wavefrontsize64, -real-true16", modes.WAVE64),
        ("gfx1200", "", 0),
        ("gfx1200", "-real-true16,+real-true16", modes.TRUE16),
        ("gfx1250", "+wavefrontsize64", modes.ANY_WAVE | modes.XNACK),
    ],
)
def test_features_set_the_modes(name, features, expected):
    assert modes.of(processors.target(name, features)) == expected


@pytest.mark.parametrize(
    ("name", "features", "message"),
    [
        ("gfx1104", "", "did you mean gfx11"),
        ("gfx701", "", "older than gfx801"),
        ("gfx90a:xnack", "", "bad target id"),
        ("gfx90a:", "", "bad target id"),
        ("gfx90a:xnack+:xnack-", "", "bad target id"),
        ("gfx1100:xnack+", "", "has no xnack"),
        ("gfx1100", "+wavefrontsize46", "did you mean wavefrontsize"),
    ],
)
def test_a_bad_name_is_refused(name, features, message):
    with pytest.raises(TargetError, match=message):
        targets.codec(name, features)


@pytest.mark.skipif(not shutil.which("llvm-mc-22"), reason="needs llvm-mc-22")
@pytest.mark.parametrize("name", [*processors.PROCESSORS, *processors.ALIASES])
def test_machine_and_version_are_those_of_llvm(name):
    source = ".byte " + ",".join(f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping"))
    command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={name}", "-filetype=obj"]
    elf = subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout
    chip = processors.processor(name)
    assert (elf[48], bool(elf[49] & 3), bool(elf[49] & 12)) == (chip.machine, chip.xnack, chip.sramecc)
    assert tuple(elf[64:67]) == chip.version
