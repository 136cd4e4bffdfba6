"""Modules are found in every kind of container, go back into it, and damage gets a clear error."""

import contextlib
import hashlib
import json
import random
import shutil
import struct
import subprocess
import zlib
from functools import partial

import lz4.block
import pytest
import zstandard
from msgspec import msgpack

from gpuasm.api import patch
from gpuasm.api.module import load, open_library
from gpuasm.containers import compression, search
from gpuasm.elf import records, writer
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Header, Section
from gpuasm.errors import Error, FormatError, TargetError
from tests import commands

PTX = b".version 8.0\n.target sm_90\n.visible .entry _Z4fillPf()\n{\n}\n"
BITCODE = b"BC\xc0\xde"
IDS = [
    b"host-x86_64-unknown-linux-gnu-",
    b"hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-",
    b"hip-amdgcn-amd-amdhsa-gfx700",
]


def elf(header, name, data):
    return writer.link(header, [Section(), Section(name, records.SHT_PROGBITS, align=8)], [b"", data])


def cubin(data=b"one" * 200, sm=90):
    return elf(Header(0x41, 8, type=records.ET_EXEC, machine=records.EM_CUDA, flags=sm << 8), ".data", data)


def code_object(data=b"two" * 200, flags=0x63F):
    return elf(Header(64, 3, machine=records.EM_AMDGPU, flags=flags), ".data", data)


def host(name, *containers, alignment=8):
    padded = (each + bytes(-len(each) % alignment) for each in containers)
    return elf(Header(machine=62), name, b"".join(padded))


def windows(name, data, signature=0):
    """A 64-bit library with one section."""
    optional = struct.pack("<H146xI88x", 0x20B, signature)
    header = struct.pack("<4sHH12xHH", b"PE\0\0", 0x8664, 1, len(optional), 0x2022) + optional
    section = struct.pack("<8sI4xII16x", name, len(data), len(data) + 8, 512)
    return (struct.pack("<2s58xI", b"MZ", 64) + header + section).ljust(512, b"\0") + data + b"padding!"


def stored_as(method, data):
    return {
        None: (0, data),
        "lz4": (0x2000, lz4.block.compress(data, store_size=False)),
        "zstd": (0x8000, zstandard.compress(data, 1)),
    }[method]


def fatbin(method, *modules):
    body = b""
    for data in modules or (cubin(), PTX + b"\0"):
        flags, stored = stored_as(method, data)
        padded, kind = stored + bytes(-len(stored) % 8), {records.MAGIC: 2, BITCODE: 8}.get(data[:4], 1)
        sizes = (len(stored), len(data)) if method else (0, 0)
        body += (
            struct.pack("<HHIQI8xI8xQ8xQ", kind, 257, 64, len(padded), sizes[0], 90, flags, sizes[1]) + padded
        )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def joined(method, *modules):
    """As `nvcc --concat -lineinfo` lays it out: each header has a name, and that of PTX has options too."""
    table, plain = b"", b""
    for data in modules or (cubin(), PTX + b"\0"):
        padded, is_ptx = data + bytes(-len(data) % 8), not data.startswith(records.MAGIC)
        table += struct.pack(
            "<HHIQ4xI4xIIIQ16x", 2 - is_ptx, 257, len(plain), len(padded), 72 * is_ptx, 90, 64, 4, 17
        )
        table += b"k.cu\0\0\0\0" + (struct.pack("<II16s", 80, 8, b"-O3 -v -g") if is_ptx else b"")
        plain += padded
    table = struct.pack("<II", len(modules) or 2, 8 + len(table)) + table
    flags, packed = stored_as(method, plain)
    padded = packed + bytes(-len(packed) % 8)
    head = struct.pack(
        "<HHIQII16xQ8xQ", 256, 257, 64 + len(table), len(padded), len(packed), 64, flags, len(plain)
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(head + table + padded)) + head + table + padded


def bundle(version=0, method="zstd", ids=IDS):
    table, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(ids)), b""
    for name, data in zip(ids, (b"", code_object(), code_object(flags=0x22)), strict=True):
        body += bytes(-len(body) % 512)
        table += struct.pack("<3Q", 512 + len(body), len(data), len(name)) + name
        body += data
    plain = table.ljust(512, b"\0") + body
    if not version:
        return plain
    packed = zstandard.compress(plain, 1) if method == "zstd" else zlib.compress(plain, 1)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(packed), len(plain)),
        3: struct.pack("<QQ", 32 + len(packed), len(plain)),
    }[version]
    return (
        b"CCOB"
        + struct.pack("<HH", version, method == "zstd")
        + sizes
        + hashlib.md5(plain).digest()[:8]
        + packed
    )


