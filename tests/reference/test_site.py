"""The static site: its files and links, and in a browser its search and highlighting."""

import html
import os
import re
from urllib.parse import quote, unquote

import pytest

import gpuasm
from gpuasm.amd.isa.facts import stem
from gpuasm.isa.forms import Catalog
from gpuasm.reference.site import build
from tests import commands

TARGETS = ("sm_90a", "sm_120", "gfx1100", "gfx1101")
MNEMONICS = {
    "FADD", "FFMA", "HGMMA", "IMAD", "LDG", "LDSM", "LOP3", "NOP", "S2R", "SHFL", "SYNCS", "UIADD3", "VIMNMX",
    "global_load_b32", "s_and_not1_b32", "s_cmp_lt_u32", "s_delay_alu", "s_waitcnt", "v_add_f32", "v_fma_f32",
    "v_mov_b32",
}  # fmt: skip
DPP8 = "gfx1100/v_fma_f32_e64_dpp.html"


def docs(folder, *targets, status=0):
    arguments = ["docs", "-o", str(folder), *(f"--arch={name}" for name in targets)]
    result = commands.invoke(arguments)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(scope="module", autouse=True)
def few_mnemonics():
    """A whole target takes too long for a test."""

    def mnemonics(catalog):
        names = sorted(set(catalog.codec.mnemonics))
        return [name for name in names if stem(name) in MNEMONICS and catalog.forms(name)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Catalog, "mnemonics", property(mnemonics))
        patch.setattr(build, "core_count", lambda: 1)  # a worker need not inherit the patch
        yield


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("the site")
    docs(folder, *TARGETS)
    return folder


@pytest.fixture(scope="module")
def anchors(site):
    found = {str(path): re.findall(r' id="([^"]*)"', path.read_text()) for path in site.rglob("*.html")}
    return {path: list(map(html.unescape, names)) for path, names in found.items()}


@pytest.mark.parametrize("arch", TARGETS)
def test_each_form_is_an_anchor_of_its_mnemonics_page(site, anchors, arch):
    index = (site / arch / "index.html").read_text()
    for form in gpuasm.ISA(arch).forms():
        assert anchors[f"{site}/{arch}/{form.mnemonic}.html"].count(form.key) == 1
        assert f'href="{form.mnemonic}.html"' in index


def test_no_link_is_dead_and_none_leaves_the_site(anchors):
    links = set()
    for page in anchors:
        with open(page, encoding="utf-8") as file:
            for link in re.findall(r' (?:href|src)="(?!data:,)([^"]*)"', file.read()):
                path, _, anchor = html.unescape(link).partition("#")
                links.add(
                    (os.path.normpath(os.path.join(page, "..", path)) if path else page, unquote(anchor))
                )
    assert len(links) > 400
    for path, anchor in links:
        assert anchor in anchors[path] if anchor else os.path.isfile(path), (path, anchor)


def test_text_is_escaped(site):
    assert "Computes a &amp; ~b" in (site / "gfx1100" / "s_and_not1_b32.html").read_text()
    assert "a &lt; b" in (site / "gfx1100" / "index.html").read_text()


def test_a_second_run_adds_a_target_and_leaves_shared_pages_alone(tmp_path):
    for name in ("sm_90", "sm_90a"):
        (tmp_path / name).mkdir()
    old, linked = tmp_path / "sm_90" / "index.html", tmp_path / "sm_90a" / "NOP.html"
    old.write_text("kept")
    os.link(old, linked)
    docs(tmp_path, "sm_90a")
    assert (old.read_text(), "Does nothing." in linked.read_text()) == ("kept", True)
    assert 'href="sm_90/index.html"' in (tmp_path / "index.html").read_text()
    assert not list(tmp_path.rglob("*.tmp"))


def test_bad_input_writes_nothing(tmp_path):
    assert "did you mean" in docs(tmp_path / "new", "sm_90a", "gfx1104", status=1)
    assert not (tmp_path / "new").exists()
    (tmp_path / "file").write_text("kept")
    assert "-o takes a folder" in docs(tmp_path / "file", "sm_90a", status=2)


def search(page, words):
    page.keyboard.press("/")
    page.keyboard.insert_text(words)
    page.wait_for_selector("#results > *")
    return page.locator("#results a code").all_inner_texts()


def lit(page, part):
    return page.locator(f"{part} .lit").all_inner_texts()


