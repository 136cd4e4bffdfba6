; A tile of a matrix product, in the manner of hand-written kernel libraries.
// It uses each style of comment.
# So does this line.
.include "registers.inc"
.include "registers.inc"

.default ROWS, 4
.default COLUMNS, value=2 * ROWS
.default STEPS 3

.take s, arguments, 2
.take s, pointers, count=4, align=4
.take s, steps
.take s, jump, 2, 2
.take v, lane
.take v, off               /* a keyword elsewhere */
.take v, a0, ROWS, 4       /* a register elsewhere */
.take v, b, COLUMNS, 4
.take v, sums, ROWS*COLUMNS, 4

.macro load_row into, count, base
  done = 0
  .rept \count / 4
    memory global_load, 4, v[\into+done:\into+done+3], v[off], s[\base:\base + 1] offset:4 * done
    done = done + 4
  .endr
.endm

.macro multiply
  row = 0
  .rept ROWS
    column = 0
    .rept COLUMNS
      sum = sums + row * COLUMNS + column
      v_fma_f32 v[sum], v[a0 + row], -|v[b + column]|, v[sum]
      column = column + 1
    .endr
    row = row + 1
  .endr
.endm

.macro repeat_while_positive counter, body
.Lagain\@:
  \body
  s_sub_i32 s[\counter], s[\counter], 1
  s_cmp_gt_i32 s[\counter], 0
  s_cbranch_scc1 .Lagain\@
.endm

.macro step
  load_row a0, ROWS, pointers
  load_row b, COLUMNS, pointers+2
  add_vector v[off], 4 * COLUMNS, v[off]
  wait_for_all
  multiply
.endm

.macro descriptor name, extra:vararg
.rodata
.p2align 6
.amdhsa_kernel \name
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
  .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
  .amdhsa_group_segment_fixed_size shared_bytes
  \extra
.end_amdhsa_kernel
.endm

.altmacro
.macro describe name, vgprs, sgprs, title
.if generation == 9 && .amdgcn.gfx_generation_minor == 4
  descriptor name, .amdhsa_accum_offset (vgprs + 3) & ~3
.else
  descriptor name
.endif
.amdgpu_metadata
---
amdhsa.version: [ 1, 2 ]   // a comment of the assembler's
amdhsa.kernels:
  - .name: \name
    .symbol: \name\().kd
    .vec_type_hint: "\title; not a comment"
    .sgpr_count: \sgprs    ; another
    .vgpr_count: \vgprs
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 16
    .private_segment_fixed_size: 0
    .max_flat_workgroup_size: 64
    .wavefront_size: 64
    .args:
    - { .size: 8, .offset: 0, .value_kind: global_buffer, .address_space: global, .is_const: true }
    - { .size: 8, .offset: 8, .value_kind: global_buffer, .address_space: global }
...
.end_amdgpu_metadata
.endm
.noaltmacro

.text
.globl tiles
.p2align 8
.type tiles, @function
tiles:
  memory s_load, 4, s[pointers:pointers+3], s[arguments:arguments+1], 0
  v_lshlrev_b32 v[off], 2, v[lane]
  s_mov_b32 s[steps], STEPS
  i = 0
  .rept ROWS * COLUMNS
    v_mov_b32 v[sums + i], 0
    i = i + 1
  .endr
  wait_for_all
  repeat_while_positive steps, step
  s_getpc_b64 s[jump:jump+1]
  s_add_u32 s[jump], s[jump], scale@rel32@lo+4
  s_addc_u32 s[jump+1], s[jump+1], scale@rel32@hi+12
  s_add_i32 s[steps], 1f, 4
  s_mov_b32 s[steps], 1f - tiles
  s_cbranch_execz 1f
  .irpc digit, 0123
    v_mul_f32 v[sums + \digit], 0.5, v[sums + \digit]
  .endr
  memory global_store, 4, v[off], v[sums:sums+3], s[pointers:pointers+1]
1:
  s_endpgm
.size tiles, . - tiles

.altmacro
describe tiles, %.next_v, %.next_s + 6, <Assembly, by hand>
shared_bytes = 4 * ROWS

.p2align 4
scale: .float 1.5, -2, 1e-3
.data
table: .quad tiles, scale + 4
