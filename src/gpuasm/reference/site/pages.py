"""The page of a mnemonic."""

from functools import cache

from markupsafe import Markup

from gpuasm.amd.isa.facts import stem
from gpuasm.api import backend
from gpuasm.isa.forms import Catalog, Form
from gpuasm.reference import diagram, wording
from gpuasm.reference.history import History, holders_of
from gpuasm.reference.meaning import of_form
from gpuasm.reference.site.markup import template
from gpuasm.reference.site.parts import Parts
from gpuasm.reference.site.switcher import letters_of, switcher
from gpuasm.reference.summaries import ptx_names, summary
from gpuasm.reference.usage import usage


class Pages:
    """`targets` share `catalog` and these pages. Only the targets in `linked` have pages to link to."""

    def __init__(
        self, catalog: Catalog, targets: tuple[str, ...], linked: frozenset[str], parts: Parts
    ) -> None:
        self._catalog, self._targets, self._linked = catalog, targets, linked
        self._history, self._nvidia = History(catalog), backend.is_nvidia(targets[0])
        self._parts = parts

    def page(self, mnemonic: str) -> str:
        forms = [(form, form.signature) for form in self._catalog.forms(mnemonic)]
        holders = holders_of(self._nvidia, mnemonic)
        own = {form.key for form, _ in forms}
        on = letters_of(name for names in holders.values() for name in names)
        absent = [(key, letters_of(names), _named(names)) for key, names in holders.items() if key not in own]
        return template("mnemonic.html").render(
            switcher=switcher(self._targets[0], self._linked, mnemonic, on),
            absent=absent,
            linked=self._linked,
            ptx=ptx_names(mnemonic),
            mnemonic=mnemonic,
            summary=summary(mnemonic),
            targets=self._targets,
            siblings=_siblings(self._catalog)[stem(mnemonic)],
            forms=forms,
            sections=[self._section(form, signature) for form, signature in forms],
            scheduling=self._catalog.notation.SCHEDULING,
        )

    def _section(self, form: Form, signature: str) -> Markup:
        drawing = self._parts.drawing(self._catalog, form)
        supports = [(each, _named(each.targets)) for each in self._history.support(form)]
        meaning, operands = of_form(self._catalog.codec, form), form.operands
        marks = drawing.operands
        section: Markup = self._parts.macros.section(
            form,
            meaning,
            [(marks.get(at, ""), operands[at].text, role) for at, role in enumerate(meaning.roles) if role],
            [(operands[at].text, expression) for at, expression in meaning.tables.items()],
            signature,
            drawing,
            self._catalog.opcode(form),
            diagram.digits(form.bytes),
            wording.vendor_words(form.bytes, self._nvidia),
            usage(self._catalog, form, operands),
            supports,
            letters_of(name for support, _ in supports for name in support.targets),
            self._linked,
        )
        return section


@cache
def _siblings(catalog: Catalog) -> dict[str, list[str]]:
    """The mnemonics by their stem."""
    found: dict[str, list[str]] = {}
    for mnemonic in catalog.mnemonics:
        found.setdefault(stem(mnemonic), []).append(mnemonic)
    return found


@cache
def _named(targets: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each target to name in a list of these, and what stands before it."""
    named: list[tuple[str, str]] = []
    for run in wording.target_runs(targets):
        named.append((", " if named else "", run[0]))
        if len(run) > 1:
            named.append((" to " if len(run) > 2 else ", ", run[-1]))
    return named