def offload_binary(image, version=1):
    strings = b"\0arch\0gfx90a\0".ljust(16, b"\0")
    entry = struct.pack("<HHI4Q2Q", 1, 1, 0, 72, 1, 104, len(image), 89, 94)
    padded = image + bytes(-len(image) % 8)
    return struct.pack("<II3Q", 0xAD10FF10, version, 104 + len(padded), 32, 40) + entry + strings + padded


def archive(*members):
    headers = (b"%-48s%-10d`\n" % (b"member.o/", len(member)) for member in members)
    return b"!<arch>\n" + b"".join(
        h + m + b"\n" * (len(m) % 2) for h, m in zip(headers, members, strict=True)
    )


NVIDIA = {f"fatbin-{method}": fatbin(method) for method in (None, "lz4", "zstd")}
NVIDIA |= {"joined": joined("lz4")}
AMD = {"bundle": bundle()} | {f"ccob{v}-{m}": bundle(v, m) for v in (1, 2, 3) for m in ("zlib", "zstd")}
CONTAINERS = NVIDIA | AMD


def embedded(name):
    """Two copies of a container in a host file."""
    section, alignment = (".nv_fatbin", 8) if name in NVIDIA else (".hip_fatbin", 64)
    return host(section, CONTAINERS[name], CONTAINERS[name], alignment=alignment)


def contents(file):
    return [module.data for module in load(file)]


def replaced(file, index, data, force=True):
    library = open_library(file, "lib.so")
    patched = patch.patch(library, {library.modules[index].name: data}, force=force)
    return b"".join(patched.pieces), patched.warnings


@pytest.mark.parametrize("name", CONTAINERS)
def test_modules_are_found_alone_in_a_host_and_in_an_archive(name):
    expected = [cubin(), PTX] if name in NVIDIA else [code_object(), code_object(flags=0x22)]
    assert contents(CONTAINERS[name]) == expected
    assert contents(embedded(name)) == expected * 2
    assert contents(archive(b"odd", embedded(name), cubin())) == [*expected, *expected, cubin()]
    assert [module.data for module in reversed(load(embedded(name)))] == expected[::-1] * 2


@pytest.mark.parametrize("name", [name for name in CONTAINERS if not name.startswith("ccob1")])
def test_modules_are_found_among_data_if_the_sections_have_none(name):
    false_start = b"\x50\xed\x55\xba\1\0\x10\0" + b"\xff" * 8
    data = b"odd" + false_start + CONTAINERS[name] + bytes(999) + code_object() + b"more"
    stub = Section(".nv_fatbin", records.SHT_PROGBITS), fatbin(None, cubin(b""))
    file = writer.link(Header(machine=62), [Section(), Section(".rodata", 1), stub[0]], [b"", data, stub[1]])
    assert contents(file) == [*contents(CONTAINERS[name]), code_object(), cubin(b"")]
    assert contents(archive(b"odd", host(".rodata", data))) == contents(file)[:-1]
    new = code_object(b"new" * 200)
    assert replaced(file, 2, new)[0] == file.replace(code_object() + b"more", new + b"more")
    assert open_library(file).containers[0].room == len(CONTAINERS[name])  # the zeros may be another array


@pytest.mark.parametrize("make", [cubin, code_object])
def test_a_module_in_an_offload_binary_keeps_its_room(make):
    small = make(b"x")
    file = host(".llvm.offloading", offload_binary(make()), offload_binary(make()), bytes(64))
    shrunk, _ = replaced(file, 1, small)
    assert shrunk == small.ljust(len(make()), b"\0").join(file.rsplit(make(), 1))  # every size stays
    assert contents(shrunk) == [make(), small]
    assert replaced(shrunk, 1, make())[0] == file
    with pytest.raises(Error, match=": 1 byte is missing"):
        replaced(shrunk, 1, make() + b"x")


PADDED = offload_binary(code_object() + bytes(64))


@pytest.mark.parametrize(
    "data",
    [
        code_object() + bytes(64),
        offload_binary(code_object() + bytes(64), version=9),
        offload_binary(code_object() + bytes(63) + b"x"),
        offload_binary(bytes(8) + code_object() + bytes(64)),
        PADDED[:8] + struct.pack("<Q", len(PADDED) - 8) + PADDED[16:],
        PADDED[:8] + struct.pack("<Q", 1 << 40) + PADDED[16:],
        PADDED[:16] + struct.pack("<Q", 1 << 63) + PADDED[24:],
        PADDED[:8] + code_object() + bytes(64),
    ],
    ids=["array", "version", "in use", "offset", "small total", "large total", "entry", "cut short"],
)
def test_zeros_after_an_embedded_module_are_no_room_without_proof(data):
    (found,) = open_library(host(".llvm.offloading", data)).containers
    assert found.room == len(code_object())


