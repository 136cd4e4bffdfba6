"""NVIDIA's compiler, a browser, and the fuzz tests' driver, which is quick without `--fuzz-seconds`."""

import random
import shutil
import subprocess
import time
from itertools import count

import pytest

import gpuasm


def pytest_addoption(parser):
    parser.addoption("--fuzz-seconds", type=float, default=0, help="processor time for each fuzz test")
    parser.addoption("--fuzz-seed", default="0", help="picks the fuzz tests' inputs")


def pytest_collection_modifyitems(items):
    for item in items:
        if "fuzz" in item.fixturenames:
            item.add_marker("fuzz")


@pytest.fixture
def fuzz(request):
    """`for rng in fuzz(rounds)` gives each round its own generator. A failure's report names the round."""
    seconds, seed = request.config.getoption("--fuzz-seconds"), request.config.getoption("--fuzz-seed")
    done = 0

    def rounds(quick):
        nonlocal done
        end = time.process_time() + seconds
        for done in count():
            if done >= quick and time.process_time() >= end:
                return
            yield random.Random(f"{seed}:{done}")

    yield rounds
    print(f"{request.node.name}: round {done} of seed {seed}")


@pytest.fixture(scope="session")
def nvcc(tmp_path_factory):
    """`nvcc(source, arch, *flags)` is the module that CUDA, or with `suffix="ptx"` PTX, compiles to."""
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")

    def compiled(source, arch, *flags, suffix="cu"):
        folder = tmp_path_factory.mktemp("nvcc")
        (folder / f"kernels.{suffix}").write_text(source)
        command = ["nvcc", "-cubin", f"-arch={arch}", *flags, f"kernels.{suffix}", "-o", "kernels.cubin"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return gpuasm.load(folder / "kernels.cubin")[0]

    return compiled


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test on any message in the console, and on any request that fails."""
    page, problems = browser.new_page(offline=True), []
    page.set_default_timeout(120_000)  # for a busy machine
    for event in ("console", "pageerror", "requestfailed"):
        page.on(event, lambda problem: problems.append(problem))
    yield page
    page.close()
    assert problems == []
