"""Whatever is wrong with a cubin or its source, the result is exact, or an error that says where."""

import pytest

import gpuasm
from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.nvidia.binary import cubin
from tests.nvidia.exact import cubins as module

NAMES = ["kernels.sm_120", "pointers.sm_80", "relocatable.sm_90"]
NOP = "[B------:R-:W-:-:S01] NOP ;"
TOKENS = ["0", "-1", "1 << 40", "0xffffffffffffffff", '""', "@end", ".symtab", ".debug_frame", "x", ",", "="]


def damage(original, rng):
    """A few bytes changed in one section or table of headers, so that small ones get their share."""
    elf, data = Elf(original), bytearray(original)
    spans = [(s.offset, s.size) for s in elf.sections if s.size and s.type != records.SHT_NOBITS]
    spans += [(elf.header.sections_offset, len(data) - elf.header.sections_offset)] * 8 + [(0, 64)]
    start, size = rng.choice(spans)
    for _ in range(rng.choice((1, 2, 6))):
        data[start + rng.randrange(size)] = rng.choice((0, 1, 2, 4, 16, 128, 255, rng.randrange(256)))
    return bytes(data)


def check_damaged(data):
    """Whether it came back. An edit of it may be refused, but nothing else may go wrong."""
    try:
        module.kernels(data)
        b"".join(module.disassemble(data, "vendor"))
        text = b"".join(module.disassemble(data)).decode()
    except (gpuasm.FormatError, gpuasm.TargetError):
        return False
    assert module.assemble(text) == data
    try:
        edited = module.assemble(text.replace(" ;\n", f" ;\n{NOP}\n"))
    except gpuasm.AsmError as error:
        assert error.line > 0
    else:
        kept = [each for each in Elf(data).sections if not cubin.is_second_form(each)]
        assert len(Elf(edited).sections) in (len(kept), len(Elf(data).sections))
    return True


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_cubin_comes_back_or_is_refused(sources, name, fuzz):
    original = module.assemble(sources[name])
    assert sum(check_damaged(damage(original, rng)) for rng in fuzz(80)) > 40


def test_a_relocation_far_outside_its_code_comes_back(sources):
    data = bytearray(module.assemble(sources["relocatable.sm_90"]))
    data[Elf(bytes(data)).find(".rela.text.direct").offset + 7] = 0xFF
    assert check_damaged(bytes(data))


def test_pointers_past_the_end_of_their_code_come_back(sources):
    data = bytearray(module.assemble(sources["pointers.sm_80"]))
    elf = Elf(bytes(data))
    number = elf.sections.index(elf.find(".text.pointers"))
    size_at = elf.header.sections_offset + number * records.SECTION.size + 32
    data[size_at : size_at + 8] = (0x280).to_bytes(8, "little")
    assert check_damaged(bytes(data))


def test_a_section_without_contents_holds_no_symbols(sources):
    with pytest.raises(gpuasm.AsmError, match=r"the type of \.nv\.callgraph gives it no contents"):
        module.assemble(sources["pointers.sm_80"].replace("type=cuda_callgraph", "type=nobits"))


def test_a_truncated_cubin_is_refused_with_an_offset(sources):
    data = module.assemble(sources["kernels.sm_90"])
    for size in range(0, len(data), 97):
        with pytest.raises(gpuasm.FormatError, match=r"^offset 0x"):
            b"".join(module.disassemble(data[:size]))


def mangle(source, rng):
    lines = source.split("\n")
    at = rng.choice([number for number, line in enumerate(lines) if line.lstrip().startswith(".")])
    words = lines[at].replace("=", "= ").split()
    words[rng.randrange(len(words))] = rng.choice([*TOKENS, *words, ""]) + rng.choice(("", ",", ","))
    lines[at : at + 1] = rng.choice(([" ".join(words)], [" ".join(words)], [], [lines[at]] * 2))
    return "\n".join(lines)


@pytest.mark.parametrize("name", NAMES)
def test_a_mangled_source_builds_or_has_an_error_with_a_place(sources, name, fuzz):
    refused = 0
    for rng in fuzz(150):
        try:
            assert module.assemble(mangle(sources[name], rng)).startswith(records.MAGIC)
        except gpuasm.AsmError as error:
            assert error.line > 0
            refused += 1
    assert refused > 50