def test_an_embedded_cubin_ends_with_its_last_stored_section():
    shared = Section(".nv.shared", 0x7000000A, records.SHF_WRITE | records.SHF_ALLOC)
    header = Header(0x41, 8, type=records.ET_REL, machine=records.EM_CUDA, flags=90 << 8)
    data = bytearray(writer.link(header, [Section(), Section(".nv.info", 0x70000000), shared], [b""] * 3))
    for index, size in ((1, 4), (2, 1 << 20)):  # both now start after the section headers
        struct.pack_into("<QQ", data, Elf(data).header.sections_offset + 64 * index + 24, len(data), size)
    struct.pack_into("<Q", data, 32, 1 << 50)  # the offset of no program headers
    assert contents(host(".rodata", bytes(data) + b"infomore")) == [data + b"info"]


def test_data_is_not_searched_if_the_sections_have_code():
    sections = [Section(), Section(".rodata", 1), Section(".nv_fatbin", 1)]
    file = writer.link(Header(machine=62), sections, [b"", cubin(), fatbin("lz4", cubin(bytes(5000)))])
    assert contents(file) == [cubin(bytes(5000))]


def test_bitcode_in_a_compressed_bundle_is_no_code_object():
    plain = bundle().replace(records.MAGIC, b"BC\xc0\xde")
    packed = zstandard.compress(plain)
    file = b"CCOB" + struct.pack("<HHII8x", 2, 1, 24 + len(packed), len(plain)) + packed
    assert [module.name for module in load(file)] == ["module.1.gfx90a_xnack-.bc", "module.2.gfx700.bc"]


def test_a_file_may_be_overwritten_after_it_is_loaded(tmp_path):
    (path := tmp_path / "k.cubin").write_bytes(cubin())
    (module,) = load(path)
    path.write_bytes(b"")
    assert module.data == cubin()
    path.write_bytes(host(".nv_fatbin", fatbin(None, cubin(bytes(17 << 20)))))
    (module,) = load(path)
    path.write_bytes(b"")
    with pytest.raises(FormatError, match=r"k\.cubin: the file has been overwritten"):
        module.disasm()


def test_a_cubin_that_is_too_old_says_so():
    with pytest.raises(TargetError, match=r"^k\.cubin: cannot decode code for sm_61"):
        load(cubin(sm=61), name="k.cubin")[0].disasm()


def test_a_module_describes_itself():
    first, second = load(bundle(3), name="lib/libx.so.1")
    assert (first.name, first.arch, first.target) == ("libx.1.gfx90a_xnack-.co", "gfx90a", "gfx90a:xnack-")
    assert (first.size, first.compression, second.arch) == (len(code_object()), "zstd", "gfx700")
    with pytest.raises(TargetError, match=r"libx\.2\.gfx700\.co: cannot decode code for gfx700"):
        second.disasm()


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("payload", [b"new" * 200, b"new" * 900], ids=["same size", "grown"])
def test_one_module_is_replaced_in_place(name, payload):
    file, new = embedded(name), (cubin if name in NVIDIA else code_object)(payload)
    patched, _ = replaced(file, 0, new)
    assert len(patched) == len(file)
    assert contents(patched) == [new, *contents(file)[1:]]
    second = open_library(file).containers[1].container.offset
    assert patched[second:] == file[second:]


@pytest.mark.parametrize("name", CONTAINERS)
def test_what_does_not_fit_is_refused_unless_the_container_is_the_file(name):
    new = (cubin if name in NVIDIA else code_object)(random.Random(1).randbytes(5000))
    with pytest.raises(Error, match=r"lib\.so: offset 0x40: no room for lib\.1\..*: \d{4} bytes are missing"):
        replaced(embedded(name), 0, new)
    assert contents(replaced(CONTAINERS[name], 0, new)[0]) == [new, contents(CONTAINERS[name])[1]]


