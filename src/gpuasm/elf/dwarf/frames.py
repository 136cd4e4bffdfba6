"""Call frame information: `.debug_frame` and `.eh_frame`."""

from typing import NamedTuple

from gpuasm.elf.dwarf.editor import LINKED, Address, Editor

#: DW_CFA_ opcodes. The first two are in the top bits of their byte, above an operand.
_ADVANCE_LOC, _OFFSET, _SET_LOC = 0x40, 0x80, 1
_TOP_BITS = 0xC0
#: The size of the operand of each DW_CFA_advance_locN.
_ADVANCES = {2: 1, 3: 2, 4: 4}
#: The operands of the other instructions: `n` is a LEB128, and `b` a block.
_OPERANDS = {
    **dict.fromkeys((0x00, 0x0A, 0x0B), ""),
    **dict.fromkeys((0x06, 0x07, 0x08, 0x0D, 0x0E, 0x13, 0x2E), "n"),
    **dict.fromkeys((0x05, 0x09, 0x0C, 0x11, 0x12, 0x14, 0x15, 0x2F), "nn"),
    **dict.fromkeys((0x30, 0x31), "nnn"),  # LLVM's frames in an address space
    **dict.fromkeys((0x10, 0x16), "nb"),
    0x0F: "b",
}
_ABSOLUTE, _RELATIVE_32 = 0x00, 0x1B  # pointer encodings


class _Common(NamedTuple):
    """What a CIE says about the FDEs that use it."""

    code_factor: int
    address_size: int
    encoding: int
    is_augmented: bool


def follow_frames(editor: Editor) -> None:
    is_loaded = editor.name == ".eh_frame"
    commons: dict[int, _Common] = {}
    while editor.at < len(editor.data):
        start = editor.at
        end, size = editor.unit()
        if end == editor.at:
            continue
        field, identity = editor.at, editor.number(size)
        if identity == (0 if is_loaded else (1 << 8 * size) - 1):
            commons[start] = _read_common(editor)
        else:
            editor.at = field
            owner = field - editor.number(size) if is_loaded else editor.offset(size, editor)
            if not commons:
                raise editor.error("a frame has no CIE before it")
            # ptxas miscounts this offset in relocatable files, where each frame follows its own CIE.
            _follow_frame(editor, commons.get(owner) or next(reversed(commons.values())), end)
        editor.at = end


def _read_common(editor: Editor) -> _Common:
    version, augmentation = editor.number(1), editor.string()
    if augmentation not in (b"", b"zR") or version not in (1, 3, 4):
        raise editor.error("a CIE is of an unknown kind")
    address_size = editor.number(2) & 0xFF if version == 4 else 8
    code_factor, encoding = editor.uleb(), _ABSOLUTE
    if augmentation:
        editor.uleb()  # the data factor, then the return register and the size of what follows
        if version == 1:
            editor.skip(1)
        else:
            editor.uleb()
        editor.uleb()
        encoding = editor.number(1)
    if encoding not in (_ABSOLUTE, _RELATIVE_32) or not code_factor:
        raise editor.error("a CIE has an unknown encoding of addresses")
    return _Common(code_factor, 4 if encoding else address_size, encoding, bool(augmentation))


def _follow_frame(editor: Editor, common: _Common, end: int) -> None:
    place = _relative_address(editor) if common.encoding else editor.address(common.address_size)
    if place.space in editor.unmoved:
        return
    editor.length(place, common.address_size)
    if common.is_augmented:
        editor.skip(editor.uleb())
    growth = padding = 0
    while editor.at < end:
        start, code = editor.at, editor.number(1)
        padding = 0 if code else padding + 1
        if code & _TOP_BITS == _ADVANCE_LOC or code in _ADVANCES:
            size = _ADVANCES.get(code, 0)
            length = (editor.number(size) if size else code & ~_TOP_BITS) * common.code_factor
            moved = editor.distance(place, length)
            if moved != length:
                advance = _encode_advance(editor, moved, common.code_factor, size)
                editor.splice(start, editor.at, advance)
                growth += len(advance) - 1 - size
            place = Address(place.space, place.value + length)
        elif code == _SET_LOC and not common.encoding:
            place = editor.address(common.address_size)
        elif code & _TOP_BITS == _OFFSET:
            editor.uleb()
        elif code < _ADVANCE_LOC:
            if code not in _OPERANDS:
                raise editor.error(f"frame instruction {code:#x} is unknown")
            for operand in _OPERANDS[code]:
                size = editor.uleb()
                editor.skip(size if operand == "b" else 0)
    if growth:  # take it from the no-ops at the end, and keep the next entry aligned
        spare = padding - growth
        editor.replace_tail(end - padding, end, bytes(spare if spare >= 0 else spare % 8))


def _relative_address(editor: Editor) -> Address:
    start, distance = editor.at, editor.signed(4)
    if start in editor.links:
        return editor.target(start)
    old = editor.old_address + start + distance
    editor.put(start, 4, (editor.move(LINKED, old) - editor.new_address - start) % (1 << 32))
    return Address(LINKED, old)


def _encode_advance(editor: Editor, distance: int, factor: int, at_least: int) -> bytes:
    steps, rest = divmod(distance, factor)
    if rest or not 0 <= steps < 1 << 32:
        raise editor.error(f"a frame cannot advance by {distance} bytes")
    if steps < _ADVANCE_LOC and not at_least:
        return bytes([_ADVANCE_LOC | steps])
    code = next(code for code, size in _ADVANCES.items() if size >= at_least and steps < 1 << 8 * size)
    return bytes([code]) + steps.to_bytes(_ADVANCES[code], "little")
