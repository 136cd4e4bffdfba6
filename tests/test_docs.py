"""The manual's links lead somewhere, and it lists the rules, commands and source files that there are."""

import re
from pathlib import Path

import pytest

from gpuasm.api import backend
from gpuasm.cli import COMMANDS

ROOT = Path(__file__).parent.parent


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`|^    .*?$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_rules_are_listed():
    rows = re.findall(r"^\|(.*?)\|", (ROOT / "docs" / "hazards.md").read_text(), re.MULTILINE)
    listed = set(re.findall(r"`([a-z0-9-]+)`", " ".join(rows)))
    assert listed == {*backend.rules(backend.nvidia()), *backend.rules(backend.amd())}


def test_the_commands_are_listed():
    table = (ROOT / "docs" / "commands.md").read_text().split("\n\n")[2]
    assert set(COMMANDS) <= set(re.findall(r"`(\w+)`", table))


@pytest.mark.parametrize("page", ["architecture.md", "solver.md"])
def test_the_files_that_a_page_names_exist(page):
    folders = [ROOT / "src", ROOT / "native", ROOT / "tests"]
    files = [path.as_posix() for folder in folders for path in (folder, *folder.rglob("*"))]
    for name in re.findall(r"`([\w/]+(?:/|\.py|\.[ch]pp))`", (ROOT / "docs" / page).read_text()):
        assert any(path.endswith("/" + name.rstrip("/")) for path in files), name
