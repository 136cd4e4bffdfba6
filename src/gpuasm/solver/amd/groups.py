"""A modifier while it is solved: the bits behind one keyword, and what a line without it means."""

from dataclasses import dataclass, replace

from gpuasm.isa.grammar import Arm, Choice, Node
from gpuasm.solver.amd.layout import ANY, Pattern
from gpuasm.solver.amd.probing import Use
from gpuasm.solver.amd.survey import Survey


@dataclass(frozen=True, slots=True)
class Modifier:
    """`default` has the bits of a line that leaves it out."""

    key: str
    node: Node
    default: Pattern = ANY
    #: False for a flag that only the assembler knows.
    prints: bool = True


@dataclass(frozen=True, slots=True)
class Group:
    """The bits behind one keyword. `hidden` is the value that prints nothing, `omitted` what none means."""

    survey: Survey
    key: str
    order: tuple[str, ...]
    #: The modifier's text after each flip.
    texts: dict[int, str]
    #: Bits whose legal values an operand's shape decides, and bits that an operand spells as `.h`.
    shaped: int
    halves: int
    hidden: int | None = None
    omitted: int | None = None

    @property
    def mask(self) -> int:
        return sum(self.texts)

    @property
    def text(self) -> str:
        return self.survey.line.modifier(self.key)

    async def uses(self) -> dict[int, Use]:
        """Whether the assembler takes each flip."""
        survey = self.survey
        trials = await survey.oracle.retry([survey.flips[bit] for bit in self.texts], survey.line)
        return {
            bit: "both" if bit & self.shaped or not trial else trial.use
            for bit, trial in zip(self.texts, trials, strict=True)
        }

    async def offer(self, texts: list[str], mask: int) -> list[int | None]:
        """The assembler's word for each text in the modifier's place, if that changes only `mask`."""
        lines = [self.survey.line.with_modifier(self.key, text, self.order) for text in texts]
        return [self.survey.same_but(answer, mask) for answer in await self.survey.oracle.encode(lines)]

    def optional(self, arms: list[Arm]) -> Modifier:
        """The modifier with these spellings, and with none where it may be left out."""
        if self.hidden is not None:
            use: Use = "both" if self.omitted == self.hidden else "print"
            arms = [Arm("", self.mask, self.hidden, use=use), *arms]
        if self.omitted is None:
            return Modifier(self.key, Choice(tuple(arms)))
        if self.omitted != self.hidden or self.halves & self.mask:
            mask = self.mask & ~self.halves
            arms = [*arms, Arm("", mask, self.omitted & mask, use="parse")]
        return Modifier(self.key, Choice(tuple(arms)), Pattern(self.mask, self.omitted))


async def with_defaults(group: Group) -> Group:
    """The group with its `hidden` and `omitted` values."""
    survey, mask = group.survey, group.mask
    silent = [0] if not group.text else [bit for bit, text in group.texts.items() if not text]
    if silent:
        hidden = (survey.word ^ silent[0]) & mask
        return replace(group, hidden=hidden, omitted=hidden)
    (word,) = await group.offer([""], mask)
    if word is None:
        # A line must give it, but the disassembler may still leave out a zero that is several flips away.
        (line,) = await survey.oracle.decode([survey.word & ~mask])
        is_hidden = line and line.resembles(survey.line) and not line.modifier(group.key)
        return replace(group, hidden=0) if is_hidden else group
    (line,) = await survey.oracle.decode([word])
    is_hidden = line and not line.modifier(group.key)
    return replace(group, hidden=word & mask if is_hidden else None, omitted=word & mask)
