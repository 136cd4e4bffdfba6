"""Solves NVIDIA instruction sets by observing nvdisasm. Nothing here names an instruction.

**Finding opcodes.** An opcode is bits 0-11 and, from sm_75, bit 91, which `--only` writes as 0x1000. nvdisasm
refuses an unknown opcode just as it refuses a known one with a wrong modifier. So each is tried on a zero
background and on random ones, and more often if an opcode with the same low nine bits accepts few words.

**The model.** A line is a row of *columns*: the guard, the mnemonic, each modifier, each operand. A column
may print nothing. An operand has *facets* that vary on their own: its core (`R2`, `[R2+0x10]`), its signs,
its `.reuse`, its suffix. Every facet is a decision tree whose tests are single bits or a field's special
value, such as `RZ`. Four more trees say when nvdisasm refuses a word: no such operation, illegal scheduling,
an undefined value, or no text at all. So an opcode costs the sum of its facets, not their product.

**Learning** goes in rounds. All opcodes share one call of nvdisasm a round, because a call costs as much as
15,000 words. The probes are:

- A survey flips each bit of one word. It shows the field behind each number, and the bits of each facet.
  One word of each operand shape is surveyed, and one of each island of legal modifiers.
- Special values put each field at its zero register, 0, all ones, each run of low ones, and each power of two
  that a modifier depends on. They show omitted operands, and spellings such as `IMAD.SHL`.
- Cells are the combinations of a facet's bits that no word has shown yet. Past 5,000 of them, or 65,536 for
  legality, each leaf of the tree is sampled. A cell that the model wrongly took for refused is asked again.
- Reuse flags are tried on each surveyed word, yielding and not, since only some variants allow them.
- Relatives are the neighbours of each combination of modifiers that has a name.
- Islands are all the mixes of the bits that legality depends on, in a word that is otherwise plain.
- Random words show whatever the model lacks.

An opcode is done when nothing is left to ask and 120 random words in a row hold no surprise. The report names
any that used up its 40 rounds first.

The delicate part is which item of a line belongs to which column. Operands are known by the fields that they
print (`labels`), and modifiers by a multiple alignment (`modifiers`). A poor alignment makes a table larger,
not wrong: each column is still learned as the function of bits that it then is.

**Neighbours.** Where nvdisasm accepts an opcode but never prints it, the next and the previous table lend the
text, and the form is marked as inferred. That gives sm_75 its `F2FP`. On sm_70, two reuse flags print on the
same operand; a line sets the one that sm_72 prints, as ptxas does.

**An ignored bit** takes the first of these that exists. Only the first is marked `observed`.

1. The compiler's value for this opcode and target, which may depend on the rest of the word.
2. Its value for this opcode on a target of the same generation.
3. Its value for another opcode with the same mnemonic, or for the uniform or non-uniform twin.
4. The zero register, in a field that elsewhere is a register; otherwise 0.

The committed habits come from cuBLAS, cuRAND and nvJPEG, from parts of a dozen other NVIDIA libraries and of
FlashInfer, and from small kernels that use textures, surfaces, atomics, sparse multiplies and bulk copies.
sm_72 has only such small kernels, and borrows the rest from sm_70 and sm_75.

The default scheduling waits for every barrier, stalls for 15 cycles (11 with `.reuse`) and yields. If
compilers give the opcode barriers, it also sets write barrier 0 and read barrier 1, where those are legal.
"""
