; Each case, from one line of three semicolons to the next, is a source of its own.

;;; empty

;;; data
.byte 1, -1, 255, 'a', '\n', ';'
.short -2
.2byte 3
.long 010, 0b11, 1ULL
.quad -1, 2.5

;;; reals
.float 1.5, -0.0, 1e-3, 3, inf, -inf, nan, 0x1.8p1
.double 0.1, -nan, .5, 1.

;;; strings
.ascii "a\tb" "c", "\101\x41\"\\"
.asciz "x;y//z", ""
.string "/* é */"

;;; leb128
.uleb128 0, 127, 128, -1
.sleb128 0, 63, 64, -64, -65
a: .long 0
b: .uleb128 b - a

;;; space
.zero 3
.space 2, 7
.skip 1
.fill 2
.fill 2, 2, 0x102
.fill 1, 8, 5
.fill 0, 4, 1

;;; origin
a: .long 1
.org 12
.org a + 16, 7
. = . + 4
.byte 1

;;; code alignment
s_nop 1
.p2align 4
s_nop 2
.p2align 4, 0
s_nop 3
.balignl 16, 0xbf9f0000

;;; data alignment
.data
.byte 1
.align 4
.byte 2
.p2align 4,,3
.balign 8, 9
.balignw 16, 258

;;; comments
s_nop /* a
b */ 1 ; c
# d
/* e */ s_nop 2 // f /*
s_nop 3 /* ; */

;;; labels
a: b: s_nop 0
"c d": s_branch "c d"
$e.f: s_branch $e.f
g : s_branch .

;;; numbered labels
1: s_branch 1f
1: s_branch 1b
10: s_branch 1f
1: s_branch 10b
.long 1b - 10b

;;; assigned again
x = 1
.long x
x = x + 1
.long x
.long y
y = 3
y = 4
.equ z, y
.long z

;;; assigned forward
a = b + 1
.long a
b = c * 2
.equiv c, 4
s_mov_b32 s0, a
.long b

;;; assigned a label
a: .long 0
p = a + 4
.long p - a
p = p + 4
.long p - a
q = .
.quad q, p

;;; assigned nothing
.set a, UNDEF
.set a, 3
.set b, UNDEF
.long a

;;; functions
.long max(1, -2, 3), or(1, 4), alignto(5, 4), totalnumvgprs(3, 5), totalnumvgprs(0, n)
.long extrasgprs(0, 0, 0), extrasgprs(1, 0, 0), extrasgprs(1, 0, n), extrasgprs(0, 1, 0)
n = 7

;;; operands
i = 2
v_mov_b32 v[i * 2], i - 3
s_mov_b64 s[i:i+1], (1 << i)
v_add_f32 v0, -|i|, v[[i]+1]
ds_read_b32 v0, v1 offset:i*4 + 1
s_waitcnt vmcnt(i + 1)
s_nop i%2
v_mov_b32 v0, ~i

;;; a real in a symbol
half = 0.5
.quad half
s_mov_b64 s[0:1], half

;;; symbols named as registers
a0 = 4
off = 8
s1 = 2
v_mov_b32 v[a0], s1
s_add_u32 s[s1], off, 0+s1

;;; variables named as registers
.irp name, a1, s0, v2, exec, vcc, m0, off, null
s_add_u32 s0, s0, \name@rel32@lo+4
.endr

;;; names that begin as registers
.set v1.x, 7
a1.loop: v_mov_b32 v0, v1.x
vcc.1: s_branch a1.loop
s_branch vcc.1

;;; a comment behind a label
first: # the start
s_branch first

;;; what compilers mark
.no_dead_strip kept, elsewhere
kept: s_nop 0
.section .deplibs, "MS", @llvm_dependent_libraries, 1
.asciz "m"
.section .llvm.offloading, "e", @llvm_offloading
.section .linker-options, "e", @llvm_linker_options
.section .llvm.callgraph, "", @llvm_call_graph

;;; counters across sections
v_mov_b32 v3, 0
.section .text.other
v_mov_b32 v9, 0
.text
.long .amdgcn.next_free_vgpr
v_mov_b32 v20, 0
.long .amdgcn.next_free_vgpr

;;; a keyword that becomes a symbol
s_nop 0
.rept 200
  s_load_dword s0, s[0:1], 0 glc
.endr
glc = 4
s_mov_b32 s0, glc

