"""A quick round of `benchmarks/llvm_hazards.py`: what llc-22 inserts is a finding once taken out."""

import runpy
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("llc-22"), reason="needs llc-22")

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "llvm_hazards.py"))


@pytest.mark.parametrize("target", BENCHMARK["TARGETS"])
def test_against_llvm(target):
    result = BENCHMARK["compare"](target, 120, 0)
    assert (result.errors, result.unmended) == ([], [])
    # LLVM inserts a few that nothing needs.
    assert result.found.total() >= 0.9 * result.inserted.total() > 10
