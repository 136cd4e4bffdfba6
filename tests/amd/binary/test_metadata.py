"""Metadata survives YAML byte for byte, and `.amdgpu_metadata` gives llvm-mc's bytes."""

import json
import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuasm.amd import backend
from gpuasm.amd.binary import metadata, metadata_schema
from gpuasm.elf.reader import Elf
from gpuasm.errors import FormatError

WORDS = st.sampled_from(
    ["", "true", "null", "~", "12", "0x1f", "a b", ".symbol", "- x", "...", "a: b", "1.5"]
)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | WORDS | st.text(max_size=6)
KEYS = WORDS | st.text(max_size=4)
NODES = st.recursive(SCALARS, lambda n: st.lists(n, max_size=3) | st.dictionaries(KEYS, n, max_size=3))
HEAD = "amdhsa.version: [1, 2]\namdhsa.kernels: []\n"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(KEYS, NODES, min_size=1, max_size=3))
def test_any_document_comes_back(document):
    packed = metadata.encode(document)
    assert metadata.encode(metadata.from_yaml(metadata.to_yaml(packed))) == packed


def test_an_argument_takes_one_line():
    kernel = {".args": [{".offset": 0, ".size": 8}], ".symbol": "k.kd"}
    assert metadata.to_yaml(metadata.encode({"amdhsa.kernels": [kernel], "amdhsa.version": [1, 2]})) == (
        "amdhsa.kernels:\n  - .args:\n      - {.offset: 0, .size: 8}\n    .symbol: k.kd\n"
        "amdhsa.version: [1, 2]\n"
    )


@pytest.mark.parametrize(
    "packed",
    [
        pytest.param(b"\x81\xa1a\xcc\x01", id="long number"),
        pytest.param(b"\x81\xa1a\xd0\xff", id="long negative number"),
        pytest.param(b"\x81\xd9\x01a\x01", id="long string"),
        pytest.param(b"\x81\xa1a\xc4\x01x", id="bytes"),
        pytest.param(b"\x81\xa1\xff\x01", id="no UTF-8"),
        pytest.param(b"\x82\xa1a\x01\xa1a\x02", id="key twice"),
        pytest.param(b"\x82\x01\x01\xc3\x02", id="1 and true"),
        pytest.param(b"\x81\xa1a", id="cut short"),
        pytest.param(b"\x81\xa1a\xdd\xff\xff\xff\xff", id="endless list"),
        pytest.param(b"\x81\xa1a\x01\x01", id="trailing byte"),
        pytest.param(b"\x81\xa1a" + b"\x91" * 9999, id="deep"),
    ],
)
def test_what_yaml_would_change_has_no_yaml(packed):
    assert metadata.to_yaml(packed) is None


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("a: 1\nb: [1,\n", 2, "bad YAML"),
        ("a: 1\nb: {c: 1, c: 2}\n", 1, "the key c twice"),
        ("a: &x 1\nb: *x\n", 1, "aliases"),
        ("a: 18446744073709551616\n", 0, "64 bits"),
        ("a: " + "[" * 99, 0, "at most 32 deep"),
        ("", 0, "must be a YAML mapping"),
    ],
)
def test_bad_yaml_has_a_place(text, line, message):
    with pytest.raises(metadata.MetadataError, match=message) as error:
        metadata.from_yaml(text)
    assert error.value.line == line


def test_llvm_metadata_needs_its_keys():
    with pytest.raises(metadata.MetadataError, match=r"kernel k has no \.symbol"):
        metadata.from_llvm_yaml("amdhsa.version: [1, 2]\namdhsa.kernels:\n - .name: k\n")


@pytest.mark.skipif(not shutil.which("llvm-mc-22"), reason="needs llvm-mc-22")
def test_scalars_and_order_match_llvm():
    text = HEAD + (
        "z: [1.5, 1e3, -3, -0x10, 0b11, 0o7, 010, 09, null, ~, '', yes, True, true,\n"
        "    inf, .inf, 1_000, +5, '7']\n"
        "y: [18446744073709551616, !int 5, !str 5, !float 5, !!str 7, !nil x, 0.0, 1e300, 1e-40, -.5, 300]\n"
        "keys: {2: a, b: c, true: d, -1: e, B: x, aa: y}\n"
        "empty:\n"
        "tabbed:\n  a:\t1\n"
    )
    source = f".amdgpu_metadata\n---\n{text}...\n.end_amdgpu_metadata\n"
    command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-filetype=obj"]
    elf = Elf(subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout)
    assert metadata.note(metadata.from_llvm_yaml(text)) == bytes(elf.contents(elf.find(".note")))


def documents():
    """Each key that the schema knows, with each of its names and with values of other shapes."""
    others = [1, True, "word", [1], [1, 2], [1, 2, 3], ["a", "b"]]
    for level, record in enumerate(
        [metadata_schema._DOCUMENT, metadata_schema._KERNEL, metadata_schema._ARGUMENT]
    ):
        for key, shape in {**record.required, **record.optional}.items():
            for value in [*sorted(shape), 1, "word"] if isinstance(shape, frozenset) else others:
                argument = {".size": 8, ".offset": 0, ".value_kind": "by_value"}
                kernel = dict.fromkeys(metadata_schema._KERNEL.required, 8)
                kernel |= {".name": "k", ".symbol": "k.kd", ".args": [argument]}
                document = {"amdhsa.version": [1, 2], "amdhsa.kernels": [kernel]}
                (document, kernel, argument)[level][key] = value
                yield document


@pytest.mark.skipif(not shutil.which("llvm-mc-22"), reason="needs llvm-mc-22")
def test_the_same_documents_are_refused_as_by_llvm():
    cases = list(documents())
    source = "".join(f".amdgpu_metadata\n{json.dumps(each)}\n.end_amdgpu_metadata\n" for each in cases)
    command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx900"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    refused = {(int(line) - 1) // 3 for line in re.findall(r":(\d+):\d+: error: invalid HSA", errors)}
    assert 50 < len(refused) < len(cases) - 50
    ours = {number for number, each in enumerate(cases) if metadata_schema.first_fault(each)}
    assert [cases[number] for number in ours ^ refused] == []


def test_a_fault_names_its_kernel_and_argument():
    fault = next(
        fault for each in documents() if "value_kind" in (fault := metadata_schema.first_fault(each) or "")
    )
    assert fault == ".value_kind of argument 1 of kernel k cannot be 1"


@pytest.mark.parametrize(
    "packed", [b"", b"\xc1", b"\x81\x90\x01", b"\xdd\xff\xff\xff\xff", b"\x91" * 9999, b"\x01\x01"]
)
def test_damage_has_a_cause(packed):
    with pytest.raises(FormatError, match=r"is damaged: \w"):
        metadata.decode(packed)


def test_damage_names_its_offset(code_object):
    data = code_object("gfx900", k="s_endpgm").data
    start = data.index(b"amdhsa.kernels") - 2
    with pytest.raises(FormatError, match=f"offset {start:#x}: the metadata that starts here is damaged"):
        backend.kernels(data.replace(b"amdhsa.version", b"\xffmdhsa.version"))
