"""`gpuasm isa`, as text and as JSON."""

import json
import re
from pathlib import Path

import pytest

import gpuasm
from gpuasm.reference import lookup
from tests import commands

MANUAL = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()


def isa(*arguments, status=0):
    result = commands.invoke(["isa", "--arch", *arguments])
    assert result.exit_code == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def forms(*arguments):
    return {form["key"]: form for form in json.loads(isa(*arguments, "--json"))}


def test_the_list_has_every_key():
    listed = isa("sm_90a")
    assert all(f"  {form.key} " in listed for form in gpuasm.ISA("sm_90a").forms())
    assert "\x1b" not in listed


def test_a_glob_lists_and_a_key_picks_one_form():
    assert {form["mnemonic"][:6] for form in forms("gfx1100", "V_DOT2*").values()} == {"v_dot2"}
    assert list(forms("sm_90a", "LDG_R_desc[UR][R+I]")) == ["LDG_R_desc[UR][R+I]"]
    assert list(forms("sm_90a", "IMAD_R_R_R_R.WIDE")) == ["IMAD_R_R_R_R.WIDE"]


@pytest.mark.parametrize(
    ("name", "mnemonics"),
    [
        ("ldmatrix", {"LDSM"}),
        ("mbarrier", {"SYNCS"}),
        ("cp.async.bulk.tensor.2d.shared::cluster", {"UTMALDG"}),
    ],
)
def test_a_ptx_name_finds_the_sass(name, mnemonics):
    assert {form.mnemonic for form in lookup.select("sm_90a", "", name).forms} == mnemonics


def test_a_page_has_the_diagram_and_the_values():
    page = isa("sm_90a", "VIMNMX_R_R_I_P")
    assert "0 1 1 1\u25021 0 0 0 0 1 0 0 1 0 0 0\u2502 0" in page
    assert "0=.U32  1=(none)  2=.U16x2  3=.S16x2" in page
    assert re.search(r"writes +op0 \(R \u00d71\)", page)
    assert re.search(r"hidden +\d+:\d+ +default 0, observed", page)
    assert max(map(len, page.splitlines())) <= 100


def test_the_schema_is_documented():
    documented = set(re.findall(r"`(\w+)`", MANUAL))
    for form in [*forms("sm_90a", "LDG").values(), *forms("gfx1100", "v_add_f32").values()]:
        parts = [*form["fields"], *form["reads"], *form["targets"]]
        values = [value for field in form["fields"] for value in field["values"]]
        assert {key for record in (form, *parts, *values) for key in record} <= documented


@pytest.mark.parametrize(
    ("arch", "key", "settings", "text"),
    [
        (
            "sm_90a",
            "FFMA_R_R_c[I][I]_R",
            {
                "guard": "@!PT",
                "op0": 7,
                "op1": 255,
                "op2.bank": 3,
                "op2.offset": 0x210,
                "op3": 9,
                "FTZ": ".FTZ",
            },
            "@!PT FFMA.FTZ R7, RZ, c[0x3][0x210], R9",
        ),
        (
            "gfx1100",
            "v_add_f32_e64_vdst_src0_src1",
            {"vdst": "v0", "src0": "vcc_lo", "src1": "0.5", "omod": "div:2"},
            "v_add_f32_e64 v0, vcc_lo, 0.5 div:2",
        ),
    ],
)
def test_an_encoder_can_be_made_from_the_json(arch, key, settings, text):
    form = forms(arch, key)[key]
    word = int.from_bytes(bytes.fromhex(form["bytes"]), "little")
    for field in form["fields"]:
        spelled = [value["raw"] for value in field["values"] if value["text"] in settings.values()]
        wanted = settings.get(field["name"], "" if field["kind"] == "modifier" and spelled else None)
        if wanted is None:
            continue
        own = [value["raw"] for value in field["values"] if value["text"] == wanted] if wanted else spelled
        raw = own[0] if isinstance(wanted, str) else (wanted - field["bias"]) // field["scale"]
        for start, width in field["slices"]:
            word = word & ~((1 << width) - 1 << start) | (raw & (1 << width) - 1) << start
            raw >>= width
    assert word & int(form["mask"], 16) == int(form["value"], 16)
    assert word.to_bytes(form["size"], "little") == gpuasm.asm(text, arch)