@pytest.mark.parametrize("method", [None, "lz4", "zstd"])
def test_the_other_modules_of_a_fatbin_make_room_and_stay_the_same(method):
    rng = random.Random(1)
    words = [rng.randbytes(5) for _ in range(200)]
    others = [cubin(b"".join(rng.choices(words, k=12000))), PTX + b"// " * 900 + b"\0"]
    file, new = host(".nv_fatbin", fatbin(method, cubin(), *others)), cubin(rng.randbytes(1100))
    patched, _ = replaced(file, 0, new)
    assert (len(patched), contents(patched)) == (len(file), [new, *contents(file)[1:]])
    assert {module.compression for module in load(patched)[1:]} <= {method, method or "lz4"}
    with pytest.raises(Error, match="no room"):
        replaced(host(".nv_fatbin", fatbin(method, cubin())), 0, new)


def test_zstd_blocks_end_where_a_module_s_content_changes():
    rng = random.Random(1)
    code = Section(".text", records.SHT_PROGBITS, records.SHF_EXECINSTR)
    parts = [bytes(rng.choices(range(start, start + 16), k=3000)) for start in (0, 100)]
    data = writer.link(Header(), [Section(), Section(".data", records.SHT_PROGBITS), code], [b"", *parts])
    best = min(compression.attempts("zstd", data), key=len)
    assert zstandard.decompress(best) == data
    assert len(best) < 0.9 * len(zstandard.compress(data, 19))


def test_the_count_of_missing_bytes_is_right():
    new = cubin(random.Random(1).randbytes(5000))
    with pytest.raises(Error) as error:
        replaced(archive(cubin()), 0, new)
    assert f" {len(new) - len(cubin())} bytes are missing" in str(error.value)


def test_unchanged_modules_change_nothing_and_get_one_warning():
    file, warning = embedded("fatbin-zstd"), "the same as in lib.so, so there is nothing to replace"
    assert replaced(file, 0, cubin()) == (file, [f"lib.1.sm_90.cubin: {warning}"])
    library = open_library(file, "lib.so")
    edited = {module.name: module.data for module in library.modules} | {"lib.1.sm_90.cubin": cubin(b"x")}
    patched = patch.patch(library, edited)
    assert contents(b"".join(patched.pieces)) == list(edited.values())
    assert [each for each in patched.warnings if warning in each] == [
        f"lib.2.sm_90.ptx and 2 more: {warning}"
    ]


def test_replacing_warns_of_what_the_driver_may_run_instead():
    assert "also holds PTX" in replaced(fatbin(None), 0, cubin(b"x"))[1][0]
    patched, warnings = replaced(fatbin("lz4"), 1, PTX + b"// edited\n")
    assert contents(patched)[1] == PTX + b"// edited\n"
    assert "also holds cubins" in warnings[0]
    assert "a link with -dlto" in replaced(fatbin(None, cubin(), BITCODE), 0, cubin(b"x"))[1][0]
    linked = elf(Header(machine=62, type=records.ET_EXEC), "__nv_relfatbin", fatbin(None, cubin()))
    with pytest.raises(Error, match="input of the device link, and never runs"):
        replaced(linked, 0, cubin(b"x"), force=False)
    unlinked = elf(Header(machine=62, type=records.ET_REL), "__nv_relfatbin", fatbin(None, cubin()))
    assert replaced(unlinked, 0, cubin(b"x"))[1] == []


def test_a_second_form_is_stale_only_if_the_code_has_changed_without_it():
    def module(code, second_form):
        header = Header(0x41, 8, type=records.ET_EXEC, machine=records.EM_CUDA, flags=100 << 8 | 2)
        sections = [Section(), Section(".text.k", 1), Section(".nv.capmerc.text.k", 1)]
        return writer.link(header, sections, [b"", code, second_form])

    (warning,) = replaced(module(b"a", b"A"), 0, module(b"b", b"A"))[1]
    assert "a second form of the code, without the edit" in warning
    assert replaced(module(b"a", b"A"), 0, module(b"b", b"B"))[1] == []


def test_a_compression_that_shuts_out_older_runtimes_needs_force():
    def grown(os_abi, version, machine, flags):
        text = bytes(random.Random(1).choices(b"ab", k=3000))
        kind = {"type": records.ET_EXEC} if machine == records.EM_CUDA else {}
        return elf(Header(os_abi, version, machine=machine, flags=flags, **kind), ".data", text)

    old_cubin = elf(
        Header(0x33, 7, type=records.ET_EXEC, machine=records.EM_CUDA, flags=90), ".d", bytes(600)
    )
    with pytest.raises(Error, match=r"drivers before CUDA 12\.4 cannot read; .* --force"):
        replaced(host(".nv_fatbin", fatbin(None, old_cubin)), 0, grown(0x33, 7, records.EM_CUDA, 90), False)
    file = host(".nv_fatbin", fatbin(None, cubin()))
    patched, warnings = replaced(file, 0, grown(0x41, 8, records.EM_CUDA, 90 << 8), force=False)
    assert (load(patched)[0].compression, warnings) == ("zstd", [])

    with pytest.raises(Error, match="older HIP runtimes cannot read"):
        replaced(embedded("bundle"), 0, grown(64, 3, records.EM_AMDGPU, 0x63F), force=False)
    (warning,) = replaced(embedded("bundle"), 0, grown(64, 4, records.EM_AMDGPU, 0x63F), force=False)[1]
    assert "fits only when compressed" in warning


