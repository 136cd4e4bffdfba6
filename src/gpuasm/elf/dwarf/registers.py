"""NVIDIA's `.nv_debug_info_reg_sass`: over which code each PTX register lives in which machine register."""

from collections.abc import Mapping

from gpuasm.elf.dwarf.editor import Address, Editor
from gpuasm.elf.records import decode_name


def follow_registers(editor: Editor, functions: Mapping[str, int]) -> None:
    """`functions` gives the section of each function. Offsets count from that section's start."""
    while editor.at < len(editor.data):
        name = decode_name(editor.string())
        if name not in functions:
            raise editor.error("it names a function that has no symbol")
        for _ in range(editor.number(4)):
            editor.skip(4)  # an index, the PTX register's name, and the machine's register
            editor.string()
            editor.skip(4)
            editor.length(Address(functions[name], 0), 4)
            editor.length(Address(functions[name], 0), 4)
