"""A library is disassembled module by module, in order."""

import pickle
from pathlib import Path

import pytest

import gpuasm
from gpuasm.api.listing import disassemble

EXAMPLES = Path(__file__).parents[2] / "examples" / "amd"


@pytest.fixture(scope="module")
def modules():
    """An archive of code objects for gfx942, gfx700, which has no table, and gfx1100."""
    first, last = (gpuasm.build(EXAMPLES / f"kernels.{arch}.s").data for arch in ("gfx942", "gfx1100"))
    members = first, first[:48] + b"\x22" + first[49:], last
    archive = b"!<arch>\n" + b"".join(b"%-48s%-10d`\n%s" % (b"k.co/", len(data), data) for data in members)
    return gpuasm.load(archive, name="lib.a")


def without_record(module):
    return module.disasm().partition("\n// The code as it was")[0]


def text(*arguments, **options):
    return b"".join(disassemble(*arguments, **options)).decode()


def test_modules_follow_their_names_and_report_progress(modules):
    steps = []
    _, first, skipped, last = text(modules, progress=lambda *step: steps.append(step)).split("// ==== ")
    assert first == f"lib.1.gfx942.co\n{without_record(modules[0])}\n"
    assert skipped.startswith("lib.2.gfx700.co: left out: ")
    assert last.startswith(f"lib.3.gfx1100.co\n{without_record(modules[2])}\n// Checksum")
    assert steps == sorted(set(steps))
    assert steps[-1] == (sum(module.size for module in modules),) * 2


def test_a_single_module_is_source_that_builds(modules):
    assert gpuasm.build(text(modules, arches=["gfx11*"])).data == modules[2].data


def test_filters(modules):
    listing = text(modules, "vendor", kernels=["sax*"])
    assert (listing.count("<saxpy>:"), listing.count("<evaluate>:")) == (2, 0)
    for arches in (), ["gfx942"]:
        with pytest.raises(gpuasm.Error, match="no kernel matches sax;"):
            text(modules, arches=arches, kernels=["sax"])
    with pytest.raises(gpuasm.Error, match="cannot decode code for gfx700"):
        text(modules, arches=["gfx700"])


@pytest.mark.parametrize("spelling", ["sm_90", "SM_90", "SM90", "compute_90", " sm_9* "])
def test_a_target_is_picked_by_any_of_its_names(spelling):
    module = gpuasm.build(EXAMPLES.parent / "cuda" / "kernels.sm_90.s")
    assert text([module], arches=[spelling]) == module.disasm()


def test_a_glob_that_fits_no_kernel_is_an_error(modules):
    with pytest.raises(gpuasm.Error, match="no kernel matches nothing"):
        modules[0].disasm(kernels="nothing")


def test_a_module_goes_to_a_worker_without_its_file(modules):
    sent = pickle.dumps(modules[0])
    copy = pickle.loads(sent)
    assert (copy.name, copy.offset, copy.data) == (modules[0].name, modules[0].offset, modules[0].data)
    assert len(sent) < modules[0].size + 1000
