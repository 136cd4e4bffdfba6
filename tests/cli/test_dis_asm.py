"""`dis`, `asm` and `targets` as whole processes: exit status, messages and what is left on disk."""

import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from functools import partial

import pytest

from gpuasm import FormatError
from gpuasm.cli.progress import progress_bar
from gpuasm.host import whole

ADD = bytes.fromhex("01050006")
COMMAND = [sys.executable, "-m", "gpuasm"]


@pytest.fixture
def gpuasm(tmp_path):
    return lambda *args, input=b"": subprocess.run(
        [*COMMAND, *args], input=input, cwd=tmp_path, capture_output=True
    )


def test_bare_source_names_its_version_and_target(gpuasm):
    source = gpuasm(
        "dis", "--raw", "--arch", "gfx1100", "--features", "+wavefrontsize64", "-", input=ADD
    ).stdout
    assert source.split(b"\n")[:2] == [b".gpuasm 2", b'.target gfx1100, "+wavefrontsize64"']
    assert gpuasm("asm", "--raw", "-", "-o", "-", input=source).stdout == ADD


def test_the_vendor_style_shows_addresses_and_words(gpuasm):
    listing = gpuasm(
        "dis", "--raw", "--arch", "gfx1100", "--style", "vendor", "--address", "0x40", "-", input=ADD
    )
    assert listing.stdout.split() == b"v_add_f32_e32 v0, v1, v2 // 000000000040: 06000501".split()


def test_all_errors_are_reported_and_the_output_is_untouched(gpuasm, tmp_path):
    (tmp_path / "k.s").write_text("MOV R300, R1\nEXIT\nEXIT R1\n")
    (tmp_path / "out").write_text("before")
    result = gpuasm("asm", "--raw", "--arch", "sm_90", "k.s", "-o", "out")
    places = [line.split(b" ")[0] for line in result.stderr.splitlines() if b"error:" in line]
    assert (result.returncode, places) == (1, [b"k.s:1:5:", b"k.s:3:6:"])
    assert (tmp_path / "out").read_text() == "before"
    assert sorted(os.listdir(tmp_path)) == ["k.s", "out"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["dis", "missing.cubin"], "missing.cubin: No such file"),
        (["dis", "."], "Is a directory"),
        (["ls", "."], "Is a directory"),
        (["explain", "--arch", "90", "NOP"], "the nearest are sm_90"),
        (["asm", sys.executable, "-o", "out"], "this is an ELF file, not source"),
        (["dis", "notes.txt", "-o", "out"], "notes.txt: "),
        (["dis", "--raw", "--arch", "sm_13", "notes.txt"], "unknown NVIDIA target"),
        (["dis", "--raw", "--arch", "sm_90", "notes.txt", "-o", "no/out"], "no/out: No such file"),
    ],
)
def test_bad_input_gets_one_line(gpuasm, tmp_path, args, cause):
    (tmp_path / "notes.txt").write_text("no code here")
    result = gpuasm(*args)
    (line,) = result.stderr.decode().splitlines()
    assert result.returncode == 1
    assert cause in line
    assert os.listdir(tmp_path) == ["notes.txt"]


@pytest.mark.parametrize(
    "args", [["dis", "--raw", "-"], ["asm", "-"], ["dis", "--address", "4", "-"], ["nonsense"]]
)
def test_wrong_usage_exits_2(gpuasm, args):
    assert gpuasm(*args).returncode == 2


def test_a_huge_source_is_refused_unread(gpuasm, tmp_path):
    with (tmp_path / "huge.s").open("wb") as sparse:
        sparse.truncate(1 << 36)
    result = gpuasm("asm", "huge.s", "-o", "out")
    assert result.returncode == 1
    assert b"huge.s: this passes the limit of 1 GiB" in result.stderr


def test_an_endless_stream_is_refused(monkeypatch):
    monkeypatch.setattr(whole, "_MAX_SIZE", 1 << 22)
    with pytest.raises(FormatError, match="/dev/zero: this passes the limit"):
        whole.read_file("/dev/zero")


def test_a_terminal_gets_a_progress_bar_once_there_is_progress(monkeypatch):
    terminal = io.StringIO()
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar() as show:
        assert not terminal.getvalue()
        show("lib[bold].so", 1, 2)
    assert "lib[bold].so" in terminal.getvalue()


@pytest.mark.parametrize("folder", ["folder/", "目录/"])
@pytest.mark.parametrize("columns", [50, 80])
def test_a_long_path_leaves_the_progress_bar_whole(monkeypatch, folder, columns):
    terminal = io.StringIO()
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(columns))
    with progress_bar() as show:
        show(folder * 30 + "libx.so", 2, 2)
    shown = re.sub(r"\x1b\[[\d;?]*\w", "", terminal.getvalue())
    assert re.search(r"\.\.\.\S+/libx\.so \S{20} 100% 0:00:00", shown)


