"""Every command with `--arch` and `--kernel` names the globs that matched nothing."""

import struct
from pathlib import Path

import pytest

import gpuasm
from gpuasm.elf import records, writer
from gpuasm.elf.reader import Elf
from tests import commands

EXAMPLES = Path(__file__).parents[2] / "examples"
WHOLE = ["ls", "ls --json", "extract -o modules"]
CODE = ["dis", "dis --style vendor", "dis --json", "check", "cfg"]


@pytest.fixture(scope="module")
def modules():
    return [gpuasm.build(EXAMPLES / name).data for name in ("cuda/kernels.sm_90.s", "amd/kernels.gfx942.s")]


@pytest.fixture
def run(modules, tmp_path, monkeypatch):
    """Gives the exit status, the output and the warnings of a command on a library."""
    ptx = b".version 8.0\n.target sm_80\n.entry only_ptx()\n{\n}\n"
    entry = struct.pack("<HHIQ12xI32x", 1, 257, 64, len(ptx), 80) + ptx
    data = b"".join(modules) + struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry
    sections = [records.Section(), records.Section(".rodata", records.SHT_PROGBITS)]
    (tmp_path / "lib.so").write_bytes(writer.link(records.Header(machine=62), sections, [b"", data]))
    monkeypatch.chdir(tmp_path)

    def run(words):
        result = commands.invoke([*words.split(), "lib.so"])
        warnings = [line.partition("gpuasm: warning: ")[2] for line in result.stderr.splitlines()]
        return result.exit_code, result.stdout, list(filter(None, warnings))

    return run


@pytest.mark.parametrize("command", WHOLE + CODE)
def test_a_glob_that_matches_nothing_beside_one_that_does_is_a_warning(run, command):
    good = f"{command} --arch sm_90 --arch gfx9* --kernel saxpy --kernel sax*"
    status, output, warnings = run(good)
    assert (status, warnings) == (0, [])
    status, same, warnings = run(f"{good} --arch sm_86 --kernel typo --kernel typo")
    assert (status, same) == (0, output)
    assert sorted(warnings) == [
        f"--arch sm_86 matches no {'module' if command in WHOLE else 'machine code'}",
        "--kernel typo matches no kernel",
    ]


@pytest.mark.parametrize("command", WHOLE + CODE)
@pytest.mark.parametrize("globs", ["--arch sm_86 --arch sm_89", "--kernel typo --kernel other"])
def test_globs_that_leave_nothing_are_an_error(run, command, globs):
    assert run(f"{command} {globs}")[::2] == (1, [])


@pytest.mark.parametrize("command", WHOLE + CODE)
def test_ptx_is_a_match_only_where_it_is_taken(run, command):
    warnings = run(f"{command} --arch sm_80 --arch sm_90 --kernel only_ptx --kernel saxpy")[2]
    assert len(warnings) == (0 if command in WHOLE else 2)


def test_a_function_that_is_listed_beside_a_kernel_is_a_match(run, modules):
    (name,) = (symbol.name for symbol in Elf(modules[1]).symbols() if "horner" in symbol.name and symbol.size)
    _, output, warnings = run("dis --style vendor --arch gfx942 --kernel saxpy --kernel *horner*")
    assert (f"<{name}>:" in output, warnings) == (True, [])
