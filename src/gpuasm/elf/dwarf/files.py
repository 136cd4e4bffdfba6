"""The paths of the source files that a line table names."""

import posixpath
from collections.abc import Mapping

from gpuasm.elf.dwarf.editor import Editor
from gpuasm.elf.dwarf.line_tables import Table
from gpuasm.elf.records import decode_name

_PATH, _DIRECTORY = 1, 2  # what a column of DWARF 5 holds
_STRING, _BLOCK, _UDATA = 0x08, 0x09, 0x0F
_STRING_SECTIONS = {0x0E: ".debug_str", 0x1F: ".debug_line_str"}  # DW_FORM_strp and line_strp
_DATA_SIZES = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}  # DW_FORM_data1 to data16


class Strings:
    def __init__(self, editors: Mapping[str, Editor]) -> None:
        self._editors = editors

    def read(self, editor: Editor, form: int, offset_size: int) -> str | None:
        """The string at the cursor, or the one that it refers to. None if the form is of another kind."""
        if form == _STRING:
            return decode_name(editor.string())
        if form not in _STRING_SECTIONS:
            return None
        strings = self._editors.get(_STRING_SECTIONS[form])
        if strings is None:
            raise editor.error(f"there is no {_STRING_SECTIONS[form]}")
        strings.at = editor.offset(offset_size, None)
        return decode_name(strings.string())


def read_files(editor: Editor, table: Table, strings: Strings, unit_directory: str) -> dict[int, str]:
    """The paths by number. Before DWARF 5, only the unit knows the directory of the compilation."""
    editor.at = table.names_offset
    if table.version == 5:
        directories = [path for path, _ in _entries(editor, table, strings)]
        files = dict(enumerate(_entries(editor, table, strings)))
    else:
        directories = [unit_directory, *map(decode_name, iter(editor.string, b""))]
        files = {}
        for number, name in enumerate(iter(editor.string, b""), 1):
            files[number] = decode_name(name), editor.uleb()
            editor.uleb()  # the file's time, then its size
            editor.uleb()
    paths = {}
    for number, (path, index) in files.items():
        own_directory = directories[index : index + 1] if index else []
        paths[number] = posixpath.join(*directories[:1], *own_directory, path)
    return paths


def _entries(editor: Editor, table: Table, strings: Strings) -> list[tuple[str, int]]:
    """A list of DWARF 5, which describes its own columns. Each entry is a path and its directory's number."""
    columns = [(editor.uleb(), editor.uleb()) for _ in range(editor.number(1))]
    count = editor.uleb()
    entries = []
    for _ in range(count if columns else 0):
        path, directory = "", 0
        for content, form in columns:
            text = strings.read(editor, form, table.offset_size)
            number = _number(editor, form) if text is None else 0
            if content == _PATH:
                path = text or ""
            elif content == _DIRECTORY:
                directory = number
        entries.append((path, directory))
    return entries


def _number(editor: Editor, form: int) -> int:
    if form in _DATA_SIZES:
        return editor.number(_DATA_SIZES[form])
    if form == _UDATA:
        return editor.uleb()
    if form != _BLOCK:
        raise editor.error(f"form {form:#x} is unknown")
    editor.skip(editor.uleb())
    return 0
