"""The vendor-neutral printer and builder, under a dialect that writes code as data."""

from types import SimpleNamespace

import pytest

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.exact.builder import Builder
from gpuasm.exact.printer import Printer
from gpuasm.exact.vocabulary import Dialect, Words
from gpuasm.source.assembler import Assembler

DIALECT = Dialect(records.EM_AMDGPU, Words(32, {3: "ABS64"}), {3: 8, 6: 4}, {4: 4})


@pytest.fixture
def neutral():
    def build(source):
        return Builder(Assembler(), DIALECT).build(source, "test.s")

    def warnings(source):
        builder = Builder(Assembler(), DIALECT)
        builder.build(source, "test.s")
        return builder.warnings

    def print_(data):
        return b"".join(Printer(Elf(data), DIALECT).source("any")).decode()

    return SimpleNamespace(build=build, warnings=warnings, print=print_)
