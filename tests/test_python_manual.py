"""The Python manual's examples run, and it names the whole public interface."""

import doctest
import re
from pathlib import Path

import pytest

import gpuasm

ROOT = Path(__file__).parents[1]
MANUAL = (ROOT / "docs" / "python.md").read_text()


def test_the_examples(monkeypatch):
    monkeypatch.chdir(ROOT)
    session = "\n".join(re.findall(r"^```pycon\n(.*?)^```", MANUAL, re.M | re.S))
    test = doctest.DocTestParser().get_doctest(session, {}, "python.md", "docs/python.md", 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert result.attempted > 30
    assert result.failed == 0


@pytest.mark.parametrize("name", gpuasm.__all__)
def test_every_public_name_and_member_is_described(name):
    value, described = getattr(gpuasm, name), set(re.findall(r"`(\w+)[`(]", MANUAL))
    members = [each for each in vars(value) if not each.startswith("_")] if isinstance(value, type) else []
    if name == "Field":
        described |= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "reference.md").read_text()))
    assert {name, *members} - described == set()
