"""Imports point down the layers only and form no circle, and the vendors have the same rooms."""

import ast
import subprocess
import sys
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import gpuasm

ROOT = Path(gpuasm.__file__).parent
#: From the top. A package may import itself and lower rows.
LAYERS = [
    ["cli"],
    ["solver", "reference"],
    ["api"],
    ["containers"],
    ["nvidia", "amd"],
    ["emulator"],
    ["program"],
    ["exact"],
    ["source"],
    ["elf"],
    ["isa"],
    ["host"],
    ["errors"],
]
DEPTH = {package: depth for depth, row in enumerate(LAYERS) for package in row}
#: These two only gather the public names and start the command.
ENTRIES = "gpuasm", "gpuasm.__main__"


def imported_names(path):
    """Also those inside functions, and those that only a type checker sees."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: a relative import would escape this test"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@cache
def imports():
    """The modules that each module imports."""
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in [*ROOT.rglob("*.py"), *ROOT.rglob("*.pyi")]
    }
    found = {}
    for module, path in paths.items():
        names = {name if name in paths else name.rpartition(".")[0] for name in imported_names(path)}
        if module not in ENTRIES:
            found[module] = {name for name in names if name in paths and name not in (module, *ENTRIES)}
    return found


def test_imports_point_down():
    wrong = []
    for module, names in imports().items():
        for name in names:
            here, there = module.split(".")[1], name.split(".")[1]
            if here != there and DEPTH[there] <= DEPTH[here]:
                wrong.append(f"{module} imports {name}")
    assert sum(map(len, imports().values())) > 100
    assert wrong == []


def test_imports_form_no_circle():
    try:
        TopologicalSorter(imports()).prepare()
    except CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))


def test_only_the_errors_lie_loose():
    assert {path.stem for path in ROOT.glob("*.py")} == {"__init__", "__main__", "errors"}


def test_the_vendors_have_the_same_rooms():
    nvidia, amd = (
        {path.parent.name for path in (ROOT / vendor).glob("*/__init__.py")} for vendor in ("nvidia", "amd")
    )
    assert amd == nvidia | {"llvm"}


def test_the_public_names_resolve():
    assert [name for name in gpuasm.__all__ if not hasattr(gpuasm, name)] == []


@pytest.mark.parametrize("arch", ["sm_90", "gfx1100"])
def test_decoding_imports_nothing_heavy(arch):
    program = f"import gpuasm, sys; gpuasm.disasm(bytes(16), {arch!r}); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"argparse", "rich", "yaml", "msgspec", "jinja2", "pygments", "zstandard"} & set(
        loaded.split()
    )
