"""Deleting any one declaration from exact source is an error, unless it is known to do no harm."""

import re
from functools import cache
from pathlib import Path

import pytest

import gpuasm

ROOT = Path(__file__).parents[2]
CUBIN, CODE_OBJECT = "examples/cuda/kernels.sm_90.s", "examples/amd/kernels.gfx942.s"
VARIABLES, RELOCATABLE = (
    f"tests/nvidia/exact/fixtures/{name}.s" for name in ("resolved.sm_80", "relocatable.sm_80")
)
#: Instructions, comments, and the lines of string tables, which are derived.
NO_DECLARATION = re.compile(r"\s*(\.\w+: )?(\[B|//|$|[a-z]+_\w+( |$)|\.debug_anchor|\.strings|\.registers)")
#: Sections in which nothing matters to a loader.
FOR_TOOLS = re.compile(r"debug|comment|strtab")
HARMLESS = re.compile(
    r"""\.balign|\.p2align\ 6|\.nops|\.fill|MAXREG_COUNT|FASTPATH|spill_count|dynamic_stack:\ false|relacount
    |\.section\ (\.rela?\.|\.AMDGPU)|\.symbol\ (?!.*bind=)|\.segment\ (gnu_|load.*reserved\.0)|\.place""",
    re.VERBOSE,
)


@cache
def source(path):
    text = (ROOT / path).read_text()
    return text if "\n.original\n" in text else gpuasm.build(text, check=False).disasm()


def edited(path, *edits):
    """Each edit is a pattern, and what replaces its first match."""
    text = source(path)
    for pattern, new in edits:
        text, count = re.subn(pattern, new, text, count=1)
        assert count, pattern
    return text


def messages(text, severity="error"):
    found = []
    try:
        gpuasm.build(text, warn=found.append)
    except gpuasm.AsmError as error:
        found = error.diagnostics
    return [each.message for each in found if each.severity == severity]


@pytest.mark.parametrize("path", [CUBIN, CODE_OBJECT, RELOCATABLE])
def test_each_line_in_turn(path):
    lines = source(path).splitlines()
    whole, section, tried, silent = gpuasm.build(source(path)).data, "", set(), []
    for number, line in enumerate(lines[: lines.index(".original")]):
        section = line.split(",")[0] if line.startswith((".section", ".segment")) else section
        if NO_DECLARATION.match(line) or FOR_TOOLS.search(section) or HARMLESS.search(line):
            continue
        is_header_segment = path == CODE_OBJECT and line.startswith(".segment phdr")
        if line in tried or is_header_segment:
            continue
        tried.add(line)
        try:
            if gpuasm.build("\n".join(lines[:number] + lines[number + 1 :])).data != whole:
                silent.append(line)
        except gpuasm.AsmError:
            pass
    assert len(tried) > 80
    assert silent == []


@pytest.mark.parametrize(
    ("path", "pattern", "new", "words"),
    [
        (CUBIN, r".*PARAM_CBANK.*\n", "", "have no EIATTR_PARAM_CBANK"),
        (CUBIN, r".*ordinal=2.*\n", "", "no EIATTR_KPARAM_INFO with ordinal=2"),
        (CUBIN, "ordinal=2", "ordinal=1", "repeat ordinal=1"),
        (CUBIN, "ordinal=2, offset=0x8", "ordinal=2, offset=0x6", "at 0x4 and 0x6 overlap"),
        (CUBIN, "ordinal=2, offset=0x8, size=8", "ordinal=2, offset=0x8, size=4", "bytes 12 to 15"),
        (CUBIN, "constant0.collatz, offset", "constant0.saxpy, offset", "in another section"),
        (CUBIN, "VERSION, half=257", "VERSION", "has lost its value"),
        (CUBIN, ", other=entry", "", "has lost its other="),
        (CUBIN, r", note=\S+", "", "has lost its note="),
        (CUBIN, r"load, flags=read\|exec", "load, flags=read", "lacks the flag exec"),
        (VARIABLES, r"(\.section \.nv\.constant3,.*\n)", r"\1.zero 16\n", "[moved-variable]"),
        (CODE_OBJECT, r".*kernarg_segment_align.*\n", "", "saxpy has no .kernarg_segment_align"),
        (CODE_OBJECT, "segment_align: 8", "segment_align: 12", "no power of two"),
        (CODE_OBJECT, "by_value", "by_valeu", "did you mean by_value"),
        (CODE_OBJECT, ".offset: 16", ".offset: 12", "at 8 and 12 overlap"),
        (CODE_OBJECT, ".name: evaluate", ".name: saxpy", "2 kernels have the .name saxpy"),
        (CODE_OBJECT, r"(?s)    \.metadata\n.*\.end_metadata\n", "", "the note of AMDGPU in .note is gone"),
        (CODE_OBJECT, "symtab, address_of=.dynsym", "symtab, address_of=.note", "address of .dynsym"),
        (CODE_OBJECT, "first=1", "first=3", "leaves out symbols"),
        (CODE_OBJECT, ", to=_ZL4sine", "", "leads nowhere"),
        (CODE_OBJECT, r".*0xb9500d01.*\n", "", "_ZL4sine has 32 bytes by its symbol, but only 0"),
        (
            CODE_OBJECT,
            r"(?s)\.section \.bss,.*?\n(.*)\.segment load.{1,50}from=\.bss\n",
            r"\1",
            "line of .bss is gone",
        ),
        (CODE_OBJECT, r".*ieee_mode.*\n", "", "write `.ieee_mode 0`"),
    ],
)
def test_one_mistake_gives_one_error(path, pattern, new, words):
    text = edited(path, (pattern, new))
    (message,) = messages(text)
    assert words in message


