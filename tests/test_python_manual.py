"""The Python examples of all pages run, and the Python manual names the whole public interface."""

import doctest
import re
from pathlib import Path

import pytest

import gpuasm

ROOT = Path(__file__).parents[1]
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if "```pycon" in page.read_text()]
#: The page that describes a class and its members, where that is not python.md alone.
ELSEWHERE = {
    "reference.md": ["Field"],
    "diff.md": ["Difference"],
    "findings.md": ["Finding"],
    "libraries.md": ["Module", "Kernel"],
    "running.md": ["LaunchError", "Report", "RunError"],
    "scheduling.md": ["Control"],
    "stats.md": ["Stats", "stats"],
    "scripting.md": ["Program", "Function", "Block", "Loop", "Line", "Location", "Parameter"],
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    session = "\n".join(re.findall(r"^```pycon\n(.*?)^```", page.read_text(), re.M | re.S))
    test = doctest.DocTestParser().get_doctest(session, {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert result.attempted > 0
    assert result.failed == 0


def test_the_script_of_the_readme(capsys):
    (script,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    exec(script, {})
    assert capsys.readouterr().out.startswith("v_add_f32_e32 v0, v1, v2 [")


@pytest.mark.parametrize("name", gpuasm.__all__)
def test_every_public_name_and_member_is_described(name):
    pages = ["python.md", *(page for page, names in ELSEWHERE.items() if name in names)]
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    described = set(re.findall(r"[`.](\w+)[`(]", text))
    value = getattr(gpuasm, name)
    members = [each for each in vars(value) if not each.startswith("_")] if isinstance(value, type) else []
    assert {name, *members} - described == set()
