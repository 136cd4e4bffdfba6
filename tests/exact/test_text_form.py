"""An ELF file as source: what is derived, what is kept, and what is refused."""

import pytest

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import AsmError, FormatError

SOURCE = """\
.gpuasm 1
.elf type=relocatable, names=.names
.section .text, flags=alloc|exec, align=16
    .long 1
first:
    .long 2
.Luse:
    .quad 0
.Lend:
    .pin 16, "something counts on it"
.section .bss, type=nobits, flags=alloc|write, align=8
buffer:
    .zero 100
.section .rela.text, type=rela, align=8, link=.symtab, info=.text
    .reloc .Luse, ABS64, first, to=.Lend
    .reloc .Luse + 4, 77, outside, addend=-4
.section .symtab, type=symtab, align=8, link=.names
    .symbol .text, name="", type=section
    .symbol buffer, type=object, size=100
    .symbol again, name="buffer", at=.Lend
    .symbol first, type=function, bind=global, other=hidden, end=.Lend
    .symbol outside, bind=weak, section=@undefined
    .symbol "odd \\"name\\"\\n\\377", bind=global, section=@absolute, value=7
.section .names, type=strtab
.segment load, flags=read|exec, align=16, from=.text
.segment load, flags=read|write, align=8, from=.bss
"""
UNPINNED = SOURCE.replace('    .pin 16, "something counts on it"\n', "")


def test_tables_are_built_from_names(neutral):
    elf = Elf(neutral.build(SOURCE))
    assert [(s.name, s.section, s.value, s.size) for s in elf.symbols()[1:]] == [
        ("", 1, 0, 0),
        ("buffer", 2, 0, 100),
        ("buffer", 1, 16, 0),
        ("first", 1, 4, 12),
        ("outside", 0, 0, 0),
        ('odd "name"\n\udcff', records.SHN_ABS, 7, 0),
    ]
    assert elf.find(".symtab").info == 4
    assert elf.relocations(elf.find(".rela.text")) == [(8, 3, 4, 12), (12, 77, 5, -4)]
    assert [(s.offset, s.file_size, s.memory_size) for s in elf.segments] == [(64, 16, 16), (80, 0, 100)]


def test_what_can_be_derived_is_not_printed(neutral):
    data = neutral.build(SOURCE)
    text = neutral.print(data)
    assert neutral.build(text) == data
    assert not [
        word for word in (".strings", "gap=", "after=", "extra_", "name_offset", ".place") if word in text
    ]


def test_tables_and_layout_follow_an_insertion(neutral):
    text = neutral.print(neutral.build(UNPINNED)).replace("first:\n", "    .zero 16\nfirst:\n    .zero 32\n")
    elf = Elf(neutral.build(text))
    assert elf.symbols()[4][-3:-1] == (20, 44)
    assert elf.relocations(elf.find(".rela.text"))[0] == (56, 3, 4, 44)
    assert [(s.offset, s.file_size) for s in elf.segments] == [(64, 64), (128, 0)]


