"""The names of NVIDIA targets."""

from pathlib import Path

import pytest

from gpuasm.errors import TargetError
from gpuasm.nvidia.isa import targets


def test_every_target_has_a_table():
    assert targets.names() == list(targets.TARGETS)
    assert {path.stem for path in Path(targets.TABLES).iterdir()} == set(targets.TARGETS.values())


@pytest.mark.parametrize("name", ["sm_90a", "SM90a", " SM_90A ", "compute_90a"])
def test_spellings(name):
    assert targets.codec(name).arch == "sm_90a"


@pytest.mark.parametrize(
    ("name", "nearest"), [("sm_90f", "sm_90"), ("sm_122", "sm_12"), ("90", "sm_90"), ("", "sm_")]
)
def test_an_unknown_name_gets_the_nearest(name, nearest):
    with pytest.raises(TargetError, match=f"the nearest are {nearest}"):
        targets.codec(name)


def test_there_are_no_features():
    with pytest.raises(TargetError, match="no features"):
        targets.codec("sm_90", "+xnack")
