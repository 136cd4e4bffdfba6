"""The .nv.merc sections are left out of a module whose edit they would undo, or cannot follow."""

import re
import shutil
import subprocess

import pytest

import gpuasm
from gpuasm.elf.reader import Elf

NOP = "[B------:R-:W-:-:S01] NOP ;\n"
RENUMBERING = {
    "renamed": lambda source: source.replace("saxpy", "axpy"),
    "symbol": lambda source: source.replace("    .symbol saxpy,", ".symbol mark, at=saxpy\n.symbol saxpy,"),
    "section": lambda source: source + ".section .extra, index=9\n",
    "last section": lambda source: source + ".section .extra\n",
    "strings": lambda source: source.replace('".symtab_shndx", ', ""),
    "asked": lambda source: re.sub(r"(\.nv\.merc\.symtab.*original=)\w+", r"\g<1>0", source),
}
RELOCATABLE_EDITS = {
    "code": lambda source: source.replace("\ngather:\n", f"\ngather:\n{NOP}"),
    "variable": lambda source: source.replace("\nweights:\n", "\n.zero 16\nweights:\n"),
    "attribute": lambda source: source.replace("MAXREG_COUNT, half=255", "MAXREG_COUNT, half=64"),
}


def build(source, **options):
    """The module's bytes, whether it has kept its second form, and what was said about that."""
    messages = []
    data = gpuasm.build(source, warn=messages.append, **options).data
    elf = Elf(data)
    is_kept = any("merc" in section.name for section in elf.sections)
    assert elf.header.flags & 0xFF == (2 if is_kept else 4)
    return data, is_kept, [each.message for each in messages if ".nv.merc" in each.message]


@pytest.mark.parametrize("edit", RENUMBERING.values(), ids=RENUMBERING)
def test_it_cannot_follow_new_numbers(sources, edit):
    source = edit(sources["kernels.sm_100"])
    data, is_kept, (note,) = build(source)
    assert not is_kept
    assert note.endswith("cannot follow the edit; the module now runs only on sm_100")
    again = gpuasm.load(data)[0].disasm()
    assert "FASTPATH" not in again
    assert build(again) == (data, False, [])
    assert build(re.sub(r"(\.nv\.merc\.symtab.*), original=\w+", r"\1", source))[1:] == (True, [])


def test_it_cannot_follow_an_attribute(sources):
    assert not build(sources["kernels.sm_100"].replace("MAXREG_COUNT, half=255", "MAXREG_COUNT, half=64"))[1]


def test_segments_and_places_that_name_it(sources):
    source = RENUMBERING["asked"](sources["kernels.sm_100"])
    named = source.replace("to=.nv.constant0.saxpy", "to=.nv.merc.symtab")
    named += ".segment load, from=.nv.merc.symtab\n.place @section_headers, after=.nv.merc.symtab\n"
    assert "to=.nv.merc.symtab" in named
    assert build(named) == build(source)


def test_a_variable_of_a_linked_module_cannot_move(sources):
    source = sources["kernels.sm_100"]
    moved = source.replace("section=@undefined, value=0x40", "section=@undefined, value=0x50")
    assert moved != source
    assert not build(moved)[1]


@pytest.mark.parametrize("edit", RELOCATABLE_EDITS.values(), ids=RELOCATABLE_EDITS)
def test_nvlink_would_undo_any_edit(sources, edit):
    source = sources["variables.sm_100"]
    assert build(source)[1:] == (True, [])
    _, is_kept, (note,) = build(edit(source))
    assert not is_kept
    assert "left out" in note


@pytest.mark.parametrize("name", ["kernels.sm_100", "kernels.sm_120", "variables.sm_100"])
def test_any_change_of_code_leaves_it_out(sources, name):
    source = sources[name]
    unchecked = re.sub(r"(\.nv\.merc\.symtab.*), original=\w+", r"\1", source)
    assert build(source)[1:] == (True, [])
    assert not build(source, schedule=True)[1]
    for each in source, unchecked:
        assert not build(each.replace("S01]", "S02]", 1))[1]


def test_an_edit_of_code_is_read_once(sources, capsys):
    assert not build(sources["kernels.sm_100"].replace("S01]", "S02]", 1) + '.print "read"\n')[1]
    assert capsys.readouterr().out == "read\n"


def links_sm_100():
    return shutil.which("nvlink") and b"sm_100" in subprocess.check_output(["nvlink", "--help"])


@pytest.mark.skipif(not links_sm_100(), reason="needs an nvlink that knows sm_100")
def test_the_edit_survives_a_link(sources, tmp_path):
    edited, linked = tmp_path / "edited.cubin", tmp_path / "linked.cubin"
    source = sources["variables.sm_100"].replace("\ngather:\n", "\ngather:\nMOV R4, 0x12345 ;\n")
    edited.write_bytes(build(source)[0])
    subprocess.run(["nvlink", "-arch=sm_100", edited, "-o", linked], check=True, capture_output=True)
    before, after = (
        re.findall(r"\] +([A-Z]\w+)", gpuasm.load(each)[0].disasm()) for each in (edited, linked)
    )
    assert before == after
    assert "MOV R4, 0x12345 ;" in gpuasm.load(linked)[0].disasm()