def test_indices_close_up_when_a_section_is_deleted(neutral):
    text = neutral.print(neutral.build(UNPINNED))
    kept = [block for block in text.split("\n\n") if not block.startswith(".section .rela.text")]
    elf = Elf(neutral.build("\n\n".join(kept)))
    assert [section.name for section in elf.sections] == ["", ".text", ".bss", ".symtab", ".names"]
    assert elf.symbols()[4].name == "first"


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("type=strtab", "type=strtab, gap=40", "gap=40"),
        ("type=strtab", 'type=strtab, gap="00c0ffee"', 'gap="00c0ffee"'),
        ("type=strtab", "type=strtab, after=.text", "after=.text"),
        ("type=strtab", "type=strtab, align=256, file_align=1", "file_align=1"),
        ("type=strtab", 'type=strtab\n.strings "", "unused", "myfirst"', '"myfirst"'),
        (
            "type=strtab",
            'type=strtab\n.strings ""\n.strings "a.", "b.", suffix="c"\n.ascii "open"',
            'suffix="c"',
        ),
        ("type=strtab", 'type=strtab, name_offset=8\n.strings "", ".names", ".names"', "name_offset=0x8"),
        ("type=strtab", "type=strtab\n.section .copy, same_as=.text", "same_as=.text"),
        ("type=strtab", 'type=strtab\n.section other, name=".text"', 'name=".text"'),
        ("type=strtab", "type=strtab\n.place @section_headers, after=@header", "after="),
        ("type=strtab", 'type=strtab\n.place @end, gap="ff"', '.place @end, gap="ff"'),
        ("from=.bss", "from=.bss, extra_memory_size=5", "extra_memory_size=0x5"),
        ("names=.names", "names=.names, entry=12, padding=0x100", "entry=12"),
    ],
)
def test_an_oddity_is_kept(neutral, old, new, shown):
    data = neutral.build(SOURCE.replace(old, new))
    text = neutral.print(data)
    assert shown in text
    assert neutral.build(text) == data


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        (".long 2", ".quad 2", 10, "moves this place from 0x10 to 0x14, but something counts on it"),
        ("align=16\n", "allign=16\n", 3, "no option allign; did you mean align?"),
        ("alloc|exec", "alloc|exe", 3, "unknown name exe"),
        ("info=.text", "info=.txet", 14, "there is no section .txet"),
        (".section .bss", '.section ""', 11, "give the section another name"),
        (".section .bss", '.section "@end"', 11, "give the section another name"),
        ("first:", "", 21, "there is no label first"),
        ("77, outside", "77, elsewhere", 16, "elsewhere has no .symbol line"),
        (".symbol outside", ".symbol first", 22, "a name of its own"),
        ("type=rela,", "type=rel,", 15, "holds no addends"),
        ("    .long 1", "    .symbol x", 4, "belongs in a section of type symtab or dynsym"),
        ("type=strtab", "type=strtab, after=.names", 24, ".names has no place in the file"),
        ("type=strtab", "type=strtab, align=0x10000000000", 24, "which is the limit"),
        ("type=strtab", "type=strtab, gap=-8", 17, "overlaps another part"),
        ("type=strtab", "type=strtab\n.place @segment_headers, gap=-72", 2, "headers overlap another part"),
        ("from=.text", "from=.bss, to=.text", 25, ".text lies before .bss"),
        (".elf type=relocatable, names=.names", "", 3, "there is no .elf line"),
    ],
)
def test_an_error_has_its_place(neutral, old, new, line, message):
    with pytest.raises(AsmError) as caught:
        neutral.build(SOURCE.replace(old, new))
    assert [d for d in caught.value.diagnostics if d.line == line and message in d.message], caught.value


def test_one_run_reports_errors_of_every_stage(neutral):
    source = (
        SOURCE.replace("align=16\n", "align=x\n")
        .replace("info=.text", "info=.x")
        .replace("end=.Lend", "end=.Lx")
    )
    with pytest.raises(AsmError) as caught:
        neutral.build(source)
    assert [diagnostic.line for diagnostic in caught.value.diagnostics] == [3, 14, 21]


@pytest.mark.parametrize("kind", ["relocatable", "shared"])
def test_a_damaged_file_comes_back_or_is_refused(neutral, kind, fuzz):
    original, kept = neutral.build(UNPINNED.replace("relocatable", kind)), 0
    for rng in fuzz(700):
        data = bytearray(original)
        for _ in range(rng.choice((1, 1, 2, 8))):
            data[rng.randrange(len(data))] = rng.choice((0, 1, 2, 3, 4, 8, 64, 255, rng.randrange(256)))
        try:
            text = neutral.print(data)
        except FormatError as error:
            assert str(error).startswith("offset 0x")
        else:
            assert neutral.build(text) == data, text
            kept += 1
    assert kept > 300
