"""The static site: its files and links, and in a browser its search and highlighting."""

import html
import os
import re
import shutil
from urllib.parse import unquote

import pytest
from click.testing import CliRunner

import gpuasm
from gpuasm.cli import main

TARGETS = ("sm_90a", "gfx1100", "gfx1101")
DPP8 = "gfx1100/v_fma_f32_e64_dpp.html"


def docs(folder, *targets, status=0):
    arguments = ["docs", "-o", str(folder), *(f"--arch={name}" for name in targets)]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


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
    assert len(links) > 10_000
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
    assert "Not a directory" in docs(tmp_path / "file", "sm_90a", status=1)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test on any message in the console, and on any request that fails."""
    page, problems = browser.new_page(offline=True), []
    page.set_default_timeout(120_000)  # for a busy machine
    for event in ("console", "pageerror", "requestfailed"):
        page.on(event, lambda problem: problems.append(problem))
    yield page
    page.close()
    assert problems == []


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


@pytest.mark.parametrize(
    ("arch", "words", "first", "key"),
    [
        ("sm_90a", "0x848", "VIMNMX", "VIMNMX_R_R_I_P"),
        ("sm_90a", ".pand", "LOP3", "LOP3_"),
        ("sm_90a", "IMAD.WIDE", "IMAD", "IMAD_"),
        ("sm_90a", "IMAD_R_R_R_R.HI", "IMAD", "IMAD_R_R_R_R.HI"),
        ("gfx1101", "v_fma_f32 dpp8", "v_fma_f32_e64_dpp", "v_fma_f32_e64_dpp_vdst_src0_src1_src2.DPP8"),
    ],
)
def test_search_by_opcode_modifier_or_key(site, page, arch, words, first, key):
    page.goto((site / arch / "index.html").as_uri())
    assert search(page, words)[0] == first
    page.keyboard.press("Enter")
    assert page.locator("section:target").get_attribute("id").startswith(key)
    assert page.locator("#target").inner_text() == arch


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
