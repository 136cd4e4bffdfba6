"""The other mnemonics that the assembler takes for a form: without a suffix, with one, or of another generation."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gpuasm.amd import processors
from gpuasm.isa.grammar import Form
from gpuasm.solver.amd import alu_formats, memory_formats
from gpuasm.solver.amd.forms import Solved
from gpuasm.solver.amd.layout import holding
from gpuasm.solver.amd.llvm import Tools
from gpuasm.solver.amd.opcodes import Modes

_SUFFIX = re.compile(r"(_e32|_e64|_sdwa|_e64_dpp|_dpp)$")
#: Processors that between them print every mnemonic that a later one renamed.
_WITNESSES = (
    "gfx803",
    "gfx900",
    "gfx908",
    "gfx90a",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1100",
    "gfx1200",
    "gfx1250",
)
#: Ways in which the manuals spell a mnemonic that no disassembler prints so.
_RESPELLINGS = (
    (r"(x\d+)_(\d+b_)?([a-z]+\d+)$", r"\1\3"),
    (r"(x\d+)_(\d+b_)?(bf16)$", r"\1\3_1k"),
    (r"^v_mfma_(.*x\d+)_(.*)$", r"v_mfma_\1\2"),
    (r"(x\d+)_([bf][fp]8)_([bf][fp]8)$", r"\1\2\3"),
    (r"_rsub_", "_subrev_"),
    (r"_load_tr(\d*)_(b\d+)$", r"_load_\2_tr_b\1"),
    (r"_load_tr\d+_(b\d+)$", r"_load_tr_\1"),
    (r"^v_accvgpr_(read|write|mov)_b32$", r"v_accvgpr_\1"),
    (r"_(min|max)_(num_)?f(lt|32|64)$", r"_f\1"),
    (r"_(min|max)_flt$", r"_\1_num_flt"),
    (r"_num_", "_"),
    (r"_sub_clamp_", "_csub_"),
    (r"^image_(bvh\d*)_intersect_ray$", r"\1_intersect_ray"),
    (r"_iu(4|8)$", r"_i\1"),
    (r"_nc_", "_"),
    (r"^(v_cmpx?)_t_", r"\1_tru_"),
    (r"^v_xad_", "v_xor_add_"),
)


def stem(name: str) -> str:
    return _SUFFIX.sub("", name)


def _printed_names(chip: processors.Processor) -> Iterator[str]:
    layouts = [each for each in (*alu_formats.formats(chip), *memory_formats.formats(chip)) if not each.dpp]
    words = [
        (layout.pattern | variant | holding(layout.opcode, opcode)).put(seed)
        for layout in layouts
        if "SDWA" not in layout.traits
        for opcode in layout.opcodes
        for variant in layout.variants
        for seed in {*layout.seeds[:2], layout.seeds[-1]}
    ]
    return (stem(answer.split()[1]) for answer in Tools(chip.name).disassemble(words) if answer)


def _candidates(own: set[str]) -> list[str]:
    names = own | {name for witness in _WITNESSES for name in _printed_names(processors.processor(witness))}
    names |= {re.sub(old, new, name) for name in own for old, new in _RESPELLINGS}
    return sorted(names - own)


def _operands(example: str) -> str:
    return example.partition(" ")[2]


def _renamed(tools: Tools, solved: list[Solved]) -> dict[str, set[str]]:
    """Maps stems to the foreign names that assemble to them."""
    candidates = _candidates({stem(each.form.name) for each in solved})
    # A bare mnemonic tells whether the assembler knows it at all.
    answers = tools.assemble(candidates)
    known = [
        name
        for name, answer in zip(candidates, answers, strict=True)
        if "instruction" not in str(answer).replace("for instruction", "")
    ]
    operands: dict[str, dict[str, None]] = defaultdict(dict)
    for each in solved:
        if (
            (each.example
            and len(each.form.traits[1:2]) == 0)
            or (each.example
            and each.form.traits[1] not in ("DPP16", "DPP8", "SDWA"))
        ):
            operands[each.form.name.partition("_")[0]][_operands(each.example)] = None
    everything = {text: None for family in operands.values() for text in family}
    tries = [(name, text) for name in known for text in operands.get(name.partition("_")[0], everything)]
    built = {
        name: code
        for (name, _), code in zip(tries, tools.assemble([" ".join(each) for each in tries]), strict=True)
        if isinstance(code, bytes)
    }
    renamed = defaultdict(set)
    for name, answer in zip(
        built, tools.disassemble([int.from_bytes(code, "little") for code in built.values()]), strict=True
    ):
        if answer:
            renamed[stem(answer.split()[1])].add(name)
    return renamed


def add(modes: Modes, solved: list[Solved]) -> list[Form]:
    """The forms with their aliases. Each alias is tried on the form's example."""
    renamed: dict[str, set[str]] = defaultdict(set)
    by_mode = defaultdict(list)
    for number, each in enumerate(solved):
        if each.example:
            by_mode[each.form.examples[0] & modes.mask].append(number)
    default = max(by_mode, key=lambda mode: len(by_mode[mode]), default=0)
    renamed |= _renamed(modes.oracles[default].tools, [solved[number] for number in by_mode[default]])

    found = defaultdict(list)
    for mode, numbers in by_mode.items():
        tries = []
        for number in numbers:
            form, example = solved[number]
            own = stem(form.name)
            suffixes = (
                [form.name.removeprefix(own)]
                if own != form.name
                else ["_e32", "_e64", "_dpp", "_sdwa"][: 4 if form.name.startswith("v_") else 1]
            )
            suffixes += ["_dpp"] if form.name.endswith("_e64_dpp") else []
            names = {name + suffix for name in (own, *renamed[own]) for suffix in ("", *suffixes)}
            # Without its suffix, the example may assemble to a shorter form; the name holds all the same.
            found[number] += [own] if own != form.name else []
            tries += [
                (number, name, f"{name} {_operands(example)}") for name in sorted(names - {own, form.name})
            ]
        answers = modes.oracles[mode].tools.assemble([line for _, _, line in tries])
        for (number, name, _), answer in zip(tries, answers, strict=True):
            form = solved[number].form
            same = answer == (form.examples[0] & (1 << 8 * form.size) - 1).to_bytes(form.size, "little")
            if same or (isinstance(answer, bytes) and stem(name) == name):
                found[number].append(name)
    return [
        replace(each.form, aliases=(*each.form.aliases, *found[number])) for number, each in enumerate(solved)
    ]
