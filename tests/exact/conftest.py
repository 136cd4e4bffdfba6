"""The vendor-neutral printer and builder, under a dialect that writes code as data."""

from types import SimpleNamespace

import pytest

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.exact.builder import Builder
from gpuasm.exact.printer import Printer
from gpuasm.exact.view import View
from gpuasm.exact.vocabulary import Dialect, Words
from gpuasm.source.assembler import Assembler

DIALECT = Dialect(records.EM_AMDGPU, Words(32, {3: "ABS64"}), {3: 8, 6: 4}, {4: 4})


@pytest.fixture
def neutral():
    def build(source):
        return Builder(Assembler(), DIALECT).build(source, "test.s").data

    def print_(data):
        return b"".join(Printer(Elf(data), DIALECT, View()).source("any")).decode()

    return SimpleNamespace(build=build, print=print_)
