"""Past a limit, assembly stops and names it; well within one, it works."""

import pytest

from gpuasm import ISA, AsmError, build
from gpuasm.amd.isa import targets
from gpuasm.source.code import read_code

AMD = ISA("gfx900")

TOO_MUCH = {
    "recursion": (".macro m\nm\n.endm\nm", "deeper than the limit of 1000"),
    "doubling text": (".macro m a\nm \\a\\a\n.endm\nm x", "limit of 256 MiB"),
    "a huge repeat": (".rept 1 << 62\ns_nop 0\n.endr", "limit of 256 MiB"),
    "a huge counted repeat": (".rept 1 << 62\n.byte \\+\n.endr", "limit of 256 MiB"),
    "a huge empty repeat": (".rept 1 << 62\n.endr", "limit of 256 MiB"),
    "many statements": (".rept 11000000\nx=1\n.endr", "limit of 10000000 statements"),
    "output": (".zero 1 << 40", "output passes the limit of 256 MiB"),
    "fill": (".fill 1 << 62, 8, 1", "output passes the limit of 256 MiB"),
    "alignment": (".p2align 40", r"limit of 2\*\*28"),
    "parentheses": (".long " + "(" * 100_000, "deeper than the limit of 200"),
    "signs": ("s_mov_b32 s0, " + "-" * 100_000 + "1", "deeper than the limit of 200"),
    "a long sum": (".long " + "x+" * 100_000 + "1\nx = 1", "deeper than the limit of 2000"),
    "a chain of symbols": ("".join(f"a{n} = a{n + 1}\n" for n in range(5000)) + ".long a0", "limit of 2000"),
    "errors": ("".join(f".byte {n}\n" for n in range(256, 3000)), "limit of 1000 errors"),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_too_much(case):
    source, message = TOO_MUCH[case]
    with pytest.raises(AsmError, match=message):
        AMD.asm(source)


def test_a_long_chain_of_expansions_is_shortened():
    with pytest.raises(AsmError) as caught:
        AMD.asm(TOO_MUCH["recursion"][0])
    (error,) = caught.value.diagnostics
    assert [note.line for note in error.notes] == [2] * 8 + [4]
    assert "992 more expansions" in str(error)


def test_a_circle_of_includes(tmp_path):
    (tmp_path / "a.inc").write_text('.include "b.inc"\n')
    (tmp_path / "b.inc").write_text('.include "a.inc"\n')
    with pytest.raises(AsmError, match=r"a\.inc includes itself"):
        read_code(targets.codec("gfx900"), '.include "a.inc"', include_dirs=[str(tmp_path)]).finish()


def test_a_function_too_long_to_check():
    with pytest.raises(AsmError, match="limit of 8000000 words of code"):
        build(".fill 8000001, 4, 0xbf800001", arch="gfx900")


def test_shared_symbols_are_evaluated_once():
    chain = "".join(f"a{n} = a{n + 1} + a{n + 1}\n" for n in range(62))
    assert AMD.asm(f".quad a0\n{chain}a62 = 1") == (1 << 62).to_bytes(8, "little")


def test_deep_but_allowed():
    countdown = ".macro m n\n.if n\n.byte 1\nm %n-1\n.endif\n.endm\n"
    assert AMD.asm(f".altmacro\n{countdown}m 900") == b"\1" * 900
    assert AMD.asm("p = .\n.rept 100000\np = p + 1\n.endr\n.long p") == (100_000).to_bytes(4, "little")
