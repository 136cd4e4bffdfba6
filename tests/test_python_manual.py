"""The Python examples of all pages run, and the Python manual names the whole public interface."""

import doctest
import re
import struct
from pathlib import Path

import pytest

import gpuasm

ROOT = Path(__file__).parents[1]
MANUAL = (ROOT / "docs" / "python.md").read_text()
#: The names whose members are described on the page of their command.
ELSEWHERE = {"Field": ["reference.md"], "Difference": ["diff.md"]}
ELSEWHERE |= {name: ["running.md"] for name in ("LaunchError", "Report", "RunError")}


def test_the_examples(monkeypatch):
    monkeypatch.chdir(ROOT)
    session = "\n".join(re.findall(r"^```pycon\n(.*?)^```", MANUAL, re.M | re.S))
    test = doctest.DocTestParser().get_doctest(session, {}, "python.md", "docs/python.md", 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert result.attempted > 30
    assert result.failed == 0


def fatbin(cubin, ptx):
    entries = b"".join(
        struct.pack("<HHIQ12xI32x", kind, 257, 64, len(data), 90) + data
        for kind, data in ((2, cubin), (1, ptx))
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


@pytest.mark.parametrize("page", ["README.md", "docs/libraries.md"])
def test_the_scripts_of_other_pages(page, tmp_path, monkeypatch, capsys):
    cubin = gpuasm.build(ROOT / "examples" / "cuda" / "kernels.sm_90.s").data
    (tmp_path / "libcurand.so").write_bytes(fatbin(cubin, b".version 8.0\n.target sm_90\n"))
    monkeypatch.chdir(tmp_path)
    for script in re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S):
        exec(script, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("name", gpuasm.__all__)
def test_every_public_name_and_member_is_described(name):
    value, described = getattr(gpuasm, name), set(re.findall(r"`(\w+)[`(]", MANUAL))
    members = [each for each in vars(value) if not each.startswith("_")] if isinstance(value, type) else []
    for page in ELSEWHERE.get(name, ()):
        described |= set(re.findall(r"`(\w+)[`(]", (ROOT / "docs" / page).read_text()))
    assert {name, *members} - described == set()
