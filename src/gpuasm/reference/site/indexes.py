"""The site's front page, each target's index, and the script that lists the site's targets."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence

from gpuasm.amd.isa.facts import stem
from gpuasm.api import backend
from gpuasm.reference.site.markup import template
from gpuasm.reference.site.search import Entry
from gpuasm.reference.site.switcher import letter, switcher
from gpuasm.reference.summaries import categories, summary


def target_index(name: str, family: Sequence[str], found: Sequence[Entry], linked: frozenset[str]) -> str:
    sections: dict[str, dict[str, list[Entry]]] = {title: defaultdict(list) for title in categories()}
    homes: dict[str, str] = {}
    for each in sorted(found, key=lambda each: not each.mnemonic.endswith("_e32")):
        home = homes.setdefault(stem(each.mnemonic), each.category)
        sections[home][stem(each.mnemonic)].append(each)
    return template("target.html").render(
        targets=(name,),
        switcher=switcher(name, linked, "index"),
        twins=[each for each in family if each != name],
        sections=[(title, sorted(rows.items())) for title, rows in sections.items() if rows],
        mnemonics=len(found),
        forms=sum(len(each.forms) for each in found),
        summary=summary,
    )


def site_index(targets: Sequence[str]) -> str:
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in targets:
        if backend.is_nvidia(name):
            groups["NVIDIA SASS"][name.rstrip("af")].append(name)
        else:
            groups["AMD GCN, CDNA and RDNA"][re.sub(r"(-.*|..)$", "", name)].append(name)
    return template("site.html").render(groups=groups)


def targets_script(targets: Sequence[str]) -> str:
    """Every page loads it, and so learns of the targets that a later run has added."""
    return f"window.TARGETS = {json.dumps({name: letter(name) for name in targets})};\n"
