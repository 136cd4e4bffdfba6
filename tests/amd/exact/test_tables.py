"""Lines of a table that repeat an earlier one's options are read natively, to the same effect."""

import re

import pytest

import gpuasm
from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from tests.amd.exact.test_module import changed, source


def with_symbols(lines, labels=""):
    text = re.sub(r"(?m)^\.section \.symtab.*\n", lambda line: f"{line[0]}{lines}\n", source())
    return changed(text, "    s_endpgm\n", f"{labels}\n    s_endpgm\n")


def symbols(text):
    return {symbol.name: symbol for symbol in Elf(gpuasm.build(text).data).symbols()}


def refusal(text):
    with pytest.raises(gpuasm.AsmError) as caught:
        gpuasm.build(text)
    error = caught.value
    return str(error), text.splitlines()[error.line - 1][error.column - 1 :]


def test_symbols_with_the_same_options_have_their_own_places():
    lines = (
        ".symbol a, other=hidden, end=b\n.symbol b, other=hidden, end=c\n.symbol c, size=4\n.symbol d, size=4"
    )
    found = symbols(with_symbols(lines, "a: s_nop 0\nb: s_nop 0\ns_nop 0\nc: s_nop 0\nd:"))
    places = [(found[name].value - found["a"].value, found[name].size, found[name].other) for name in "abcd"]
    assert places == [(0, 4, 2), (4, 8, 2), (12, 4, 0), (16, 4, 0)]


def test_absolute_symbols_share_a_value():
    found = symbols(
        with_symbols(".symbol a, section=@absolute, value=0x9\n.symbol b, section=@absolute, value=0x9")
    )
    assert (found["b"].section, found["b"].value) == (records.SHN_ABS, 9)


def test_a_size_that_names_a_symbol_is_read_each_time():
    found = symbols(with_symbols("n = 1\n.symbol a, size=n\nn = 2\n.symbol b, size=n", "a: b:"))
    assert (found["a"].size, found["b"].size) == (1, 2)


@pytest.mark.parametrize(
    ("line", "message", "place"),
    [
        (".symbol a, end=b", "a name of its own", "a, end=b"),
        (".symbol lost, end=b", "there is no label lost", "lost, end=b"),
        (".symbol b, end=lost", "there is no label lost", "lost"),
        (".symbol b, end=a", "must end in its section, after its start", "a"),
        (".symbol b, end=b b", "unexpected text", "b"),
    ],
)
def test_a_fault_in_a_repeated_line_has_its_place(line, message, place):
    text, rest = refusal(with_symbols(f".symbol a, end=b\n{line}", "a: s_nop 0\nb:"))
    assert (message in text, rest) == (True, place)


def test_a_field_of_a_descriptor_is_given_once():
    text, rest = refusal(changed(source(), ".ieee_mode 1\n", ".ieee_mode 1\n.ieee_mode 0\n"))
    assert ("is given twice" in text, rest) == (True, ".ieee_mode 0")


def test_a_registers_line_reads_a_symbol_as_it_is_there():
    text = re.sub(r"\.registers vgprs=(\d+)(.*)", r"n = \1\n.registers vgprs=n\2\nn = -1", source(), count=1)
    assert text != source()
    assert gpuasm.build(text).data == gpuasm.build(source()).data