;;; counters
v_mov_b32 v7, s3
.long .amdgcn.next_free_vgpr, .amdgcn.next_free_sgpr
s_mov_b64 s[8:9], vcc
.set .amdgcn.next_free_vgpr, 0
v_mov_b32 v1, 0
.long .amdgcn.next_free_vgpr, .amdgcn.next_free_sgpr

;;; conditions
.irp t, if, ifeq, ifne, ifgt, ifge, iflt, ifle
  .irp n, -1, 0, 1
    .\t \n
      .byte 1
    .else
      .byte 0
    .endif
  .endr
.endr

;;; nested conditions
.if 0
  .if oops
  .else
    nonsense
  .endif
.elseif 1
  .IF 1
    .byte 1
  .ENDIF
.elseif 1/0
.else
  .byte 2
.endif

;;; text conditions
.ifb
  .byte 1
.endif
.ifnb x
  .byte 2
.endif
.ifc a b , a b
  .byte 3
.endif
.ifnc a,A
  .byte 4
.endif
.ifeqs "a", "a"
  .byte 5
.endif
.ifnes "a", "a"
  .byte 6
.endif

;;; defined
a:
.globl g
.irp s, a, g, u, later
  .ifdef \s
    .byte 1
  .else
    .byte 0
  .endif
.endr
later = 1

;;; arguments
.macro m a, b=5, c:vararg
  .ascii "[\a][\b][\c]\@\+\a\()x"
.endm
m 1 2 3 4
m 1 + 2, 3
m 1 -2 3
m v[1 + 2] (1, 2) [1,2]
m b=3, a=2
m ,, 4 ,5
m offset:4 glc
m -v1 |v2|
m
m(a == 1)
m "a, b" "c"
m a % b
m a .b . c
m x ; y

;;; empty defaults
.macro m a:req, b=, c=
  .ascii "\a:\b,\c"
.endm
m 1
m 1,,3

;;; altmacro
.altmacro
.macro m a, b
  .ascii "a \a a&b \a&b xa a.b b"
.endm
n = 4
m %n+1, <a, b!>c>
m b=%n*2
.irp i, %n, <1 2>
  .ascii "i"
.endr
.noaltmacro
m 1, 2

;;; recursion
.macro count n
  .if \n
    .byte \n
    count (\n-1)
  .endif
.endm
count 5

;;; a macro that defines one
.macro make name, v
  .macro \name x
    .byte \v, \x
  .endm
.endm
make a, 1
a 2
.purgem a
make a, 3
a 4

;;; a macro in place of an instruction
.macro s_nop n
  .long \n
.endm
s_nop 7
l: s_nop 8

;;; leaving early
.macro m n
  .if \n
    .exitm
  .endif
  .byte 1
.endm
m 1
m 0
.rept 3
  .byte 2
  .exitm
.endr
.byte 3
.end
nonsense

;;; repeats
.rept 2
  .byte \+
  .rept 0
    nonsense
  .endr
.endr
.irp x, 1, 2 3
  .byte \x, \+, \@
.endr
.irp x,
  nonsense
.endr
.irpc c, "1 2"
  .ascii "<\c>"
.endr

;;; sections
.section .a, "aw", @nobits
.zero 9
.section .b
.byte 1
.pushsection .text.c
s_nop 0
.popsection
.byte 2
.previous
.zero 1
.section "x y", #alloc, #write
.section .note.a
.bss
.section .text, "ax", @progbits, unique, 1
.section .init_array
.rodata
.ident "one"
.ident "two"

;;; groups
.section .text.f, "axG", @progbits, f, comdat
.weak f
f: s_mov_b32 s0, x@abs32@lo
.section .data.g, "awG", @progbits, g
.long 1
.section .rodata.f, "aG", @progbits, f, comdat

;;; mergeable
.section .s, "aMS", @progbits, 1
.byte 0
.Ls: .asciz "a"
.data
.quad .Ls, .Ls + 1

;;; attributes
.file "a.c"
.globl a, b
.weak w
.hidden h
.protected a
.internal b
.extern e
.type a, @function
.type o, @object
a: .long 0
.size a, . - a
alias = a + 4
.local l
l:
.addrsig
.addrsig_sym a
.addrsig_sym unused

;;; common
.comm c, 8, 4
.local d
.comm d, 8, 5
.lcomm e, 4
.amdgpu_lds s, 16, 8
.amdgpu_lds t, 4
s_mov_b32 s0, s@abs32@lo

