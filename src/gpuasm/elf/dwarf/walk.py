"""Visits every code address in a module's debug sections, or says which section it cannot read."""

from collections.abc import Callable, Iterable, Sequence

from gpuasm.elf.dwarf.editor import SHF_COMPRESSED, DwarfError, Editor, Order
from gpuasm.elf.dwarf.frames import follow_frames
from gpuasm.elf.records import SHF_STRINGS, STT_FUNC, Section, Symbol

LINE_TABLES = (".debug_line", ".nv_debug_line_sass")
#: These hold no addresses, or are walked from `.debug_info`.
_PASSIVE = (
    *(".debug_abbrev", ".debug_str", ".debug_line_str", ".debug_macinfo", ".debug_names", ".debug_pub"),
    *(".debug_ranges", ".debug_loc", ".debug_rnglists", ".debug_info"),
    *(".nv_debug_ptx_txt", ".nv_debug_info_reg_type"),
)


def is_debug(section_name: str) -> bool:
    return section_name.startswith((".debug_", ".nv_debug_", ".eh_frame"))


def require_plain(sections: Iterable[Section]) -> None:
    """Raises DwarfError for a compressed section. One of strings is never read, and may be so."""
    for section in sections:
        if section.flags & SHF_COMPRESSED and not section.flags & SHF_STRINGS:
            raise DwarfError(section.name, "it is compressed")


def walk(editors: Iterable[Editor], symbols: Sequence[Symbol], order: Order | None = None) -> None:
    """Afterwards each editor has its `result`. Raises DwarfError."""
    by_index = {editor.index: editor for editor in editors}
    by_name = {editor.name: editor for editor in by_index.values()}
    for editor in by_index.values():
        if by_name[editor.name] is not editor:
            raise DwarfError(editor.name, "two sections have this name")
        if not editor.name.startswith(_PASSIVE):
            _follower(editor.name, symbols, order)(editor)
    if ".debug_info" in by_name:
        from gpuasm.elf.dwarf.units import follow_units

        follow_units(by_name)
    for editor in by_index.values():
        for offset, link in editor.links.items():
            if offset + link.size > len(editor.data):
                raise DwarfError(editor.name, f"a relocation at {offset:#x} lies outside it")
            target = editor.target(offset)
            into = by_index.get(link.section)
            editor.relink(offset, into.shift(target.value) if into else editor.move(*target))


def _follower(name: str, symbols: Sequence[Symbol], order: Order | None) -> Callable[[Editor], None]:
    if name in (".debug_frame", ".eh_frame"):  # every cubin has one; the rest are imported on demand
        return follow_frames
    from gpuasm.elf.dwarf import lines, lists, registers

    functions = {symbol.name: symbol.section for symbol in symbols if symbol.type == STT_FUNC}
    followers: dict[str, Callable[[Editor], None]] = {
        ".nv_debug_info_reg_sass": lambda editor: registers.follow_registers(editor, functions),
        **dict.fromkeys(LINE_TABLES, lambda editor: lines.follow_lines(editor, order)),
        ".debug_addr": lists.follow_addresses,
        ".debug_aranges": lists.follow_ranges_by_unit,
    }
    if name not in followers:
        raise DwarfError(name, "its format is not known")
    return followers[name]
