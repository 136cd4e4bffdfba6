"""Assembler, disassembler and instruction reference for NVIDIA and AMD GPU machine code.

The names in `__all__` are the public interface. The subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuasm.api.building import build
    from gpuasm.api.comparing import Difference, diff
    from gpuasm.api.instruction_set import ISA, asm, disasm
    from gpuasm.api.measuring import Stats, stats
    from gpuasm.api.module import Module, Program, load
    from gpuasm.api.patch import replace
    from gpuasm.elf.dwarf.locations import Location
    from gpuasm.elf.records import Kernel
    from gpuasm.emulator.running import Report
    from gpuasm.errors import (
        AsmError,
        AsmWarning,
        Diagnostic,
        Error,
        FormatError,
        LaunchError,
        RunError,
        TargetError,
    )
    from gpuasm.isa.fields import Field
    from gpuasm.isa.forms import Form
    from gpuasm.isa.instruction import Control, Instruction
    from gpuasm.isa.operands import BranchTarget, Constant, Immediate, Memory, Operand, Register, RegisterList
    from gpuasm.nvidia.semantics.tensor_maps import TensorMap
    from gpuasm.program.findings import Finding
    from gpuasm.program.line import Line
    from gpuasm.program.model import Block, Function, Loop
    from gpuasm.program.routine import Parameter

__version__ = "0.1.0"
__all__ = [
    "ISA",
    "AsmError",
    "AsmWarning",
    "Block",
    "BranchTarget",
    "Constant",
    "Control",
    "Diagnostic",
    "Difference",
    "Error",
    "Field",
    "Finding",
    "Form",
    "FormatError",
    "Function",
    "Immediate",
    "Instruction",
    "Kernel",
    "LaunchError",
    "Line",
    "Location",
    "Loop",
    "Memory",
    "Module",
    "Operand",
    "Parameter",
    "Program",
    "Register",
    "RegisterList",
    "Report",
    "RunError",
    "Stats",
    "TargetError",
    "TensorMap",
    "asm",
    "build",
    "diff",
    "disasm",
    "load",
    "replace",
    "stats",
]

# A name is imported on its first use, so that a command pays only for the parts that it runs.
_HOMES = {
    "api.building": ("build",),
    "elf.dwarf.locations": ("Location",),
    "api.comparing": ("Difference", "diff"),
    "elf.records": ("Kernel",),
    "api.instruction_set": ("ISA", "asm", "disasm"),
    "errors": (
        "AsmError",
        "AsmWarning",
        "Diagnostic",
        "Error",
        "FormatError",
        "LaunchError",
        "RunError",
        "TargetError",
    ),
    "emulator.running": ("Report",),
    "isa.fields": ("Field",),
    "isa.forms": ("Form",),
    "isa.instruction": ("Control", "Instruction"),
    "isa.operands": (
        "BranchTarget",
        "Constant",
        "Immediate",
        "Memory",
        "Operand",
        "Register",
        "RegisterList",
    ),
    "api.measuring": ("Stats", "stats"),
    "api.patch": ("replace",),
    "api.module": ("Module", "Program", "load"),
    "nvidia.semantics.tensor_maps": ("TensorMap",),
    "program.line": ("Line",),
    "program.findings": ("Finding",),
    "program.model": ("Block", "Function", "Loop"),
    "program.routine": ("Parameter",),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"gpuasm.{home}"), name))
        raise AttributeError(f"module 'gpuasm' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
