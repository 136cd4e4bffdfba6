"""No change to a random program that `diff` calls equivalent makes a difference on the emulator."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

import gpuasm

THREADS, WORDS, MUTANTS = 32, 16, 12
#: `{r}`, `{u}` and `{p}` become such names as `r:3`, which stand for the registers of a `Dialect`.
NAME = re.compile(r"\b([rup]):(\d)")


class Dialect(NamedTuple):
    """Lines are parted by ` | `. `{k}` is a constant, `{o}` an offset in memory, and `{g}` a guard."""

    files: dict[str, list[str]]
    start: str
    lines: list[str]
    #: Each surrounds `{body}`. `{n}` is a fresh label, and `{d}` the depth.
    regions: list[str]
    store: str
    end: str
    guards: tuple[str, ...] = ("",)


SASS = Dialect(
    {"r": [f"R{8 + n}" for n in range(6)], "u": ["UR8", "UR9", "UR10"], "p": ["P0", "P1", "P2"]},
    "S2R R0, SR_TID.X | LDC.64 R2, data | IMAD.WIDE.U32 R2, R0, 0x40, R2 | IMAD R4, R0, 0x40, RZ"
    " | IADD3 R4, R4, tile, RZ | STS.128 [R4], RZ"
    + "".join(f" | LDG.E r:{n}, [R2.64+{4 * n}]" for n in range(6))
    + "".join(f" | UMOV u:{n}, {n + 5} | ISETP.LT.AND p:{n}, PT, r:{n}, RZ, PT" for n in range(3)),
    [
        *(
            "{g}IADD3 {r}, {r}, {k}, {r}",
            "{g}IMAD {r}, {r}, {r}, {r}",
            "{g}LOP3.LUT {r}, {r}, {u}, {r}, 0x96, !PT",
        ),
        *("{g}MOV {r}, {k}", "{g}MOV {r}, {r}", "{g}SEL {r}, {r}, {r}, {p}", "{g}POPC {r}, {r}"),
        *("{g}ISETP.LT.AND {p}, PT, {r}, {r}, PT", "{g}IADD3 {r}, {p}, {r}, {r}, RZ"),
        *(
            "{g}LDS {r}, [R4+{o}]",
            "{g}STS [R4+{o}], {r}",
            "{g}LDG.E {r}, [R2.64+{o}]",
            "{g}STG.E [R2.64+{o}], {r}",
        ),
        *("{g}ATOMS.ADD {r}, [R4+{o}], {r}", "{g}VOTE.ANY {r}, PT, {p}"),
        *("UIADD3 {u}, {u}, {k}, {u}", "SHFL.BFLY PT, {r}, {r}, 0x1, 0x1f", "REDUX.SUM {u}, {r}"),
    ],
    [
        "BSSY B{d}, `(J{n}) | @{p} BRA `(L{n}) | {body} | L{n}: BSYNC B{d} | J{n}: NOP",
        "MOV R2{d}, 3 | L{n}: NOP | {body} | IADD3 R2{d}, R2{d}, -1, RZ | ISETP.GT.AND P6, PT, R2{d}, RZ, PT"
        " | @P6 BRA `(L{n})",
    ],
    "STG.E [R2.64+{}], r:{}",
    "EXIT",
    ("", "", "", "@{p} ", "@!{p} "),
)
AMD = Dialect(
    {
        "r": [f"v{8 + n}" for n in range(6)],
        "u": ["s12", "s13", "s14"],
        "p": ["s[16:17]", "s[18:19]", "s[20:21]"],
    },
    "s_load_dwordx2 s[8:9], kernarg, data | v_lshlrev_b32 v4, 6, workitem_id.x | s_cmp_eq_u32 0, 0"
    + "".join(f" | ds_write_b32 v4, v4 offset:{4 * n}" for n in range(4))
    + "".join(f" | global_load_dword r:{n}, v4, s[8:9] offset:{4 * n}" for n in range(6))
    + "".join(f" | s_mov_b32 u:{n}, {n + 5} | v_cmp_lt_i32 p:{n}, r:{n}, 0" for n in range(3))
    + " | v_cmp_lt_i32 vcc, 0, r:5",
    [
        *("v_add3_u32 {r}, {r}, {k}, {r}", "v_mul_lo_u32 {r}, {r}, {r}", "v_xor_b32 {r}, {u}, {r}"),
        *("v_mov_b32 {r}, {k}", "v_mov_b32 {r}, {r}", "v_cndmask_b32 {r}, {r}, {r}, {p}"),
        *("v_cmp_lt_i32 {p}, {r}, {r}", "v_addc_co_u32 {r}, vcc, {r}, {r}, vcc"),
        *("s_add_u32 {u}, {u}, {k}", "s_cselect_b32 {u}, {u}, {u}", "s_xor_b64 {p}, {p}, {p}"),
        *(
            "ds_read_b32 {r}, v4 offset:{o}",
            "ds_write_b32 v4, {r} offset:{o}",
            "ds_read_u8_d16 {r}, v4 offset:{o}",
        ),
        *("global_load_dword {r}, v4, s[8:9] offset:{o}", "global_store_dword v4, {r}, s[8:9] offset:{o}"),
        *(
            "v_readlane_b32 {u}, {r}, {k}",
            "v_writelane_b32 {r}, {u}, {k}",
            "v_mov_b32_dpp {r}, {r} row_shr:1",
        ),
        "v_mov_b32_sdwa {r}, {r} dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE",
    ],
    [
        "s_and_saveexec_b64 s[3{e}:3{f}], {p} | {body} | s_mov_b64 exec, s[3{e}:3{f}]",
        "s_and_saveexec_b64 s[3{e}:3{f}], {p} | s_cbranch_execz L{n} | {body}"
        " | L{n}: s_mov_b64 exec, s[3{e}:3{f}]",
        "s_mov_b32 s4{d}, 3 | L{n}: s_nop 0 | {body} | s_sub_u32 s4{d}, s4{d}, 1 | s_cmp_lg_u32 s4{d}, 0"
        " | s_cbranch_scc1 L{n}",
    ],
    "global_store_dword v4, r:{1}, s[8:9] offset:{0}",
    "s_endpgm",
)
#: These act on a whole warp, and have no one result while its threads are on different paths.
WHOLE_WARP = "UIADD3", "SHFL", "REDUX"


class Writer:
    def __init__(self, dialect, rng):
        self.dialect, self.rng, self.labels = dialect, rng, 0

    def name(self, kind):
        return f"{kind}:{self.rng.randrange(len(self.dialect.files[kind]))}"

    def filled(self, text):
        """Constants and offsets keep a mark, `k:` or `o:`, by which a mutation finds them."""
        rng = self.rng
        text = text.replace("{g}", rng.choice(self.dialect.guards))
        makers = {"k": lambda: f"k:{rng.randrange(4)}", "o": lambda: f"o:{4 * rng.randrange(3)}"}
        return re.sub(
            r"\{([rupko])\}", lambda found: makers.get(found[1], lambda: self.name(found[1]))(), text
        )

    def body(self, size, depth=0, is_divergent=False):
        lines = []
        for _ in range(size):
            if depth < 2 and self.rng.random() < 0.12:
                region = self.rng.choice(self.dialect.regions)
                self.labels += 1
                numbers = {"n": self.labels, "d": depth, "e": 2 * depth, "f": 2 * depth + 1}
                for key, number in numbers.items():
                    region = region.replace(f"{{{key}}}", str(number))
                before, after = self.filled(region).split(" | {body} | ")
                inner = self.body(self.rng.randint(2, 5), depth + 1, is_divergent or "BSSY" in region)
                lines += [*before.split(" | "), *inner, *after.split(" | ")]
            else:
                allowed = [
                    each for each in self.dialect.lines if not (is_divergent and each.startswith(WHOLE_WARP))
                ]
                lines.append(self.filled(self.rng.choice(allowed)))
        return lines

    def program(self):
        """Only some registers are results, so that the others can be renamed in part."""
        results = [self.dialect.store.format(32 + 4 * number, number) for number in range(4)]
        return [*self.dialect.start.split(" | "), *self.body(14), *results, self.dialect.end]

    def mutated(self, lines, kind):
        rng, lines = self.rng, list(lines)
        first = len(self.dialect.start.split(" | "))
        own = [at for at in range(first, len(lines)) if NAME.search(lines[at])]
        at = rng.choice(own)
        if kind == "order":
            lines.insert(
                min(max(at + rng.choice([-3, -2, -1, -1, 1, 1, 2, 3]), first), len(lines) - 2), lines.pop(at)
            )
        elif kind == "operand":
            found = rng.choice(list(NAME.finditer(lines[at])))
            lines[at] = lines[at][: found.start()] + self.name(found[1]) + lines[at][found.end() :]
        elif kind == "constant":
            at = rng.choice([each for each in own if re.search(r"[ko]:", lines[each])] or own)
            lines[at] = re.sub(r"\b([ko]):\d+", lambda found: self.filled(f"{{{found[1]}}}"), lines[at])
        elif (
            kind == "guard"
            and self.dialect is SASS
            and not re.search("|".join([*WHOLE_WARP, "BRA"]), lines[at])
        ):
            lines[at] = self.filled("{g}") + re.sub(r"^@\S+ ", "", lines[at])
        elif kind == "guard":
            at = rng.choice([each for each in own if "p:" in lines[each]] or own)
            lines[at] = re.sub(r"p:\d", self.name("p"), lines[at])
        else:
            # Everywhere; or from one operand on, for a few lines or to the end.
            text, file = "\n".join(lines), rng.choice("rrrup")
            one, other = self.name(file), self.name(file)
            places = [found.start() for found in re.finditer(rf"\b{one}", text)] or [0]
            start = 0 if kind == "renaming" else rng.choice(places)
            end = len(text) if kind == "renaming" else start + rng.choice([60, 150, len(text)])
            swapped = re.sub(
                rf"\b(?:{one}|{other})", lambda found: other if found[0] == one else one, text[start:end]
            )
            lines = (text[:start] + swapped + text[end:]).split("\n")
        return lines


def build(arch, dialect, lines):
    text = NAME.sub(lambda found: dialect.files[found[1]][int(found[2])], "\n".join(lines))
    head = f".target {arch}\n.kernel k\n.param data, ptr\n.shared tile, {4 * WORDS * THREADS}, align=16\n"
    return gpuasm.build(
        head + re.sub(r"\b[ko]:", "", text) + "\n.end_kernel\n", check=False, warn=lambda message: None
    )


def outcome(module, data):
    data = data.copy()
    try:
        module.run("k", 1, THREADS, [data], limit=10_000)
    except gpuasm.RunError as error:
        return error.kind
    return data.tobytes()


@pytest.mark.parametrize(("arch", "dialect"), [("sm_90", SASS), ("gfx900", AMD)], ids=["sass", "amd"])
def test_no_equivalent_mutant_computes_otherwise(arch, dialect, fuzz):
    kinds, seen = (
        ["operand", "constant", "guard", "order", "order", "renaming", "partial renaming"],
        Counter(),
    )
    for rng in fuzz(5):
        writer = Writer(dialect, rng)
        lines = writer.program()
        data = np.frombuffer(rng.randbytes(4 * WORDS * THREADS), np.uint32)
        original = build(arch, dialect, lines)
        expected = outcome(original, data)
        assert isinstance(expected, bytes), lines
        for _ in range(MUTANTS):
            kind = rng.choice(kinds)
            changed = writer.mutated(lines, kind)
            if changed == lines:
                continue
            mutant = build(arch, dialect, changed)
            (found,) = gpuasm.diff(original, mutant)
            differs = outcome(mutant, data) != expected
            assert not (found.is_same and differs), (kind, lines, changed)
            assert found.is_same or kind != "renaming", (found.reason, lines, changed)
            seen[kind, found.verdict, "differs" if differs else "same"] += 1
            if found.is_same:  # so that later mutants lie further from the original
                lines = changed
    print(*sorted(seen.items()), sep="\n")
    assert seen["order", "equivalent", "same"] and seen["order", "different", "differs"]
