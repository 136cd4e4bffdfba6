"""`gpuasm diff`."""

import json
import os
from itertools import permutations
from pathlib import Path

import pytest

from tests import commands

SOURCE = Path(__file__).parents[2] / "examples" / "cuda" / "kernels.sm_90.s"
FMA = "FFMA R7, R2, UR6, R7 ;"


@pytest.fixture
def diff(tmp_path):
    def run(new, *options):
        (tmp_path / "new.s").write_text(SOURCE.read_text().replace(FMA, new))
        return commands.invoke(["diff", str(SOURCE), str(tmp_path / "new.s"), *options])

    return run


def test_an_equivalent_edit(diff):
    result = diff(f"{FMA} NOP ;")
    assert result.exit_code == 0
    assert [line for line in result.stdout.splitlines() if line[:1] not in " "] == [
        "saxpy: equivalent",
        "+        000110  NOP",
        "2 identical, 1 equivalent",
    ]


def test_a_different_one_as_json(diff):
    result = diff(FMA.replace("R2", "-R2"), "--json", "--kernel", "sax*")
    (found,) = json.loads(result.stdout)
    assert (result.exit_code, found["name"], found["verdict"]) == (1, "saxpy", "different")
    assert found["added"] == [{"address": 0x100, "text": "FFMA R7, -R2, UR6, R7"}]


def test_the_figures_that_change(diff):
    edit = f"{FMA} MOV R70, R7 ; STL [R1], R70 ;"
    (found,) = json.loads(diff(edit, "--json", "--kernel", "saxpy", "--block", "128").stdout)
    changed = {name: (each["old"], each["new"]) for name, each in found["figures"].items()}
    assert [changed[name] for name in ("registers", "occupancy", "spill stores", "integer instructions")] == [
        (10, 73),
        (16, 6),
        (0, 1),
        (4, 5),
    ]
    assert "  occupancy: 8 → 3 (-5)\n" in diff(edit).stdout


def test_a_kernel_that_neither_has(diff):
    result = diff(FMA, "--kernel", "none")
    assert (result.exit_code, "no kernel matches none" in result.stderr) == (1, True)


def test_a_file_that_is_new_or_gone_to_git():
    added, removed = (commands.invoke(["diff", *pair]) for pair in permutations([os.devnull, str(SOURCE)]))
    assert (added.exit_code, added.stdout.splitlines()[-1]) == (1, "3 added")
    assert (removed.exit_code, removed.stdout.splitlines()[-1]) == (1, "3 removed")
    assert "both files are empty" in commands.invoke(["diff", os.devnull, os.devnull]).stderr
