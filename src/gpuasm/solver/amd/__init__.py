"""Solves the AMD instruction sets: declared encoding formats, filled in by probing LLVM.

Declared once are where each format keeps its opcode and operands (`alu_formats`, `memory_formats`), the
syntax of sources and of macros such as `hwreg`, and implicit registers (`effects`). All else is probed.

The disassembler is libLLVM, called in a child process because some words crash it. The assembler is llvm-mc.
The first says how a word prints, and only the second what is legal. So most probes decode a word and then
assemble its text. What passes both prints and parses, and what passes only the first just prints.

A form is solved in these steps:

1. `survey` puts the opcode on each of the format's seeds until a word decodes, and finds the slot of each
   operand. It then flips every other bit. If the word stops being this instruction, the bit is fixed. If the
   text stays, the bit is ignored, and takes the assembler's value. Otherwise it belongs to a modifier.
2. `operands`, `constants` and `immediates` try one member of each class of operand. The type is told by which
   bit pattern assembles to the inline `0.5`.
3. `shapes` tries every value of the fields that a width follows, as image data follows `dmask`.
4. `modifiers` tells flags, numbers, lists and names apart, and offers spellings that never print: `noglc`.
5. `opcodes` repeats all that where a mode changes the text: the wave size, 16-bit halves, or XNACK.
6. `rules` breaks each rule across operands, and records those that the assembler enforces.
7. `aliases` offers the assembler the mnemonics of other generations, and respellings of its own.

Table order is LLVM's order of preference: e32, e64, SDWA, DPP, then e64 with DPP. Processors on which LLVM
agrees share a table, and a solve checks it against the processor that it was given.
"""