def test_an_output_keeps_its_link_and_mode(gpuasm, tmp_path):
    (tmp_path / "real").touch(0o750)
    (tmp_path / "link").symlink_to("real")
    gpuasm("asm", "--raw", "--arch", "gfx1100", "-", "-o", "link", input=b"v_add_f32 v0, v1, v2")
    assert (tmp_path / "real").read_bytes() == ADD
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o750


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "code").write_bytes(ADD * 100_000)
    command = [*COMMAND, "dis", "--raw", "--arch", "gfx1100", tmp_path / "code"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_targets_lists_both_vendors(gpuasm):
    targets = {target["name"]: target for target in json.loads(gpuasm("targets", "--json").stdout)}
    assert targets["sm_90a"]["oracle"].startswith("nvdisasm 13.5")
    assert "tonga" in targets["gfx802"]["aliases"]


def test_a_constant_may_come_from_the_command_line(gpuasm):
    flags = ["--arch", "gfx1100", "--defsym", "N=2", "-"]
    assert gpuasm("asm", "--raw", *flags, "-o", "-", input=b"v_add_f32 v0, v1, v[N]").stdout == ADD
    assert gpuasm("check", *flags, input=b"v_add_f32 v0, v1, v[N]").returncode == 0


@pytest.mark.parametrize(
    ("command", "data", "cause"),
    [
        ("asm", '.amdgcn_target "amdgcn-amd-amdhsa--gfx900"'.encode("utf-16"), "not UTF-8"),
        ("asm", b"// ==== a\n.gpuasm 1\n// ==== b\n.gpuasm 1\n", "several modules"),
        ("asm", b".target sm_90\n.elftype x\nNOP\n", "--raw builds bare code"),
        ("dis", b"//\n.version 9.0\n.target sm_90\n", "this is PTX"),
    ],
)
def test_the_wrong_kind_of_file_is_named(gpuasm, command, data, cause):
    assert cause in gpuasm(command, "-", "-o", "out", input=data).stderr.decode()


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "k.s").write_text("v_add_f32 v0, v1, v2\n" * 1000)
    assemble = shlex.join([*COMMAND, "asm", "--raw", "--arch", "gfx1100", "k.s"])
    start = f'gpuasm() {{ {shlex.join(COMMAND)} "$@"; }}; assemble() {{ {assemble} "$@"; }}; '
    return lambda line: subprocess.run(start + line, shell=True, cwd=tmp_path, capture_output=True, text=True)


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ulimit -f 1; assemble -o - > out", "File too large"),
        ("ulimit -f 1; assemble -o out", "out: File too large"),
        ("gpuasm --help > /dev/full", "No space left on device"),
        ("assemble -o - >&-", "Bad file descriptor"),
        ("gpuasm ls - <&-", "Bad file descriptor"),
    ],
)
def test_a_stream_that_fails_gets_one_line(shell, line, cause, unbuffered):
    result = shell(f"export PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED={unbuffered}; {line}")
    assert (result.returncode, result.stderr) == (1, f"gpuasm: error: {cause}\n")


def test_a_closed_stream_that_is_not_needed_is_no_error(shell, tmp_path):
    assert shell("assemble -o out <&- >&- 2>&-").returncode == 0
    assert (tmp_path / "out").read_bytes() == ADD * 1000


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/dev/stderr 2>&1"])
def test_a_descriptor_is_written_where_it_stands(shell, tmp_path, name):
    shell(f"(printf a; assemble -o {name}; printf b) > out")
    assert (tmp_path / "out").read_bytes() == b"a" + ADD * 1000 + b"b"


@pytest.mark.parametrize("line", ["assemble -o ./k.s", "gpuasm dis --raw --arch gfx1100 k.s -o k.s"])
def test_the_input_is_not_overwritten(shell, tmp_path, line):
    before = (tmp_path / "k.s").read_bytes()
    assert "would overwrite the input" in shell(line).stderr
    assert (tmp_path / "k.s").read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_file(tmp_path, number):
    command = [*COMMAND, "dis", "-", "-o", tmp_path / "out"]
    reset = partial(signal.signal, number, signal.SIG_DFL)
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=reset) as process:
        process.stdin.write(bytes(1 << 20))  # returns once it is reading, with its output open
        assert os.listdir(tmp_path)
        process.send_signal(number)
        process.stdin.close()
    assert (process.returncode, os.listdir(tmp_path)) == (128 + number, [])
