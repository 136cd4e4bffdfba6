"""What AMD's code objects add to ELF, in the words of exact source."""

from gpuasm.amd.binary.codeobject import Relocation
from gpuasm.elf import records
from gpuasm.exact.vocabulary import Dialect, Words

DIALECT = Dialect(
    records.EM_AMDGPU,
    Words(32, {kind.value: f"R_AMDGPU_{kind.name}" for kind in Relocation}),
    address_sizes={Relocation.ABS32: 4, Relocation.ABS64: 8},
    distance_sizes={Relocation.REL32: 4, Relocation.REL64: 8},
    # Registers and operands' keywords are many, and short. A name is safe from them if it is mangled or long.
    reserved=r"(?i:(?:[vsa]|acc|ttmp|attr|m|mrt|pos|param|p)\d+(?:\..*)?|(?:src|vcc|exec|flat|xnack|lds|tba|tma)_\w+"
    r"|[vsa]|acc|ttmp|vcc|vccz|exec|execz|scc|null|off|pc|tba|tma|abs|neg|sext|lit|lit64|clamp|(?:shared|private|pops)_\w+)",
    placeholder="lit(0)",
)
