"""Input and output of the commands. The name `-` is a standard stream."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO, Literal

from gpuasm.cli.parser import UsageError
from gpuasm.errors import Error, printable
from gpuasm.host import atomic, whole

if TYPE_CHECKING:
    from gpuasm.api.module import Module

Name = str | os.PathLike[str]

#: A shell adds this to the number of the signal that ended a process.
_SIGNALLED = 128


def prepare() -> None:
    """Makes the standard streams of this process behave alike, however it was started."""
    # The descriptor of a closed stream is taken, the wrong way round, so that using it is an ordinary error.
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_WRONLY))
    descriptor = sys.stdout.fileno() if sys.stdout else os.open(os.devnull, os.O_RDONLY)
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    # It is always buffered: under PYTHONUNBUFFERED a short write, as to a full disk, would pass unnoticed.
    sys.stdout = os.fdopen(descriptor, "w", errors="backslashreplace", closefd=False)


def abandon_output() -> None:
    """Drops what cannot be written to standard output, or Python would try again at exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(line: object) -> None:
    """Writes a line to standard output, at once."""
    print(line, flush=True)


def tell(line: object) -> None:
    """Writes a line to standard error."""
    print(line, file=sys.stderr, flush=True)


def warn(message: object) -> None:
    tell(f"gpuasm: warning: {message}")


def shown_name(path: Name) -> str:
    """What messages call this input."""
    return "<stdin>" if os.fspath(path) == "-" else os.fspath(path)


def read_bytes(path: Name) -> bytes:
    if os.fspath(path) == "-":
        return whole.read_stream(sys.stdin.buffer, shown_name(path))
    return whole.read_file(path)


def read_bare_code(path: Name) -> bytes:
    """Any bytes may be code, so a file that looks like something else gets only a warning."""
    from gpuasm.containers.foreign import is_plain_text
    from gpuasm.elf.reader import is_elf

    data = read_bytes(path)
    if is_elf(data) or is_plain_text(data):
        kind = "an ELF file" if is_elf(data) else "text"
        warn(f"{printable(shown_name(path))} is {kind}, but --raw takes all its bytes for instructions")
    return data


def read_ahead(path: str) -> Callable[[], bytes]:
    """Starts to read a large file on another core. Call the answer once for its bytes."""
    from gpuasm.host.parallel import ahead

    size = os.path.getsize(path) if path != "-" and os.path.isfile(path) else 0
    return ahead(lambda: read_bytes(path), size)


def read_modules(path: Name) -> list["Module"]:
    from gpuasm.api.module import load

    return load(read_bytes(path) if os.fspath(path) == "-" else path, name=shown_name(path))


def read_modules_or_text(path: str) -> "list[Module] | bytes":
    """The modules of a binary file, or else its text. A binary file on disk is mapped, and not read whole."""
    from gpuasm.api.module import load
    from gpuasm.source.target import SNIFFED_BYTES, is_text

    if path != "-" and os.path.isfile(path):
        with open(path, "rb") as opened:
            start = opened.read(SNIFFED_BYTES)
        return read_bytes(path) if is_text(start) else read_modules(path)
    data = read_bytes(path)
    return data if is_text(data) else load(data, name=shown_name(path))


def refuse_foreign(source: bytes, name: str) -> None:
    """For a source that has failed: raises one error in place of its many, if it is another kind of file."""
    from gpuasm.containers import foreign

    kind = foreign.recognise(source, name)
    if kind:
        raise Error(f"{printable(name)}: {kind}")


def require_apart(source: Name, target: Name) -> None:
    """For a command whose output is another kind of file than its input, and so cannot stand in for it."""
    with suppress(OSError):
        if "-" not in (source, target) and os.path.isfile(source) and os.path.samefile(source, target):
            raise UsageError(f"the output would overwrite the input, {printable(os.fspath(source))}")


def require_folder(path: Name) -> None:
    """For an output folder, which need not exist yet."""
    if os.path.exists(path) and not os.path.isdir(path):
        raise UsageError(f"-o takes a folder, and {printable(os.fspath(path))} is a file")


def require_no_work(
    path: str,
    way_out: str = "pick another name, or delete it first",
    *,
    writes: Literal["text", "module", "library"] = "text",
) -> None:
    """Refuses an output that is probably a slip of the hand.

    A listing, or a source that is as `dis` wrote it, can be overwritten. Any other source cannot, and nor can
    a file of a kind that the command never `writes`.
    """
    if path == "-" or path.startswith("/dev/") or not os.path.isfile(path):
        return
    from gpuasm.api.original import holds_work, may_be_source
    from gpuasm.source.target import SNIFFED_BYTES

    with open(path, "rb") as file:
        start = file.read(SNIFFED_BYTES)
    if may_be_source(start):
        text = read_bytes(path)
        if holds_work(text):
            raise Error(f"{printable(path)}: this source is not as `dis` wrote it; {way_out}")
        kind = None if text.startswith(b".gpuasm ") else _other_language(text, path)
    else:
        kind = _other_binary(start, writes)
    if kind:
        raise Error(f"{printable(path)}: the output would overwrite {kind}; {way_out}")


def _other_language(text: bytes, path: str) -> str | None:
    from gpuasm.containers import foreign

    kind = foreign.recognise(text, path)
    return kind.what if kind else None


def _other_binary(start: bytes, writes: str) -> str | None:
    from gpuasm.elf import records
    from gpuasm.elf.reader import is_elf

    # `asm` mostly overwrites a module, and need not import the containers to know one.
    machine = int.from_bytes(start[records.MACHINE_AT : records.MACHINE_AT + 2], "little")
    if is_elf(start) and machine in (records.EM_CUDA, records.EM_AMDGPU):
        return None if writes == "module" else "a module"
    from gpuasm.containers.search import starts_library

    return "a library or a program" if writes != "library" and starts_library(start) else None


@contextmanager
def output(path: Name, like: Name | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once the block has ended without an error.

    It gets the mode and, where that is allowed, the owner of `like`, or else of the file that it replaces. A
    symbolic link is followed, and a device, a pipe or an open descriptor is written directly.
    """
    name = os.fspath(path)
    if name in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    old = _status(name)
    number = name.removeprefix("/dev/fd/").removeprefix("/proc/self/fd/")
    descriptor = None
    if name == "/dev/stderr":
        descriptor = 2
    elif old and number != name and number.isdecimal():
        descriptor = int(number)
    if descriptor is not None or (old and not stat.S_ISREG(old.st_mode)):
        with open(name if descriptor is None else os.dup(descriptor), "wb") as device:
            yield device
        return
    if like and like != "-" and os.path.isfile(like):
        old = _status(like)
    with (
        _ending_in_order(),
        atomic.replacing(os.path.realpath(name) if os.path.islink(name) else name) as file,
    ):
        if old:
            os.fchmod(file.fileno(), old.st_mode & 0o777)
        yield file
        if old:
            file.flush()  # a write clears the set-user-id bit
            with suppress(OSError):
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))


def _status(path: Name) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return os.stat(path)
    return None


@contextmanager
def _ending_in_order() -> Iterator[None]:
    """`kill` and a closed terminal unwind the stack as Ctrl-C does, and so leave no temporary file."""
    import signal

    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, frame: sys.exit(_SIGNALLED + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