;;; operand relocations
.irp x, l, g, d, u
  .irp spec, +4, -4, -., @rel32@lo+4, @rel32@hi+12, @abs32@lo, @abs32@hi, @gotpcrel+4, @gotpcrel32@lo+4, @gotpcrel32@hi+12
    s_mov_b32 s0, \x\spec
  .endr
.endr
s_mov_b32 s0, SCRATCH_RSRC_DWORD0
l:
.globl g
g: s_branch g
s_branch d
.data
.long 0
d:

;;; data relocations
l:
.globl g
g:
.data
d: .irp x, l, g, d, u
  .long \x, \x+1, \x-., \x@rel32@lo
  .quad \x, \x-d, \x@rel64, \x@abs64
.endr
.long .text, .later
.section .later

;;; descriptors
k:
.globl g
.hidden g
g:
.rodata
.amdhsa_kernel k
.amdhsa_next_free_vgpr 1
.amdhsa_next_free_sgpr 1
.end_amdhsa_kernel
.amdhsa_kernel g
.amdhsa_next_free_vgpr 1
.amdhsa_next_free_sgpr 1
.end_amdhsa_kernel
.amdhsa_kernel u
.amdhsa_next_free_vgpr 1
.amdhsa_next_free_sgpr 1
.end_amdhsa_kernel

;;; versions
.amdhsa_code_object_version 4
.long UC_VERSION_GFX11, .amdgcn.gfx_generation_stepping

;;; lines
.file 1 "/a" "b.c"
.file 2 "d/e.c"
.loc 1 1
s_nop 0
.loc 2 900 3 discriminator 4 isa 1
.rept 17
  s_nop 0
.endr
.loc 2 901 0 is_stmt 0 basic_block
.fill 300, 4
.loc 1 2 epilogue_begin
.fill 17, 4

;;; frames
.cfi_sections .debug_frame
.irp words, 1, 100, 300
  .cfi_startproc
  .cfi_escape 0x0f, 4, 0x30
  .cfi_undefined 16
  .fill \words, 4
  .cfi_llvm_def_aspace_cfa 64, 0, 6
  .cfi_register 1, 2600
  .cfi_remember_state
  s_nop 0
  .cfi_def_cfa 1, 8
  .cfi_def_cfa_offset 200
  .cfi_def_cfa_register 3
  .cfi_same_value 4
  .cfi_restore_state
  s_endpgm
  .cfi_endproc
.endr

;;; frames for unwinding
.irp words, 1, 2, 70
  .cfi_startproc
  .fill \words, 4
  .cfi_def_cfa 64, 16
  .cfi_offset 3, 8
  .cfi_offset 2600, 256
  .cfi_rel_offset 5, 4
  s_nop 0
  .cfi_adjust_cfa_offset -8
  .cfi_rel_offset 5, 12
  .cfi_val_offset 6, 4
  .cfi_val_offset 6, -4
  .cfi_restore 3
  .cfi_restore 2600
  .cfi_endproc
.endr

;;; frames in both sections
.cfi_sections .debug_frame, .eh_frame
.cfi_startproc
s_endpgm
.cfi_endproc

;;; a line without code
.file 1 "a.c"
.loc 1 1
.loc 1 2
s_nop 0
.loc 1 3

;;; sizes from later lines
.uleb128 end - start
.sleb128 start - end
start:
.uleb128 end - start
.fill words, 4, 7
.zero words
.skip tail - end, 1
end: .long 0
tail:
words = 25

;;; a withdrawn symbol
.set index, 4
.ifdef index
  .byte 1
.endif
.set index, UNDEF
.ifdef index
  .byte 2
.endif
.set index, 5
.ifdef index
  .byte 3
.endif

;;; a real behind a sign
.macro negated x
  v_mov_b32 v0, - \x
.endm
negated 1.0
negated 2.5

;;; sections known by name
.irp name, .init, .fini, .init.x, .rodata1, .data1, .tdata, .tbss.x, .preinit_array, .notes
  .section \name
.endr
.text 0
.subsection 0

;;; an argument with an equals sign
.macro show a
  .ascii "\a"
.endm
show 1 = 2

;;; a first assignment leaves a symbol where it was first named
.set a, max(1, x) + y
.set b, 2
.set x, 3
.set y, 4
.set c, 5
.set y, 6
