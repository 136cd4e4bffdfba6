/* Hands out registers by name, and hides the differences between generations. */
.ifndef registers_included
registers_included = 1

.macro .require condition
  .if !(\condition)
    .error "\condition does not hold"
    .end
  .endif
.endm

.macro .default name:req, value=0
  .ifnotdef \name
    \name = \value
  .endif
.endm

.set .next_v, 0
.set .next_s, 0

.macro .take file:req, name:req, count=1, align=1
  .next_\file = (.next_\file + \align - 1) / \align * \align
  .set \name, .next_\file
  .next_\file = .next_\file + \count
  .ifc \file, s
    .require .next_s <= 96
  .else
    .require .next_v <= 256
  .endif
.endm

generation = .amdgcn.gfx_generation_number

.macro add_vector, result, operands:vararg
  .if generation >= 10
    v_add_nc_u32 \result, \operands
  .else
    v_add_u32 \result, \operands
  .endif
.endm

.macro memory verb words operands:vararg
  .if generation >= 11
    .irp bits, 32 64 128
      .if \bits == 32 * \words
        \verb\()_b\bits \operands
        .exitm
      .endif
    .endr
  .elseif \words == 1
    \verb\()_dword \operands
  .else
    \verb\()_dwordx\words \operands
  .endif
.endm

.macro wait_for_all
  .if generation < 12
    s_waitcnt vmcnt(0) & lgkmcnt(0)
  .else
    s_wait_loadcnt 0
    s_wait_kmcnt 0
  .endif
.endm

.endif
