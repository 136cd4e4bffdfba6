"""Our own kernels, as exact source made from nvcc's output."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent
PATHS = sorted([*(HERE.parents[2] / "examples" / "cuda").glob("*.s"), *(HERE / "fixtures").glob("*.s")])
SOURCES = {path.stem: path.read_text() for path in PATHS}


@pytest.fixture
def sources():
    """By name, such as `kernels.sm_90`."""
    return SOURCES


@pytest.fixture(params=SOURCES)
def source(request):
    return SOURCES[request.param]
