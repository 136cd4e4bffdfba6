"""A newcomer's ordinary mistakes get one helpful line, and cost no file."""

import re
import struct
from pathlib import Path

import pytest

import gpuasm
from gpuasm.elf import records, writer
from tests import commands

EXAMPLES = Path(__file__).parents[2] / "examples"
SASS = (EXAMPLES / "cuda" / "kernels.sm_90.s").read_text()
AMD = (EXAMPLES / "amd" / "kernels.gfx942.s").read_text()
PTX = "//\n// Generated\n//\n\n.version 9.0\n.target sm_90\n.visible .entry k()\n{\n  ret;\n}\n"
CUDA = "#include <cstdio>\n__global__ void k(float *x) { x[0] = 1; }\n"
LLVM_IR = '; ModuleID = k\ntarget triple = "amdgcn-amd-amdhsa"\ndefine void @k() {\n  ret void\n}\n'
LAUNCH = "--block 32 32 2.0 random:32 zeros:32"


def run(words):
    return commands.invoke(words.split())


def library(*modules):
    sections = [records.Section(), records.Section(".rodata", records.SHT_PROGBITS)]
    return writer.link(records.Header(machine=62), sections, [b"", b"".join(modules)])


def fatbin(*modules):
    entries = b"".join(struct.pack("<HHIQ12xI32x", 2, 257, 64, len(data), 90) + data for data in modules)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def cubin_of(*kernels, line="NOP"):
    blocks = [f".kernel {name}\n{line} ;\nEXIT ;\n.end_kernel\n" for name in kernels]
    return gpuasm.build("".join(blocks), arch="sm_90").data


@pytest.fixture(scope="module")
def cubin():
    return gpuasm.build(SASS).data


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, cubin):
    monkeypatch.chdir(tmp_path)
    Path("k.s").write_text(SASS.replace("FFMA R7, R2, UR6, R7 ;", "FFMA R7, R2, UR6, R7 ; NOP ;"))
    Path("k.cubin").write_bytes(cubin)
    Path("k.cu").write_text(CUDA)
    other_target = gpuasm.build(EXAMPLES / "cuda" / "kernels.sm_80.s").data
    Path("lib.so").write_bytes(library(cubin_of("other"), other_target, cubin))


