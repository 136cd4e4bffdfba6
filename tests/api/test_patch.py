"""`replace` keeps what the host code relies on, and loses no edit."""

import fcntl
import os
import re
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pytest

import gpuasm
from gpuasm.cli import replace, streams
from gpuasm.host import inplace
from tests import commands

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def cubin():
    return gpuasm.build(EXAMPLES / "cuda" / "kernels.sm_90.s").data


def fatbin(*modules):
    entries = b""
    for data in modules:
        padded = data + bytes(-len(data) % 8)
        entries += struct.pack("<HHIQ12xI32x", 2 if data[0] == 0x7F else 1, 257, 64, len(padded), 90) + padded
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def marked(cubin, mark):
    """With another last byte, which pads a program header."""
    return cubin[:-1] + bytes([mark])


def marks(path):
    return [module.data[-1] for module in gpuasm.load(path)]


def test_replace_returns_the_bytes_and_warns(cubin, tmp_path):
    (path := tmp_path / "lib.fatbin").write_bytes(original := fatbin(cubin, b".target sm_90\n"))
    first, _ = gpuasm.load(path)
    (edited,) = gpuasm.load(marked(cubin, 1))
    for module in (edited, edited.data, bytearray(edited.data)):
        with pytest.warns(gpuasm.AsmWarning, match="also holds PTX") as caught:
            assert gpuasm.replace(path, {first.name: module}) == fatbin(edited.data, b".target sm_90\n")
        assert caught[0].filename == __file__
    assert path.read_bytes() == original
    with pytest.raises(gpuasm.Error, match="the file has no module of this name"):
        gpuasm.replace(original, {"other": edited})
    with pytest.raises(TypeError, match="by name"):
        gpuasm.replace(original, [edited])


def wider_parameter(example, data):
    if example.startswith("cuda"):
        record = rb"(?s)(\x04\x17\x0c\0.{8}\0\xf0)\x11"  # the attribute of a parameter of four bytes
        return re.sub(record, lambda found: found[1] + b"\x21", data, count=1)
    return data.replace(b"\xa5.size\x04\xab.value_kind\xa8by_", b"\xa5.size\x08\xab.value_kind\xa8by_", 1)


@pytest.mark.parametrize("example", ["cuda/kernels.sm_90.s", "amd/kernels.gfx942.s"])
def test_other_parameters_need_force(example, tmp_path):
    original = gpuasm.build(EXAMPLES / example).data
    edited = wider_parameter(example, original)
    (library := tmp_path / "k").write_bytes(original)
    (module := tmp_path / gpuasm.load(library)[0].name).write_bytes(edited)
    command = ["replace", str(library), str(module), "-o", str(library)]

    result = commands.invoke(command)
    assert (result.exit_code, library.read_bytes()) == (1, original)
    assert re.search(r"error: .* parameters of \w+ differ .* has 8 bytes .* had 4 .* --force", result.stderr)
    with pytest.raises(gpuasm.Error, match="force=True"):
        gpuasm.replace(library, {module.name: edited})

    result = commands.invoke([*command, "--force"])
    assert (result.exit_code, library.read_bytes()) == (0, edited)
    assert "warning: " in result.stderr


def run_together(library, edits, monkeypatch):
    """Starts a run for each edit, and lets none go on until all have read the library."""
    barrier, turn = threading.Barrier(len(edits), timeout=60), inplace.turn

    def turn_when_all_have_read(path):
        barrier.wait()
        return turn(path)

    monkeypatch.setattr(inplace, "turn", turn_when_all_have_read)
    monkeypatch.setattr(streams, "_ending_in_order", nullcontext)  # signals need the main thread
    with ThreadPoolExecutor(len(edits)) as pool:
        runs = []
        for mark, (number, data) in enumerate(edits, 1):
            (path := library.with_name(f"edit{mark}.{number}.sm_90.cubin")).write_bytes(marked(data, mark))
            runs.append(pool.submit(replace.command, str(library), [str(path)], str(library), False))
    return [run.exception() for run in runs]


def test_runs_in_place_keep_each_other_s_edits(cubin, tmp_path, monkeypatch):
    (library := tmp_path / "lib.fatbin").write_bytes(fatbin(*[cubin] * 4))
    assert run_together(library, [(number, cubin) for number in (1, 2, 3, 4)], monkeypatch) == [None] * 4
    assert marks(library) == [1, 2, 3, 4]


def test_of_two_runs_on_one_module_the_later_is_refused(cubin, tmp_path, monkeypatch):
    (library := tmp_path / "lib.fatbin").write_bytes(fatbin(cubin))
    errors = run_together(library, [(1, cubin)] * 2, monkeypatch)
    (error,) = filter(None, errors)
    assert "another run has just replaced this module" in str(error)
    assert marks(library) == [errors.index(None) + 1]


def test_a_change_is_noticed_where_there_are_no_locks(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError("no locks")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    (path := tmp_path / "file").touch()
    with inplace.turn(str(path)) as turn:
        turn.require_unchanged()
        (tmp_path / "new").touch()
        os.replace(tmp_path / "new", path)
        with pytest.raises(gpuasm.Error, match="another program changed this"):
            turn.require_unchanged()


def test_parameters_are_compared_where_the_code_cannot_be_decoded(cubin):
    original = cubin[:49] + bytes([61]) + cubin[50:]
    (module,) = gpuasm.load(original)
    assert module.arch == "sm_61"
    with pytest.raises(gpuasm.Error, match=r"parameters of \w+ differ"):
        gpuasm.replace(original, {module.name: wider_parameter("cuda", original)})