def test_a_loss_is_found_beside_an_edit_of_the_code():
    nop = "(?m)^saxpy:\n", "saxpy:\nNOP ;\n"
    (message,) = messages(
        edited(CUBIN, nop, (r"(?s)(\.nv\.info\.saxpy,.*?) *\.attribute EIATTR_SW_WAR, 8\n", r"\1"))
    )
    assert message.startswith("the EIATTR_SW_WAR of saxpy is gone")


def test_a_loss_that_is_meant():
    assert messages(edited(CODE_OBJECT, ("ieee_mode 1", "ieee_mode 0"))) == []
    lost = r".*EIATTR_SW_WAR.*\n", ""
    gpuasm.build(edited(CUBIN, lost), allow="lost-declaration")
    assert (
        messages(
            edited(CUBIN, lost, ("(?m)^dispatch:\n", "dispatch:\n.allow_in_function lost-declaration\n"))
        )
        == []
    )


def test_a_whole_kernel_may_go():
    edits = [(r"(?s)// =+ Kernel saxpy.*?(?=\.section \.nv\.info,)", "")]
    text = edited(CUBIN, *edits).replace("to=.text.saxpy", "to=.text.collatz")
    text = text.replace("to=.nv.constant0.saxpy", "to=.nv.constant0.collatz")
    text = re.sub(r"(?m)^ +\.(attribute|symbol|reloc).*saxpy.*\n", "", text)
    assert [each.name for each in gpuasm.build(text).kernels] == ["dispatch", "collatz"]


@pytest.mark.parametrize(("path", "padding"), [(CUBIN, r".*\.nops 8\n"), (CODE_OBJECT, r".*\.fill 256.*\n")])
def test_padding_rests_on_caution(path, padding):
    (message,) = messages(edited(path, (padding, "")), "warning")
    assert message.startswith("the padding after")


def test_check_needs_no_original_for_what_a_loader_cannot_read():
    module = gpuasm.build(
        edited(CODE_OBJECT, (r".*wavefront_size.*\n", ""), (r".*dynamic strsz.*\n", "")), check=False
    )
    assert sorted(each.rule for each in gpuasm.load(module.data)[0].check()) == ["malformed", "metadata"]


def test_the_same_code_needs_the_same_memory_and_registers():
    lds, data = (
        ("group_segment_fixed_size: 0", "group_segment_fixed_size: 512"),
        ("    s_endpgm\n", "s_endpgm\n.long 0xffffffff\n"),
    )
    text = gpuasm.build(
        edited(CODE_OBJECT, lds, data, ("s_endpgm", "v_mov_b32 v20, 0\ns_endpgm")), check=False
    ).disasm()
    (message,) = messages(text.replace(".group_segment_fixed_size 512", ".group_segment_fixed_size 256"))
    assert "has fallen from 512 to 256" in message
    (message,) = messages(text.replace(".vgpr_count 24", ".vgpr_count 16"))
    assert message.endswith("[register-limit]")


LOADS = """
.target sm_90
.kernel k
.param at, ptr
LDC.64 R2, at
[B0-----:R-:W2:-:S01] LDG.E R4, [R2.64]
[B------:R-:W3:-:S02] LDG.E R5, [R2.64+0x4]
[B---3--:R-:W-:-:S05] FADD R5, R5, R5
[B--2---:R-:W-:-:S05] FADD R4, R4, R5
STG.E [R2.64], R4
EXIT
.end_kernel
"""


@pytest.mark.parametrize("edit", [(":W2:", ":W-:"), ("[B--2---", "[B------")])
def test_a_deleted_barrier_or_wait_is_an_error_although_a_later_load_was_waited_for(edit):
    text = gpuasm.build(LOADS).disasm().replace(*edit)
    (message,) = messages(text)
    assert message.startswith("FADD reads R4 before")