def notes(arch, key, other):
    (group,) = (each for each in forms(arch, key)[key]["targets"] if other in each["targets"])
    return group["notes"]


def test_targets_tell_where_the_encoding_changes():
    groups = forms("gfx900", "v_add_f32_e32")["v_add_f32_e32_vdst_src0_src1"]["targets"]
    by_target = {name: group for group in groups for name in group["targets"]}
    assert (by_target["gfx906"]["changes"], by_target["gfx906"]["opcode"]) == ([], 1)
    assert (by_target["gfx1100"]["changes"], by_target["gfx1100"]["opcode"]) == (["opcode", "src0"], 3)
    (form,) = forms("gfx1100", "s_delay_alu").values()
    assert "gfx900" not in {name for group in form["targets"] for name in group["targets"]}


@pytest.mark.parametrize(
    ("arch", "key", "other", "note"),
    [
        ("sm_90a", "VIMNMX_R_R_R_P", "sm_120", "mod1 gains a bit, .U8x4 and .S8x4"),
        ("sm_120", "VIMNMX_R_R_R_P", "sm_90a", "mod1 loses a bit, .U8x4 and .S8x4"),
        ("sm_90a", "UMOV_UR_UR", "sm_120", "the UR fields op0 and op1 widen from 6 to 8 bits"),
        ("gfx1100", "v_add_f32_e64_dpp_vdst_src0_src1", "gfx1150", "src1 gains s0 \u2026 s105"),
        ("gfx942", "global_load_dword_vdst_vaddr_off", "gfx90a", "sc0 becomes glc"),
    ],
)
def test_a_change_is_told_in_the_fields_own_terms(arch, key, other, note):
    assert notes(arch, key, other)[0].startswith(note)


def test_another_spelling_is_no_change_of_encoding():
    wave = notes("gfx1030", "v_cmp_eq_f32_e64_vdst_src0_src1", "gfx900")
    assert wave[0] == "opcode becomes 0x42"
    assert "dst" not in " ".join(wave)
    assert notes("gfx1100", "v_add_f16_e32_vdst_src0_src1", "gfx1200") == []


def test_since():
    listed = isa("gfx1100", "s_*_b32", "--since", "gfx900")
    assert "\n+ s_and_not1_b32_sdst_ssrc0_ssrc1 " in listed
    assert "\n- s_andn2_b32_sdst_ssrc0_ssrc1 " in listed
    assert "\n~ s_or_b32_sdst_ssrc0_ssrc1  opcode becomes 0x18" in listed
    assert isa("gfx1101", "--since", "gfx1100").endswith("0 added, 0 removed, 0 changed\n")
    assert isa("gfx1101", "--since", "gfx1100", "--json") == "[]\n"
    assert "- s_cbranch_join_" in isa("gfx1100", "s_cbranch_join", "--since", "gfx900")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sm_90a", "VIMMX"], "did you mean 'VIMNMX'"),
        (["gfx900", "s_delay_alu"], "gfx1100"),
        (["gfx1104"], "did you mean"),
        (["sm_90a", "--since", "gfx900"], "different vendors"),
        (["sm_90a", "NO*SUCH"], "no mnemonic"),
        (["sm_90a", "\x1b[2J\u00e9\udcff"], "\\x1b[2J"),
        (["sm_90a", "x" * 100_000], "more than 200"),
        (["sm_90a", ""], "unknown instruction"),
    ],
)
def test_bad_input(arguments, cause):
    message = isa(*arguments, status=1)
    assert cause in message
    assert "\x1b" not in message


def test_an_inferred_form_says_so():
    assert re.search(r"inferred +nvdisasm accepts this form here but prints nothing", isa("sm_75", "F2FP"))


def test_a_page_tells_what_a_form_does():
    page = isa("sm_70", "FFMA_R_R_R_R").replace("  ", " ")
    assert all(part in page for part in ("R0 = fma(R4.f32, R8.f32, R12.f32)", "R12: addend", "4 cycles"))