def test_search_follow_and_hover(site, page):
    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="sm_90a").click()
    page.wait_for_selector("#search input")
    assert search(page, "vimnm")[0] == "VIMNMX"
    page.keyboard.press("Enter")
    page.wait_for_url("**/sm_90a/VIMNMX.html")
    page.get_by_role("link", name="VIMNMX R, R, c[I][I], P").first.click()
    form = page.locator("section:target")
    assert form.get_attribute("id") == "VIMNMX_R_R_c[I][I]_P"
    form.locator(".diagram i", has_text="op2.offset").hover()
    offset = re.search(r"\]\[(\w+)\]", form.locator(".example").inner_text())[1]
    assert lit(page, ".example") == [offset]
    assert "op2.offset" in page.locator("tr.lit").inner_text()
    form.locator(".example span", has_text="VIMNMX").hover()
    assert [text.split()[-1] for text in lit(page, ".diagram")] == ["opcode", "opcode"]


def follow(page, words):
    """Where Enter leads: the target, the mnemonic and the key."""
    search(page, words)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    return place(page)


def place(page):
    target, name = page.url.split("#")[0].split("?")[0].split("/")[-2:]
    return target, name.removesuffix(".html"), unquote(page.url.partition("#")[2])


SASS_LINE = "/*0040*/ @!P0 LDG.E.64 R2, desc[UR4][R2.64+0x10] ;   /* 0x0000100402028981 */"
AMD_LINE = "\tglobal_load_b32 v1, v[2:3], off offset:16   // 000000001600: DC520010 017C0002"
SEARCHES = {
    "sm_90a": [
        ("0x848", "VIMNMX", "VIMNMX_R_R_I_P"),
        (".pand", "LOP3", "LOP3_"),
        ("IMAD_R_R_R_R.HI", "IMAD", "IMAD_R_R_R_R.HI"),
        ("IMAD.WIDE.U32", "IMAD", "IMAD_R_R_R_R.WIDE"),
        ("IMAD.MOV.U32", "IMAD", "IMAD_R_R_R_R"),
        ("UIADD3.64.X", "UIADD3", "UIADD3_UR_UR_UR_UR_UP_UP.64"),
        ("HGMMA.64x128x16", "HGMMA", "HGMMA_"),
        ("SR_TID.X", "S2R", "S2R_R_SR"),
        (SASS_LINE, "LDG", "LDG_R_desc[UR][R+I]"),
        ("[B------:R-:W-:Y:S04] IMAD.WIDE R2, R0, 0x4, R2 ;", "IMAD", "IMAD_R_R_I_R.WIDE"),
        ("FADD R0, -R1, 0.5", "FADD", "FADD_R_R_F"),
        ("SHFL.BFLY PT, R0, R1, 0x1, 0x1f", "SHFL", "SHFL_P_R_R_I_I"),
        ("ldmatrix", "LDSM", ""),
        ("mbarrier", "SYNCS", ""),
        ("ld.global.nc.v4.f32 {%f1, %f2, %f3, %f4}, [%rd1];", "LDG", ""),
    ],
    "gfx1101": [
        ("v_fma_f32 dpp8", "v_fma_f32_e64_dpp", "v_fma_f32_e64_dpp_vdst_src0_src1_src2.DPP8"),
        ("row_shl:1", "v_", "v_"),
        ("v_add_f32 mul:2", "v_add_f32_e64", "v_add_f32_e64_vdst_src0_src1"),
        ("mul:2", "v_", "v_"),
        ("vmcnt(0)", "s_waitcnt", "s_waitcnt_simm16"),
        ("v_mov_b32 v0, v1 row_shl:1", "v_mov_b32_dpp", "v_mov_b32_dpp_vdst_src0"),
        ("v_add_f32 v0, v1, v2", "v_add_f32_e32", "v_add_f32_e32_vdst_src0_src1"),
        (AMD_LINE, "global_load_b32", "global_load_b32_vdst_vaddr_off"),
    ],
}


@pytest.mark.parametrize("arch", SEARCHES)
def test_search_takes_what_people_type(site, page, arch):
    """A name that ends in `_` stands for any that starts so."""
    page.goto((site / arch / "index.html").as_uri())
    assert page.locator("#target").inner_text() == arch
    search(page, "x")
    for words, *wanted in SEARCHES[arch]:
        page.fill("#search input", words)
        link = (
            page.locator("#results a").first.get_attribute("href")
            if page.locator("#results a").count()
            else ""
        )
        found = re.fullmatch(rf".*/{arch}/(.*)\.html#?(.*)", unquote(link))
        assert found, words
        for name, start in zip(found.groups(), wanted, strict=True):
            assert name.startswith(start) if start.endswith("_") else name == start, words


def test_the_home_page_searches_every_target(site, page):
    for words, found in (("HGMMA", ("sm_90a", "HGMMA", "")), ("s_delay_alu", ("gfx1101", "s_delay_alu", ""))):
        page.goto((site / "index.html").as_uri())
        assert follow(page, words) == found


