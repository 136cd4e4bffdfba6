"""Imports point down the layers only, and the vendors never import each other."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import gpuasm

ROOT = Path(gpuasm.__file__).parent
#: From the top. A package may import itself and lower rows. "" is the modules beside `__init__.py`.
LAYERS = [
    ["cli"],
    ["solver", "reference"],
    [""],
    ["nvidia", "amd"],
    ["analysis"],
    ["source"],
    ["elf"],
    ["isa"],
]
DEPTH = {package: depth for depth, row in enumerate(LAYERS) for package in row}


def package_of(module):
    name = module.removeprefix("gpuasm").removeprefix(".").partition(".")[0]
    return name if (ROOT / name).is_dir() else ""


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: a relative import would escape this test"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    edges = {
        (path.relative_to(ROOT), name)
        for path in ROOT.rglob("*.py")
        for name in imported(path)
        if name.startswith("gpuasm.") and path.name != "__main__.py"
    }
    wrong = []
    for path, name in edges:
        here, there = "".join(path.parts[:-1][:1]), package_of(name)
        if here != there and DEPTH[there] <= DEPTH[here]:
            wrong.append(f"{path} imports {name}")
    assert len(edges) > 100
    assert wrong == []


def test_the_public_names_resolve():
    assert [name for name in gpuasm.__all__ if not hasattr(gpuasm, name)] == []


@pytest.mark.parametrize("arch", ["sm_90", "gfx1100"])
def test_decoding_imports_nothing_heavy(arch):
    program = f"import gpuasm, sys; gpuasm.disasm(bytes(16), {arch!r}); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"click", "rich", "yaml", "msgspec", "jinja2", "pygments", "zstandard"} & set(loaded.split())