@pytest.mark.parametrize(
    "command",
    [
        "dis {}",
        "ls {}",
        "asm {} -o out",
        "asm {} -o out --arch gfx942",
        "asm {} -o out --raw --arch sm_90",
        "check {}",
        "cfg {} --arch sm_90",
        "stats {} --arch gfx942",
        "diff k.cubin {}",
        "run {} --block 1",
        "mc -mcpu=gfx942 {}",
    ],
)
@pytest.mark.parametrize(
    ("name", "data", "kind"),
    [
        ("in", PTX.encode(), "PTX"),
        ("in", CUDA.encode(), "C or C++ source"),
        ("in.cpp", b"int main() { return 0; }\n", "C or C++ source"),
        ("in", LLVM_IR.encode(), "LLVM IR"),
        ("in", b"BC\xc0\xde\x35\x14\0\0", "LLVM bitcode"),
        ("in", b"\x93NUMPY\x01\0v\0{", "a NumPy array"),
        ("in", SASS.encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_wrong_kind_of_file_gets_one_line(command, name, data, kind):
    Path(name).write_bytes(data)
    result = run(command.format(name))
    (line,) = result.output.splitlines()
    assert (result.exit_code, f"this is {kind}" in line) == (1, True)


@pytest.mark.parametrize("quoted", [PTX, CUDA, LLVM_IR])
def test_a_language_that_a_comment_quotes_hides_no_error(quoted):
    Path("in.s").write_text(f"/*\n{quoted}*/\nFADDD R0, R1, R2 ;\n")
    assert "unknown instruction 'FADDD'" in run("asm in.s --raw --arch sm_90 -o out").stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("ls k.s", "this is source, not a module"),
        ("asm k.s --raw -o out", "leave out --raw"),
        ("asm excerpt.s -o out", "this is an excerpt"),
        ("diff k.cubin excerpt.s", "this is an excerpt"),
        ("asm empty -o out", "the file is empty"),
        ("replace lib.so k.s -o out", "first build it with `gpuasm asm`"),
        ("replace lib.so k.cubin -o out", "it has kernels of lib.3.sm_90.cubin"),
        ("stats k.cubin k.s", "is a second file"),
        ("run k.cubin saxpy --block 1", "use --kernel"),
    ],
)
def test_a_file_for_another_command_gets_one_line(command, cause):
    run("dis k.cubin --kernel saxpy -o excerpt.s")
    Path("empty").touch()
    (line,) = run(command).output.splitlines()
    assert cause in line


@pytest.mark.parametrize(("command", "kind"), [("dis k.cubin", "an ELF file"), ("check k.s", "text")])
def test_raw_warns_of_what_is_hardly_bare_code(command, kind):
    assert f"is {kind}, but --raw" in run(f"{command} --raw --arch sm_90").stderr


@pytest.mark.parametrize(
    "command",
    [
        "cfg k.cubin -o k.cubin",
        "cfg k.s -o k.cubin",
        "dis lib.so -o k.cubin",
        "dis k.cubin -o lib.so",
        "dis k.cubin -o k.cu",
        "asm k.s -o lib.so",
        "asm k.s -o k.cu",
        "stats k.cubin --html k.s",
        "stats k.s --html k.cubin",
        "replace lib.so lib.3.sm_90.cubin -o k.s",
        "replace lib.so lib.3.sm_90.cubin -o k.cubin",
        "mc -mcpu=gfx942 -filetype=obj amd.s -o amd.s",
        "extract lib.so -o k.s",
        f"run k.cubin --kernel saxpy {LAUNCH} -o k.s",
    ],
)
def test_a_slip_in_the_output_costs_no_file(command, cubin):
    Path("lib.3.sm_90.cubin").write_bytes(cubin)
    Path("amd.s").write_text("s_endpgm\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(command)
    assert re.search("overwrite|not as `dis` wrote it|takes a folder", result.stderr)
    assert result.exit_code
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "asm k.s -o out",
        "dis k.cubin -o out",
        "dis k.cubin --style vendor -o out",
        "cfg k.s -o out",
        "stats k.s --html out",
        "replace lib.so lib.3.sm_90.cubin -o out",
        "replace k.cubin lib.1.sm_90.cubin -o out",
    ],
)
def test_a_command_overwrites_its_own_output(command, cubin):
    Path("lib.1.sm_90.cubin").write_bytes(cubin)
    Path("lib.3.sm_90.cubin").write_bytes(cubin)
    assert [run(command).exit_code for _ in range(2)] == [0, 0]


def test_replace_warns_of_an_earlier_edit_that_it_drops():
    Path("two").write_bytes(fatbin(cubin_of("a"), cubin_of("b")))
    Path("two.1.sm_90.cubin").write_bytes(cubin_of("a", line="MOV R0, RZ"))
    Path("two.2.sm_90.cubin").write_bytes(cubin_of("b", line="MOV R0, RZ"))
    assert run("replace two two.1.sm_90.cubin -o out").stderr == ""
    assert "out had an edit of two.1.sm_90.cubin," in run("replace two two.2.sm_90.cubin -o out").stderr
    assert run("replace two two.1.sm_90.cubin two.2.sm_90.cubin -o out").stderr == ""


@pytest.mark.parametrize("files", ["lib.so k.s", "k.s lib.so", "lib.so k.s --arch sm_90"])
def test_a_source_is_compared_with_its_own_module_of_a_library(files):
    result = run(f"diff --brief {files}")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "2 identical, 1 equivalent")


def test_a_module_is_compared_with_that_of_its_own_features():
    source = ".kernel k\n{}\ns_endpgm\n.end_kernel\n"
    with_xnack = gpuasm.build(source.format("v_mov_b32 v1, 1"), arch="gfx90a:xnack+").data
    without = gpuasm.build(source.format("v_mov_b32 v1, 2"), arch="gfx90a:xnack-").data
    assert [each.verdict for each in gpuasm.diff(library(with_xnack, without), without)] == ["identical"]


