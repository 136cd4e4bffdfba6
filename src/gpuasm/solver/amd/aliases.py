"""The other mnemonics that the assembler takes for a form: other suffixes, and other generations' names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gpuasm.amd.isa import processors
from gpuasm.isa.grammar import Form
from gpuasm.solver.amd.forms import Solved
from gpuasm.solver.amd.layout import ones
from gpuasm.solver.amd.llvm import Tools
from gpuasm.solver.amd.opcodes import Modes, sweep

_SUFFIX = re.compile(r"(_e32|_e64|_sdwa|_e64_dpp|_dpp)$")
_UNKNOWN = re.compile(r"^invalid instruction|^instruction not supported")
#: Encodings whose operands would tell nothing that those of a plainer one do not.
_UNALIASED = frozenset({"DPP16", "DPP8", "SDWA", "VOPD", "VOPD3"})
#: Processors that between them print every mnemonic that a later one renamed.
_WITNESSES = ("gfx803", "gfx900", "gfx908", "gfx90a", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1200")
#: Ways in which a mnemonic may also be written, though no disassembler prints it so.
_RESPELLINGS = (
    (r"(x\d+)_(\d+b_)?([a-z]+\d+)$", r"\1\3"),
    (r"(x\d+)_(\d+b_)?(bf16)$", r"\1\3_1k"),
    (r"^(v_mfma_.*x\d+)_", r"\1"),
    (r"(x\d+)_([bf][fp]8)_([bf][fp]8)$", r"\1\2\3"),
    (r"_rsub_", "_subrev_"),
    (r"_load_tr(\d*)_(b\d+)$", r"_load_\2_tr_b\1"),
    (r"_load_tr\d+_(b\d+)$", r"_load_tr_\1"),
    (r"^(v_accvgpr_[a-z]+)_b32$", r"\1"),
    (r"_(min|max)_(num_)?f(lt|32|64)$", r"_f\1"),
    (r"_(min|max)_flt$", r"_\1_num_flt"),
    (r"_num_", "_"),
    (r"_sub_clamp_", "_csub_"),
    (r"^image_(bvh)", r"\1"),
    (r"_iu(4|8)$", r"_i\1"),
    (r"_nc_", "_"),
    (r"^(v_(?:add|sub)[a-z\d]*)_([iu]\d+)$", r"\1_nc_\2"),
    (r"^v_cvt_f32_[bf][fp]8$", r"\g<0>_op_sel"),
    (r"^(v_cmpx?)_t_", r"\1_tru_"),
    (r"^(v_interp_p2)_f32$", r"\1_new_f32"),
    (r"^v_xad_", "v_xor_add_"),
)


def stem(name: str) -> str:
    """A mnemonic without the suffix that names its encoding."""
    return _SUFFIX.sub("", name)


def add(modes: Modes, solved: list[Solved]) -> list[Form]:
    """The forms with their aliases. Each alias is tried on the form's example."""
    by_mode = defaultdict(list)
    for number, each in enumerate(solved):
        if each.example:
            by_mode[each.form.examples[0] & modes.mask].append(number)
    commonest = max(by_mode, key=lambda mode: len(by_mode[mode]), default=0)
    renamed = _renamed(modes.oracles[commonest].tools, solved)

    # A name without its suffix holds even where the example would take a shorter form.
    found = [[stem(form.name)] if stem(form.name) != form.name else [] for form, _ in solved]
    for mode, numbers in by_mode.items():
        tries = [(number, name) for number in numbers for name in _offers(solved[number].form.name, renamed)]
        lines = [f"{name} {_operands(solved[number])}" for number, name in tries]
        for (number, name), answer in zip(tries, modes.oracles[mode].tools.assemble(lines), strict=True):
            form = solved[number].form
            example = (form.examples[0] & ones(0, 8 * form.size)).to_bytes(form.size, "little")
            if answer == example or (isinstance(answer, bytes) and stem(name) == name):
                found[number].append(name)
    return [
        replace(form, aliases=(*form.aliases, *more)) for (form, _), more in zip(solved, found, strict=True)
    ]


def _offers(name: str, renamed: dict[str, set[str]]) -> list[str]:
    own = stem(name)
    if own != name:
        suffixes = [name.removeprefix(own), *(["_dpp"] if name.endswith("_e64_dpp") else [])]
    else:
        suffixes = ["_e32", "_e64", "_dpp", "_sdwa"] if name.startswith("v_") else ["_e32"]
    names = {each + suffix for each in (own, *renamed.get(own, ())) for suffix in ("", *suffixes)}
    return sorted(names - {own, name})


def _operands(solved: Solved) -> str:
    return solved.example.partition(" ")[2]


def _printed_names(chip: processors.Processor) -> Iterator[str]:
    return (stem(answer.split()[1]) for answer in Tools(chip.name).disassemble(sweep(chip)) if answer)


def _foreign_names(tools: Tools, solved: list[Solved]) -> list[str]:
    """Mnemonics that the assembler knows, and that no form has. A bare mnemonic tells that."""
    own = {stem(each.form.name) for each in solved}
    names = {name for witness in _WITNESSES for name in _printed_names(processors.processor(witness))}
    names |= {re.sub(old, new, name) for name in own for old, new in _RESPELLINGS}
    candidates = sorted(names - own)
    answers = zip(candidates, tools.assemble(candidates), strict=True)
    return [name for name, answer in answers if isinstance(answer, bytes) or not _UNKNOWN.match(answer)]


def _family(name: str) -> str:
    return name.partition("_")[0]


def _renamed(tools: Tools, solved: list[Solved]) -> dict[str, set[str]]:
    """Maps mnemonics to the foreign names that assemble to them.

    Each foreign name is given the operands of every instruction of its family, until it takes some.
    """
    families: dict[str, dict[str, None]] = defaultdict(dict)
    for each in solved:
        if each.example and _UNALIASED.isdisjoint(each.form.traits):
            families[_family(each.form.name)][_operands(each)] = None
    everything = {text: None for family in families.values() for text in family}
    lines = [
        f"{name} {operands}"
        for name in _foreign_names(tools, solved)
        for operands in families.get(_family(name), everything)
    ]
    built = {
        line.partition(" ")[0]: int.from_bytes(code, "little")
        for line, code in zip(lines, tools.assemble(lines), strict=True)
        if isinstance(code, bytes)
    }
    renamed = defaultdict(set)
    for name, text in zip(built, tools.disassemble(list(built.values())), strict=True):
        if text:
            renamed[stem(text.split()[1])].add(name)
    return renamed