@pytest.mark.parametrize("pack", [partial(fatbin, None), partial(joined, "zstd")], ids=["plain", "joined"])
def test_an_entry_says_whether_its_cubin_has_a_second_form(pack):
    def module(forms, section, kind=records.ET_EXEC):
        return elf(Header(0x41, 8, type=kind, machine=records.EM_CUDA, flags=90 << 8 | forms), section, b"x")

    def is_flagged(file):
        return bool(file[59 if file[16] == 2 else 131] & 1)

    one, two = module(4, ".text"), module(2, ".nv.merc.text")
    gained, _ = replaced(pack(one), 0, two)
    lost, warnings = replaced(gained, 0, one)
    assert [*map(is_flagged, (pack(one), gained, lost))] == [False, True, False]
    assert warnings[0].endswith("has no .nv.merc sections, so it runs only on sm_90")

    def with_code(code, second_form):
        header = Header(0x41, 8, type=records.ET_EXEC, machine=records.EM_CUDA, flags=90 << 8 | 2)
        sections = [Section(), Section(".text.k", 1), Section(".nv.capmerc.text.k", 1)]
        return writer.link(header, sections, [b"", code, second_form])

    compiled, _ = replaced(pack(one), 0, with_code(b"a", b"A"))
    recompiled, patched = (replaced(compiled, 0, with_code(b"b", each))[0] for each in (b"B", b"A"))
    assert [*map(is_flagged, (compiled, recompiled, patched))] == [True, True, False]