def test_a_module_without_one_counterpart_is_refused():
    with pytest.raises(gpuasm.Error, match="no module of the library for sm_90 has a kernel"):
        gpuasm.diff(fatbin(cubin_of("a"), cubin_of("b")), cubin_of("c"))
    with pytest.raises(gpuasm.Error, match="both fit the other file"):
        gpuasm.diff(fatbin(cubin_of("a"), cubin_of("a", line="MOV R0, RZ")), cubin_of("a"))


def test_a_module_out_of_a_library_is_compared_with_its_counterpart():
    both = fatbin(cubin_of("a"), cubin_of("b"))
    assert [(each.name, each.verdict) for each in gpuasm.diff(both, gpuasm.load(both)[1])] == [
        ("b", "identical")
    ]


def test_build_says_when_its_text_is_the_name_of_a_file():
    with pytest.raises(gpuasm.AsmError, match="the name of a file"):
        gpuasm.build("k.s")


def test_a_library_that_has_lost_a_module_differs():
    found = gpuasm.diff(fatbin(cubin_of("a"), cubin_of("b")), fatbin(cubin_of("a")))
    assert {each.name: each.verdict for each in found} == {"a": "identical", "b": "removed"}


def test_against_takes_the_target_and_the_kernel_from_the_first_file():
    assert run(f"run k.s --against lib.so --kernel saxpy {LAUNCH}").exit_code == 0
    Path("one").write_bytes(cubin_of("other"))
    assert run("run one --against lib.so --block 1").exit_code == 0


def test_run_names_the_module_where_several_have_the_kernel():
    Path("two").write_bytes(fatbin(cubin_of("a"), cubin_of("a", "b")))
    assert "that of two.1.sm_90.cubin runs" in run("run two --kernel a --block 1").stderr


def test_long_names_to_pick_from_get_a_line_each():
    Path("many").write_bytes(cubin_of(*(f"a_kernel_with_a_long_name_{number}" for number in range(10))))
    lines = run("run many --block 1").stderr.splitlines()
    assert (len(lines), lines[-1]) == (10, "  and 2 more")


@pytest.mark.parametrize("command", ["ls", "dis", "check", "stats", "run --block 1", "diff k.cubin"])
@pytest.mark.parametrize(
    ("given", "meant"),
    [("saxpi", "saxpy"), ("SAXPY", "saxpy"), ("axp", "'*axp*'"), ("ns::Axp<int>", "'*axp*'")],
)
def test_a_misspelt_kernel_gets_a_suggestion(command, given, meant):
    assert f"did you mean {meant}?" in run(f"{command} lib.so --kernel {given}").stderr


@pytest.mark.parametrize(
    ("source", "arch"),
    [(SASS, "SM_90"), (SASS, "sm90"), (SASS, "sm_9*"), (AMD, "GFX942")],
    ids=lambda text: text[:9],
)
def test_a_source_takes_the_spellings_of_arch_that_a_module_does(source, arch):
    Path("in.s").write_text(source)
    assert run(f"check in.s --arch {arch}").exit_code == 0
    assert "not sm_8*" in run("check in.s --arch sm_8*").stderr


def test_arch_takes_a_target_as_a_file_name_spells_it():
    module = gpuasm.build(".kernel k\ns_endpgm\n.end_kernel\n", arch="gfx90a:xnack-")
    Path("in").write_bytes(module.data)
    assert "in.1.gfx90a_xnack-.co" in run("ls in --arch gfx90a_xnack-").stdout


@pytest.mark.parametrize("text", [SASS, AMD], ids=["nvidia", "amd"])
def test_two_modules_in_one_source_get_one_error(text):
    Path("two.s").write_text(text + text)
    result = run("asm two.s -o out")
    assert result.exit_code == 1
    assert re.findall("error: (.*)", result.stderr) == [
        "a module has one .elf line; give each module a source of its own"
    ]


def test_a_message_about_the_whole_source_names_its_file():
    Path("bare.s").write_text("s_endpgm\ns_branch nowhere\n")
    result = run("asm bare.s --arch gfx900 -o out")
    assert result.exit_code == 1
    assert "bare.s:1:1: warning: this module has no kernel" in result.stderr
