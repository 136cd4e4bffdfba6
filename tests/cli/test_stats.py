"""`gpuasm stats`, and its page in a browser."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

import gpuasm
from gpuasm.cli.figures import drawing
from tests import commands

EXAMPLES = Path(__file__).parents[2] / "examples"
SAXPY = EXAMPLES / "cuda" / "kernels.sm_90.s"
SGEMM = EXAMPLES / "kernels" / "sgemm.amd"
MARKUP = "<img src=x>&amp;"


def stats(*arguments):
    return commands.invoke(["stats", *map(str, arguments)])


def test_json_lists_the_kernels_and_names_each_estimate():
    found = json.loads(stats(EXAMPLES / "amd" / "kernels.gfx942.s", "--block", "16,4", "--json").stdout)
    assert [(each["name"], each["occupancy"]["threads"]) for each in found] == [
        ("saxpy", 64),
        ("evaluate", 64),
    ]
    assert "issue_cycles" in found[0]["estimates"]
    assert found[0]["estimates"].keys() <= found[0].keys()


def test_text_has_a_plot_and_a_column_for_each_loop():
    text = stats(SGEMM, "--arch", "gfx942").stdout
    assert "free 256 bytes of LDS for 8 waves a SIMD" in text
    assert "█" in text
    assert text.count("loop 0x") == 1


def test_a_launch_adds_each_line():
    result = stats(
        SAXPY, "--kernel", "saxpy", "--grid", 2, "--block", 64, "--json", 96, -2.0, "random:96", "zeros:96"
    )
    (found,) = json.loads(result.stdout)
    assert [(each["executed"], each["sectors"]) for each in found["lines"] if each["sectors"]] == [
        (3, 12)
    ] * 3


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--kernel", "none"], 1, "no kernel matches none"),
        (["--block", "0"], 2, "at least one thread"),
        (["--grid", "2"], 2, "a launch needs --block"),
        (["--jsno"], 2, "unrecognized arguments"),
        (["--html", SAXPY], 2, "would overwrite the input"),
        (["--kernel", "saxpy", "--block", 32, 32, 2.0, "zeros:1", "zeros:1"], 1, "saxpy"),
    ],
)
def test_bad_input(arguments, status, message):
    result = stats(SAXPY, *arguments)
    assert (result.exit_code, message in result.stderr, result.stdout) == (status, True, "")


def test_boxes_keep_apart_and_inside_the_drawing(fuzz):
    for rng in fuzz(30):
        graph = {block: rng.sample(range(12), rng.randrange(3)) for block in range(12)}
        found = drawing.draw(graph)
        corners = sorted((y, x) for x, y in found.corners.values())
        for (y, x), (next_y, next_x) in pairwise(corners):
            assert next_y >= y + drawing.BOX_HEIGHT or next_x >= x + drawing.BOX_WIDTH
        assert all(
            x + drawing.BOX_WIDTH <= found.width and y + drawing.BOX_HEIGHT <= found.height
            for y, x in corners
        )
        assert len(found.edges) == sum(map(len, graph.values()))


def with_line_table(folder, source):
    """A module whose one function has markup for a name, and comes from line 2 of `source`."""
    text = f'.text\n.file 1 "{source}"\n.type "{MARKUP}",@function\n"{MARKUP}":\n.loc 1 2\ns_endpgm\n'
    module = folder / "k.co"
    module.write_bytes(gpuasm.build(text, arch="gfx942", check=False, warn=lambda message: None).data)
    return module


def test_the_page_leads_from_the_graph_and_the_plot_to_the_listing(page, tmp_path):
    assert stats(SGEMM, "--arch", "gfx942", "--html", tmp_path / "page.html").exit_code == 0
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())
    (found,) = gpuasm.stats(SGEMM, arch="gfx942")
    assert page.locator(".listing code").count() == found.instructions
    assert page.locator(".graph rect").count() == len(found.blocks)
    page.locator(".graph .depth1").first.click()
    assert page.locator(".block:target p[id] i").first.text_content() == f"{found.loops[0].address:04x}"
    page.locator(".plot .peak").first.click()
    assert page.locator("p:target b").text_content() == str(found.pressure.peak)
    assert "s_endpgm" in page.locator(".source").last.text_content()
    assert len(requests) == 1
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_names_and_source_lines_stay_text(page, tmp_path):
    source = tmp_path / "<b>.hip"
    source.write_bytes(b"\xef\xbb\xbffirst\r\n\t<script>alert(1)</script>\r\n")
    assert stats(with_line_table(tmp_path, source), "--html", tmp_path / "page.html").exit_code == 0
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator("h2").text_content().startswith(MARKUP)
    assert page.locator(".source").text_content() == "<b>.hip:2 <script>alert(1)</script>"
    assert page.locator("img, script, .source b").count() == 0


def test_the_page_quotes_no_file_that_is_no_source(tmp_path):
    (tmp_path / "notes.txt").write_text("first\nprivate\n")
    page = stats(with_line_table(tmp_path, tmp_path / "notes.txt"), "--html", "-").stdout
    assert "notes.txt:2" in page
    assert "private\n" not in page and "private<" not in page