@pytest.mark.parametrize(
    ("file", "new", "message"),
    [
        (fatbin(None), cubin(sm=80), "this is for sm_80, but its place at offset 0x50 is for sm_90"),
        (bundle(), code_object(flags=0x73F), r"this is for gfx90a:xnack\+, but"),
        (bundle(), cubin(), "this is no code object"),
        (fatbin(None), b".gpuasm 1", "this is no cubin"),
    ],
    ids=["sm", "xnack", "vendor", "source"],
)
def test_a_module_for_another_target_is_refused(file, new, message):
    with pytest.raises(Error, match=message):
        replaced(file, 0, new)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "no GPU code"),
        (host(".data", b"x"), "no GPU code"),
        (host(".llvm.offloading", b"BC\xc0\xde"), "no machine code until it is linked"),
        (b"BC\xc0\xde", "LLVM bitcode"),
        (b"!<thin>\n", "thin archive"),
        (b"PK\3\4" + cubin(), "a zip file; unpack it"),
        (windows(b".nv_fatb", fatbin(None))[:-99], "offset 0x200: section .nv_fatbin .* runs past the end"),
        (fatbin(None)[:-1], r"offset 0x0: the fatbin says that it takes \d+ bytes"),
        (
            host(".nv_fatbin", fatbin(None), b"junk"),
            "offset 0x[0-9a-f]+: a fatbin or an offload bundle should",
        ),
        (fatbin("zstd")[:72] + struct.pack("<Q", 1 << 40) + fatbin("zstd")[80:], "offset 0x50: .* 768 MiB"),
        (fatbin("zstd")[:72] + struct.pack("<Q", 9) + fatbin("zstd")[80:], "more than the 9 bytes"),
        (fatbin("lz4")[:72] + struct.pack("<Q", 9999) + fatbin("lz4")[80:], "its header says 9999"),
        (bundle()[:-1], r"the bundle has \d+ bytes, too few"),
        (bundle(1, "zlib")[:-9], "cut short"),
        (bundle(1)[:-9], "cut short"),
        (b"CCOB\x09\0\1\0", "version 9"),
        (archive(cubin())[:-9], "offset 0x8: a member says"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_damage_names_the_file_and_the_offset(file, message):
    with pytest.raises(FormatError, match=f"^lib.so: .*{message}"):
        [module.data for module in load(file, name="lib.so")]


@pytest.mark.parametrize("names", [NVIDIA, AMD], ids=["fatbin", "bundle"])
def test_random_damage_raises_only_our_errors(names, fuzz):
    outcomes = set()
    for rng in fuzz(600):
        name = rng.choice(list(names))
        file = bytearray(rng.choice([CONTAINERS[name], embedded(name), archive(embedded(name))]))
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(min(len(file), rng.choice([100, 300, 1 << 20])))
            file[at : at + 1] = rng.choice([b"\0", b"\xff", b"\x7f", rng.randbytes(1)])
        try:
            modules = load(file[: rng.randrange(len(file))] if rng.random() < 0.1 else file)
            assert all(len(module.data) <= module.size and module.kernels is not None for module in modules)
            outcomes.add("read")
        except Error:
            outcomes.add("refused")
        with contextlib.suppress(Error):
            replaced(bytes(file), 0, (cubin if name in NVIDIA else code_object)(b"new"))
    assert outcomes == {"read", "refused"}


def run(*arguments):
    return commands.invoke([str(argument) for argument in arguments])


def test_ls(tmp_path):
    (library := tmp_path / "libx.so").write_bytes(archive(fatbin("lz4"), bundle()))
    assert run("ls", library, "--arch", "gfx90a").output.split() == [
        *("MODULE", "TARGET", "SIZE", "COMPRESSION"),
        *("libx.3.gfx90a_xnack-.co", "gfx90a:xnack-", str(len(code_object())), "none"),
    ]
    (record,) = json.loads(run("ls", library, "--json", "--kernel", "*fill*").output)
    assert (record["name"], record["compression"]) == ("libx.2.sm_90.ptx", "lz4")
    assert [kernel["demangled"] for kernel in record["kernels"]] == ["fill(float*)"]
    assert "the file has sm_90, gfx700, gfx90a:xnack-" in run("ls", library, "--arch", "sm_80").output
    assert "no kernel matches fill" in run("ls", library, "--kernel", "fill").output


def test_names_from_a_file_stay_inside_the_folder_and_apart(tmp_path):
    ids = [IDS[0], b"hip-gfx/../../\x1b[2J\xff", b"hip-gfx/../../\x1b[2J\xff"]
    (library := tmp_path / "..evil").write_bytes(bundle(ids=ids))
    assert run("extract", library, "-o", tmp_path / "a" / "b").exit_code == 0
    assert [path.parent for path in tmp_path.rglob("*.co")] == [tmp_path / "a" / "b"] * 2
    assert "\x1b" not in run("ls", library).output


def test_extract_then_replace_in_place_keeps_the_mode(tmp_path):
    (library := tmp_path / "libx.so").write_bytes(embedded("ccob3-zstd"))
    library.chmod(0o751)
    first, second = run("extract", library, "--arch", "gfx90a", "-o", tmp_path).output.split()
    with open(second, "wb") as file:
        file.write(code_object(b"new"))
    assert run("replace", library, first, second, "-o", library).exit_code == 0
    assert contents(library)[::2] == [code_object(), code_object(b"new")]
    assert library.stat().st_mode & 0o777 == 0o751
    before = library.read_bytes()
    result = run("replace", library, shutil.copy(first, tmp_path / "renamed.co"), "-o", library)
    assert (result.exit_code, library.read_bytes()) == (1, before)
    assert "keep the name that extract gave it" in result.output


@pytest.mark.parametrize(
    "edit", [code_object(b"new" * 200), code_object(b"new")], ids=["same size", "shrunk"]
)
def test_extract_overwrites_an_edit_only_by_force(tmp_path, edit):
    (library := tmp_path / "libx.so").write_bytes(embedded("ccob3-zstd"))
    extract = ["extract", library, "-o", tmp_path / "modules"]
    printed = run(*extract).output
    assert run(*extract).output == printed
    first, _, third, _ = sorted((tmp_path / "modules").iterdir())
    first.unlink()
    third.write_bytes(edit)
    result = run(*extract)
    assert (result.exit_code, first.exists(), third.read_bytes()) == (1, False, edit)
    assert f"{third}: already there with other contents" in result.stderr
    assert run(*extract, "--arch", "gfx700").exit_code == 0
    assert run(*extract, "--force").output == printed
    assert third.read_bytes() == code_object()


@pytest.mark.skipif(not shutil.which("clang-offload-bundler-22"), reason="needs clang-offload-bundler-22")
@pytest.mark.parametrize("flags", [[], ["--compress"]])
def test_clang_reads_what_we_repack(tmp_path, flags):
    (tmp_path / "in").write_bytes(code_object())
    bundler, target = ["clang-offload-bundler-22", "--type=o"], IDS[1].decode()
    inputs = [f"--targets={IDS[0].decode()},{target}", "--input=/dev/null", "--input=in"]
    subprocess.run([*bundler, *flags, *inputs, "--output=bundle"], cwd=tmp_path, check=True)
    assert contents(tmp_path / "bundle") == [code_object()]
    new = code_object(b"new" * 999)
    (tmp_path / "new").write_bytes(replaced((tmp_path / "bundle").read_bytes(), 0, new)[0])
    unbundle = ["--unbundle", f"--targets={target}", "--input=new", "--output=out"]
    subprocess.run([*bundler, *unbundle], cwd=tmp_path, check=True)
    assert (tmp_path / "out").read_bytes() == new


def test_an_unlinked_module_in_place_of_a_linked_one_is_refused():
    unlinked = elf(
        Header(0x41, 8, type=records.ET_REL, machine=records.EM_CUDA, flags=90 << 8), ".data", b"1"
    )
    with pytest.raises(Error, match="is linked, and the other is not"):
        replaced(cubin(), 0, unlinked, force=False)


def test_a_module_that_is_cut_short_is_refused():
    whole = bytearray(cubin(b"x") + bytes(records.SEGMENT.size))
    struct.pack_into("<Q", whole, 32, len(whole) - records.SEGMENT.size)
    struct.pack_into("<HH", whole, 54, records.SEGMENT.size, 1)
    assert contents(replaced(fatbin(None, cubin()), 0, bytes(whole))[0]) == [whole]
    with pytest.raises(
        Error, match=r"cubin: offset 0x\w+: the table of program headers .* runs past the end"
    ):
        replaced(fatbin(None, cubin()), 0, bytes(whole[:-8]))


def test_ptx_as_editors_save_it():
    file, edited = fatbin("lz4", PTX), PTX.decode() + "// edited\n"
    assert replaced(file, 0, edited.encode("utf-8-sig")) == replaced(file, 0, edited.encode())
    assert replaced(file, 0, PTX.decode().encode("utf-8-sig")) == replaced(file, 0, PTX)
    with pytest.raises(Error, match="offset 0x3: PTX cannot hold a zero byte"):
        replaced(file, 0, edited.encode("utf-16"))


@pytest.mark.parametrize("line", ["// café", "/* café */", '.file 1 "é.cu"'])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_edited_ptx_must_be_ascii(line, encoding):
    text = f"{PTX.decode()}{line}\n".encode(encoding)
    with pytest.raises(
        FormatError, match=rf"^lib\.1\.sm_90\.ptx:6:{line.index('é') + 1}: byte 0x.. is not ASCII"
    ):
        replaced(fatbin("lz4", PTX), 0, text)
    assert replaced(fatbin("lz4", text), 0, text)[0] == fatbin("lz4", text)


def test_ptx_without_one_of_its_kernels_is_refused():
    with pytest.raises(Error, match="no longer has: _Z4fillPf; to replace it all the same"):
        replaced(fatbin(None, PTX), 0, PTX.replace(b"fill", b"full"), force=False)


@pytest.mark.parametrize(
    ("parameters", "difference"),
    [
        (b".param .f32 m, /* .param .u8 x, */\n.param .u64 .ptr .global .align 16 q // )\n", None),
        (b".param .u32 n, .param .align 8 .b8 s[8]", None),
        (b".param .u32 n, .param .align 4 .b8 s[8]", "number 2 has 8 bytes at offset 4, and had 8 at 8"),
        (b".param .u32 n", "it takes 1, and took 2"),
    ],
)
def test_the_parameters_of_ptx_are_compared(parameters, difference):
    file = fatbin(None, PTX.replace(b"()", b"(.param .u32 n, .param .u64 p)"))
    warnings = replaced(file, 0, PTX.replace(b"()", b"(%s)" % parameters))[1]
    assert [each.rpartition(": ")[2] for each in warnings] == ([difference] if difference else [])


def test_the_sections_of_a_windows_file_are_read():
    file = windows(b".hip_fat", bundle() + bytes(1999))
    new = code_object(random.Random(1).randbytes(1500))
    patched, warnings = replaced(file, 0, new, force=False)
    assert (len(patched), contents(patched)[0], warnings) == (len(file), new, [])
    (warning,) = replaced(windows(b".nv_fatb", fatbin("lz4", cubin()), signature=9), 0, cubin(b"x"))[1]
    assert "signature no longer holds" in warning


@pytest.mark.parametrize(
    "start", [b"MZ" + b"0" * 510, b"NVR\0\2\0\0\0", b"\xcf\xfa\xed\xfe", b"\x7fELF\1\1\1"]
)
def test_a_file_of_any_kind_is_searched(start):
    file = start + b"." * 99 + cubin() + b"odd" + fatbin("zstd") + bundle(3) + b"end"
    assert contents(file) == contents(archive(file)) == [cubin(), cubin(), PTX, *contents(bundle(3))]
    patched, (warning,) = replaced(file, 0, cubin(b"new" * 200), force=False)
    assert patched == file.replace(cubin(), cubin(b"new" * 200), 1)
    assert "any checksum in it is left" in warning


def kpack(method, ordinals=(0, 1)):
    modules = [code_object(), code_object(b"other")]
    if method:
        frames = [zstandard.compress(each) for each in modules]
        body = struct.pack("<I", 2) + b"".join(struct.pack("<I", len(each)) + each for each in frames)
        table = {"compression_scheme": "zstd-per-kernel", "zstd_offset": 64, "zstd_size": len(body)}
    else:
        body, first = b"".join(modules), len(modules[0])
        blobs = [{"offset": 64, "size": first}, {"offset": 64 + first, "size": len(modules[1])}]
        table = {"compression_scheme": "none", "blobs": blobs}
    rows = [{"type": "hsaco", "ordinal": n, "original_size": len(modules[n % 2])} for n in ordinals]
    toc = {f"lib/libblas.so#{n}": {"gfx90a:xnack-": row} for n, row in enumerate(rows)}
    table |= {"group_name": "blas", "gfx_arches": ["gfx90a:xnack-"], "toc": toc}
    return struct.pack("<4sIQ48x", b"KPAK", 1, 64 + len(body)) + body + msgpack.encode(table)


@pytest.mark.parametrize("method", [None, "zstd"])
@pytest.mark.parametrize("ordinals", [(0, 1), (0, 0)], ids=["apart", "shared"])
def test_a_kpack_archive_is_read_and_grows(method, ordinals):
    file, new = kpack(method, ordinals), code_object(random.Random(1).randbytes(5000))
    other = code_object(b"other") if ordinals[1] else code_object()
    assert contents(file) == [code_object(), other]
    assert {(each.target, each.compression) for each in load(file)} == {("gfx90a:xnack-", method)}
    patched, warnings = replaced(file, 0, new, force=False)
    assert (contents(patched), warnings) == ([new, other], [])
    assert msgpack.decode(patched[int.from_bytes(patched[8:16], "little") :])["group_name"] == "blas"


def test_ls_names_the_library_of_each_module_of_a_kpack_archive(tmp_path):
    (path := tmp_path / "blas.kpack").write_bytes(kpack("zstd"))
    last_column = [line.split()[-1] for line in run("ls", path).output.splitlines()]
    assert last_column == ["LIBRARY", "lib/libblas.so#0", "lib/libblas.so#1"]


@pytest.mark.parametrize(
    "make", [partial(host, ".rocm_kpack_ref", alignment=1), partial(windows, b".kpackrf")]
)
def test_a_library_without_its_code_says_where_that_is(make, tmp_path):
    paths = ["../.kpack/blas_@GFXARCH@.kpack"]
    file = memoryview(make(msgpack.encode({"kernel_name": "lib/libblas.so", "kpack_search_paths": paths})))
    with pytest.raises(FormatError, match=r"name lib/libblas\.so; open \.\./\.kpack/blas_@GFXARCH@\.kpack"):
        load(file)
    (tmp_path / ".kpack").mkdir()
    (tmp_path / ".kpack" / "blas_gfx942.kpack").touch()
    with pytest.raises(FormatError) as error:
        search.find(file, str(tmp_path / "lib" / "libblas.so"))
    assert str(error.value).endswith(f"open {tmp_path}/.kpack/blas_gfx942.kpack")


def test_damage_to_a_kpack_archive_or_a_windows_file_raises_only_our_errors(fuzz):
    with pytest.raises(FormatError, match="names module 2, but has only 2"):
        load(kpack("zstd", (0, 2)))
    outcomes = set()
    for rng in fuzz(600):
        file = bytearray(rng.choice([kpack(None), kpack("zstd"), windows(b".hip_fat", bundle(2))]))
        for _ in range(rng.randrange(1, 3)):
            file[rng.randrange(-300, 370) % len(file)] = rng.choice([0, 0xFF, rng.randrange(256)])
        try:
            contents(file)
            replaced(bytes(file), 0, code_object(b"new"))
            outcomes.add("read")
        except Error:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
