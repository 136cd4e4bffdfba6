"""The command line itself: its words, its help and its completion."""

import os
import subprocess
import sys

import pytest

from gpuasm.cli import COMMANDS, dis, mc, run
from gpuasm.cli.parser import Parser
from tests.commands import invoke


def read(command, words):
    parser = Parser()
    command.declare(parser)
    return parser.read(words.split())


@pytest.mark.parametrize(
    ("command", "words", "expected"),
    [
        (dis, "--arch a in --arch=b", {"file": "in", "arches": ["a", "b"]}),
        (dis, "in --features -xnack", {"features": "-xnack"}),
        (dis, "- -o -", {"file": "-", "output": "-"}),
        (dis, "-o out -- -in", {"file": "-in", "output": "out"}),
        (dis, "-fo out in", {"file": "in", "output": "out", "force": True}),
        (dis, "-ofoo in", {"file": "in", "output": "foo"}),
        (run, "k 1 --block 2 -1e-3 --seed 4 -0x10 -inf", {"texts": ["1", "-1e-3", "-0x10", "-inf"]}),
        (run, "k --block 2 --defsym A=1 --defsym B=-2", {"texts": [], "constants": {"A": 1, "B": -2}}),
        (mc, "-mattr -a --mattr=+b -Ione -I=two --I three", {"include_dirs": ["one", "two", "three"]}),
        (mc, "-o=out -disassemble --assemble", {"file": "-", "output": "out", "disassemble": False}),
    ],
)
def test_words(command, words, expected):
    assert read(command, words).items() >= expected.items()


@pytest.mark.parametrize("name", COMMANDS)
def test_help(name):
    result = invoke([name, "--help"])
    assert result.exit_code == 0
    assert result.stdout.startswith(f"usage: gpuasm {name} ")
    assert f"gpuasm {name}" in result.stdout.partition("\nExample")[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Commands:"),
        ("diss", "there is no command 'diss'; did you mean"),
        ("dis", "required: FILE"),
        ("dis a b", "unrecognized arguments: b"),
        ("dis a -o", "expected one argument"),
        ("dis a --sty vendor", "unrecognized arguments: --sty"),
        ("diff a b --block 0", "0 is not at least 1"),
        ("diff a b --block x", "invalid integer value"),
    ],
)
def test_wrong_usage(words, message):
    result = invoke(words.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("isa --arch sm_9", ["sm_90", "sm_90a"]),
        ("ls --arch gfx95", ["gfx950"]),
        ("dis --style v", ["vendor"]),
        ("extr", ["extract"]),
        ("replace a b -o c", ["c.so"]),
    ],
)
def test_bash_completes(tmp_path, line, offered):
    (tmp_path / "c.so").touch()
    script = """
        eval "$(_GPUASM_COMPLETE=bash_source gpuasm)"
        COMP_LINE="gpuasm $1"
        COMP_POINT=${#COMP_LINE}
        $(complete -p gpuasm | sed 's/.* -F //')
        echo "${COMPREPLY[@]}"
    """
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    command = ["bash", "-c", script, "-", line]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.stdout.split() == offered