def test_a_target_finds_what_only_others_have(site, page):
    page.goto((site / "sm_120" / "index.html").as_uri())
    search(page, "HGMMA")
    assert "only on sm_90a" in page.locator("#results a").first.inner_text()


def switch(page, target):
    page.get_by_text("Switch target").click()
    link = page.locator("#switcher").get_by_role("link", name=target, exact=True)
    mark = link.get_attribute("class")
    with page.expect_navigation():
        link.click()
    return mark


def test_every_page_links_to_its_mnemonic_on_other_targets(site):
    for path in (site / "sm_90a").glob("*.html"):
        there = site / "sm_120" / path.name
        assert (f'href="../sm_120/{path.name}"' in path.read_text()) == there.exists(), path


def test_switching_keeps_the_form_or_says_that_it_is_absent(site, page):
    page.goto((site / "sm_90a" / "VIMNMX.html").as_uri() + "#VIMNMX_R_R_I_P")
    assert switch(page, "sm_120") is None
    assert place(page) == ("sm_120", "VIMNMX", "VIMNMX_R_R_I_P")

    page.goto((site / "sm_90a" / "UIADD3.html").as_uri() + "#UIADD3_UR_UR_UR_UR")
    assert switch(page, "sm_120") == "partial"
    assert "UIADD3_UR_UR_UR_UR is only on sm_75 to sm_90a" in page.locator(".absent:target").inner_text()
    assert page.locator(".absent:target").is_visible()

    page.goto((site / "sm_90a" / "HGMMA.html").as_uri())
    assert switch(page, "sm_120") == "absent"
    assert page.locator(".notice").inner_text() == "sm_120 has no HGMMA. Back to it on sm_90a"


@pytest.mark.parametrize("width", [1280, 360])
def test_reload_and_back_keep_the_form_in_view(site, page, width):
    page.set_viewport_size({"width": width, "height": 740})
    key = gpuasm.ISA("sm_90a").forms("UIADD3")[-3].key
    page.goto((site / "sm_90a" / "UIADD3.html").as_uri() + f"#{quote(key)}")
    is_in_view = "Math.abs(document.querySelector(':target').getBoundingClientRect().top) < 100"
    page.wait_for_function(is_in_view)
    page.reload()
    page.wait_for_function(is_in_view)
    page.goto((site / "index.html").as_uri())
    page.go_back()
    page.wait_for_function(is_in_view)


def test_a_values_page_names_its_instruction_and_links_back(site, page):
    page.goto((site / "sm_90a" / "S2R.html").as_uri())
    row = page.locator("tr", has_text="all\u00a0values")
    assert {"SR_TID.X", "SR_CTAID.X", "SR_LANEID"} <= set(row.locator("code").all_inner_texts())
    with page.expect_navigation():
        row.get_by_role("link").click()
    assert page.locator("h1").inner_text() == "op1 of S2R"
    with page.expect_navigation():
        page.get_by_role("link", name="Back to S2R_R_SR").click()
    assert place(page) == ("sm_90a", "S2R", "S2R_R_SR")


def test_an_address_cannot_put_markup_into_a_page(site, page):
    page.goto((site / "sm_120" / "index.html").as_uri() + "?from=sm_90a&absent=" + quote("<img src=x>"))
    assert page.locator(".notice code").inner_text() == "<img src=x>"


def test_search_takes_any_text(site, page):
    page.goto((site / "sm_90a" / "index.html").as_uri())
    assert search(page, "<img src=x> [( __proto__") == []
    page.keyboard.press("Enter")
    assert page.locator("#results").inner_text() == "Nothing fits"


def test_the_keyboard_lights_a_field(site, page):
    page.goto((site / DPP8).as_uri())
    page.locator("section").last.locator("tr[data-f]").first.focus()
    page.keyboard.press("Tab")
    assert lit(page, ".example") == ["v1"]
    assert [text.split()[-1] for text in lit(page, ".diagram")] == ["src0"]


@pytest.mark.parametrize("name", ["index.html", "gfx1100/index.html", "sm_90a/UIADD3.html", DPP8])
def test_a_page_fits_a_phone(site, page, name):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((site / name).as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_page_tells_what_a_form_does(site, page):
    page.goto((site / "sm_90a" / "FFMA.html").as_uri())
    form = page.locator("section").first
    assert form.locator("pre").inner_text() == "R0 = fma(R4.f32, R8.f32, R12.f32)"
    assert "4 cycles" in form.locator("dl").first.inner_text()
    form.get_by_text("addend").hover()
    assert lit(page, ".example") == ["R12"]
