.gpuasm 2
.target sm_75
.elf type=executable, os_abi=0x41, abi_version=8, flags=0x4b04, names=.shstrtab, note=.note.nv.cuinfo

// ======== Kernel dispatch
// As compiled: 11 registers, 0 bytes of shared memory

.section .text.dispatch, flags=alloc|exec, align=128, link=.symtab, symbol=dispatch, registers=11, original=0xb164015d, index=18
dispatch:
    [B------:R-:W-:-:S02]      MOV R1, c[0x0][0x28] ;
    .debug_anchor 0x10
    [B------:R-:W0:-:S01]      S2R R2, SR_TID.X ;
    [B------:R-:W-:Y:S05]      MOV R3, 0x4 ;
    [B0-----:R-:W-:Y:S08]      IMAD.WIDE.U32 R4, R2, R3, c[0x0][0x160] ;
    [B------:R-:W2:-:S01]      LDG.E.SYS R4, [R4] ;
    [B------:R-:W-:Y:S08]      IMAD.WIDE.U32 R2, R2, R3, c[0x0][0x168] ;
    [B------:R0:W5:-:S01]      LDG.E.SYS R0, [R2] ;
    [B------:R-:W-:-:S01]      BMOV.32.CLEAR RZ, B0 ;
    [B------:R-:W-:-:S01]      BSSY B0, `(.L18_130) ;
    [B--2---:R-:W-:Y:S06]      SHF.L.U32 R8, R4, 0x2, RZ ;
    [B------:R-:W1:-:S02]      LDC R6, c[0x2][R8] ;
    [B-1----:R-:W-:Y:S06]      SHF.R.S32.HI R7, RZ, 0x1f, R6 ;
    [B------:R-:W-:-:S05]      BRX R6 -.Lpast18_d0 ; .Lpast18_d0:
    .debug_anchor 0xd0
.L18_d0:
    [B0----5:R-:W-:-:S01]      IADD3 R5, R0, 0x1, RZ ;
    [B------:R-:W-:-:S05]      BRA `(.L18_120) ;
.L18_f0:
    [B0----5:R-:W-:-:S01]      IMAD R5, R0, R0, RZ ;
    [B------:R-:W-:-:S05]      BRA `(.L18_120) ;
.L18_110:
    [B0----5:R0:W1:-:S02]      POPC R5, R0 ;
.L18_120:
    [B------:R-:W-:-:S05]      BSYNC B0 ;
.L18_130:
    [B-1----:R-:W-:-:S01]      STG.E.SYS [R2], R5 ;
    .debug_anchor 0x140
    [B------:R-:W-:-:S05]      EXIT ;
.L18_150:
    [B------:R-:W-:Y:S00]      BRA `(.L18_150) ;
    .balign 128
.Lend18_180:
    .debug_anchor 0x180

.section .nv.info.dispatch, type=cuda_info, flags=info_link, align=4, link=.symtab, info=.text.dispatch, index=8
    .attribute EIATTR_SW_WAR, 1
    .attribute EIATTR_CUDA_API_VERSION, 130
    .attribute EIATTR_PARAM_CBANK, symbol=.nv.constant0.dispatch, offset=0x160, size=16
    .attribute EIATTR_CBANK_PARAM_SIZE, half=16
    .attribute EIATTR_KPARAM_INFO, ordinal=1, offset=0x8, size=8
    .attribute EIATTR_KPARAM_INFO, ordinal=0, offset=0x0, size=8
    .attribute EIATTR_MAXREG_COUNT, half=255
    .attribute EIATTR_MERCURY_ISA_VERSION, half=0
    .attribute EIATTR_EXIT_INSTR_OFFSETS, every=EXIT
    .attribute EIATTR_INDIRECT_BRANCH_TARGETS, .Lpast18_d0 - 16, 0, 3, .L18_d0, .L18_f0, .L18_110
    .attribute EIATTR_CRS_STACK_SIZE, 0

.section .nv.constant2.dispatch, flags=alloc|info_link, align=4, info=.text.dispatch, index=14
    .long .L18_d0
    .long .L18_f0
    .long .L18_110

.section .nv.constant0.dispatch, flags=alloc|info_link, align=4, info=.text.dispatch, index=15
    .zero 368

// ======== Kernel collatz
// As compiled: 10 registers, 0 bytes of shared memory

.section .text.collatz, flags=alloc|exec, align=128, link=.symtab, symbol=collatz, registers=10, original=0x6d3a9bc9, index=19
collatz:
    [B------:R-:W-:-:S02]      IMAD.MOV.U32 R1, RZ, RZ, c[0x0][0x28] ;
    .debug_anchor 0x10
    [B------:R-:W0:-:S01]      S2R R2, SR_TID.X ;
    [B------:R-:W-:Y:S04]      IMAD.MOV.U32 R3, RZ, RZ, 0x4 ;
    [B0-----:R-:W-:Y:S08]      IMAD.WIDE.U32 R2, R2, R3, c[0x0][0x160] ;
    [B------:R0:W5:-:S01]      LDG.E.SYS R0, [R2] ;
    [B------:R-:W-:Y:S03]      MOV R4, .Lpast19_70 ;
    .debug_anchor 0x60
    [B0----5:R-:W-:-:S05]      CALL.REL.NOINC `($collatz$_Z12collatz_stepi) ; .Lpast19_70:
    [B------:R-:W-:-:S02]      MOV R0, R7 ;
    [B------:R-:W-:Y:S03]      MOV R4, .Lpast19_a0 ;
    [B------:R-:W-:-:S05]      CALL.REL.NOINC `($collatz$_Z12collatz_stepi) ; .Lpast19_a0:
    [B------:R-:W-:-:S01]      STG.E.SYS [R2], R7 ;
    .debug_anchor 0xb0
    [B------:R-:W-:-:S05]      EXIT ;
    .debug_anchor 0xc0
$collatz$_Z12collatz_stepi:
    [B------:R-:W-:Y:S04]      LOP3.LUT R5, R0, 0x1, RZ, 0xc0, !PT ;
    [B------:R-:W-:-:S02]      ISETP.NE.U32.AND P0, PT, R5, 0x1, PT ;
    [B------:R-:W-:Y:S10]      MOV R5, 0x0 ;
    [B------:R-:W-:Y:S04] @!P0 IMAD.MOV.U32 R7, RZ, RZ, 0x3 ;
    [B------:R-:W-:-:S01] @!P0 IMAD R7, R0.reuse, R7, 0x1 ;
    [B------:R-:W-:Y:S04]  @P0 LEA.HI R0, R0, R0, RZ, 0x1 ;
    [B------:R-:W-:-:S01]  @P0 SHF.R.S32.HI R7, RZ, 0x1, R0 ;
    [B------:R-:W-:-:S07]      RET.REL.NODEC R4 `(collatz) ;
.L19_140:
    [B------:R-:W-:Y:S00]      BRA `(.L19_140) ;
    .balign 128
.Lend19_180:
    .debug_anchor 0x180

.section .nv.info.collatz, type=cuda_info, flags=info_link, align=4, link=.symtab, info=.text.collatz, index=9
    .attribute EIATTR_SW_WAR, 1
    .attribute EIATTR_CUDA_API_VERSION, 130
    .attribute EIATTR_PARAM_CBANK, symbol=.nv.constant0.collatz, offset=0x160, size=8
    .attribute EIATTR_CBANK_PARAM_SIZE, half=8
    .attribute EIATTR_KPARAM_INFO, ordinal=0, offset=0x0, size=8
    .attribute EIATTR_MAXREG_COUNT, half=255
    .attribute EIATTR_MERCURY_ISA_VERSION, half=0
    .attribute EIATTR_EXIT_INSTR_OFFSETS, every=EXIT
    .attribute EIATTR_CRS_STACK_SIZE, 0

.section .nv.constant0.collatz, flags=alloc|info_link, align=4, info=.text.collatz, index=16
    .zero 360

// ======== Kernel saxpy
// As compiled: 10 registers, 0 bytes of shared memory

.section .text.saxpy, flags=alloc|exec, align=128, link=.symtab, symbol=saxpy, registers=10, original=0xa2f0f4b0, index=20
saxpy:
    [B------:R-:W-:-:S02]      MOV R1, c[0x0][0x28] ;
    .debug_anchor 0x10
    [B------:R-:W0:-:S04]      S2R R4, SR_CTAID.X ;
    [B------:R-:W0:-:S02]      S2R R3, SR_TID.X ;
    [B0-----:R-:W-:Y:S05]      IMAD R4, R4, c[0x0][0x0], R3 ;
    [B------:R-:W-:Y:S12]      ISETP.GE.AND P0, PT, R4, c[0x0][0x160], PT ;
    [B------:R-:W-:-:S05]  @P0 EXIT ;
    .debug_anchor 0x60
    [B------:R-:W-:Y:S05]      MOV R5, 0x4 ;
    [B------:R-:W-:Y:S04]      IMAD.WIDE R2, R4, R5, c[0x0][0x168] ;
    [B------:R-:W-:Y:S04]      IMAD.WIDE R4, R4, R5, c[0x0][0x170] ;
    [B------:R-:W2:-:S04]      LDG.E.SYS R2, [R2] ;
    [B------:R-:W2:-:S02]      LDG.E.SYS R7, [R4] ;
    [B--2---:R-:W-:Y:S08]      FFMA R7, R2, c[0x0][0x164], R7 ;
    [B------:R-:W-:-:S01]      STG.E.SYS [R4], R7 ;
    .debug_anchor 0xd0
    [B------:R-:W-:-:S05]      EXIT ;
.L20_e0:
    [B------:R-:W-:Y:S00]      BRA `(.L20_e0) ;
    .balign 128
.Lend20_100:
    .debug_anchor 0x100

.section .nv.info.saxpy, type=cuda_info, flags=info_link, align=4, link=.symtab, info=.text.saxpy, index=10
    .attribute EIATTR_SW_WAR, 1
    .attribute EIATTR_CUDA_API_VERSION, 130
    .attribute EIATTR_PARAM_CBANK, symbol=.nv.constant0.saxpy, offset=0x160, size=24
    .attribute EIATTR_CBANK_PARAM_SIZE, half=24
    .attribute EIATTR_KPARAM_INFO, ordinal=3, offset=0x10, size=8
    .attribute EIATTR_KPARAM_INFO, ordinal=2, offset=0x8, size=8
    .attribute EIATTR_KPARAM_INFO, ordinal=1, offset=0x4, size=4
    .attribute EIATTR_KPARAM_INFO, ordinal=0, offset=0x0, size=4
    .attribute EIATTR_MAXREG_COUNT, half=255
    .attribute EIATTR_MERCURY_ISA_VERSION, half=0
    .attribute EIATTR_EXIT_INSTR_OFFSETS, every=EXIT

.section .nv.constant0.saxpy, flags=alloc|info_link, align=4, info=.text.saxpy, index=17
    .zero 376

.section .nv.info, type=cuda_info, align=4, link=.symtab, index=7
    .attribute EIATTR_REGCOUNT, symbol=saxpy, 10
    .attribute EIATTR_FRAME_SIZE, symbol=saxpy, 0
    .attribute EIATTR_REGCOUNT, symbol=collatz, 10
    .attribute EIATTR_FRAME_SIZE, symbol=$collatz$_Z12collatz_stepi, 0
    .attribute EIATTR_FRAME_SIZE, symbol=collatz, 0
    .attribute EIATTR_REGCOUNT, symbol=dispatch, 11
    .attribute EIATTR_FRAME_SIZE, symbol=dispatch, 0
    .attribute EIATTR_MIN_STACK_SIZE, symbol=dispatch, 0
    .attribute EIATTR_MIN_STACK_SIZE, symbol=collatz, 0
    .attribute EIATTR_MIN_STACK_SIZE, symbol=saxpy, 0

.section .note.nv.tkinfo, type=note, flags=0x2000000, align=4, index=5
    .long 0x0000000c, 0x0000008c, 0x000007d0
    .asciz "NVIDIA Corp"
    .long 0x00000002, 0x00000000, 0x00000001, 0x00000007, 0x00000036, 0x00000060, 0x78747000
    .byte 0x61, 0x73, 0x00
    .asciz "Cuda compilation tools, release 13.0, V13.0.88"
    .asciz "Build cuda_13.0.r13.0/compiler.36424714_0"
    .asciz "-arch sm_75 -m 64 "
    .byte 0x00

.section .note.nv.cuinfo, type=note, flags=0x1000000, align=4, link=.note.nv.tkinfo, index=6
    .long 0x0000000c, 0x00000008, 0x000003e8
    .asciz "NVIDIA Corp"
    .long 0x004b0002, 0x00000082

.section .nv.callgraph, type=cuda_callgraph, align=4, entry_size=8, link=.symtab, index=11
    .pair 0, -1
    .pair 0, -2
    .pair 0, -3
    .pair 0, -4

.section .nv.rel.action, type=cuda_relocation_info, align=8, entry_size=8, index=12
    .long 0x00000073, 0x00000000, 0x11000000, 0x36050025

.section .debug_frame, index=4
    .long 0xffffffff, 0x00000024, 0x00000000, 0xffffffff, 0xffffffff, 0x7c040003, 0xffffffff, 0x80810c0f
    .long 0x08002880, 0x288081ff, 0x80808108, 0x00000028, 0xffffffff, 0x00000034, 0x00000000, 0x00000000
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000180, 0x00000000, 0x00000404, 0x00300400, 0x810c0000
    .long 0x00288080, 0x00001c04, 0x00000000, 0x00000000, 0xffffffff, 0x00000024, 0x00000000, 0xffffffff
    .long 0xffffffff, 0x7c040003, 0xffffffff, 0x80810c0f, 0x08002880, 0x288081ff, 0x80808108, 0x00000028
    .long 0xffffffff, 0x00000034, 0x00000000, 0x00000070, 0x00000000, 0x00000000, 0x00000000, 0x000000c0
    .long 0x00000000, 0x00000404, 0x00140400, 0x810c0000, 0x00288080, 0x00001404, 0x00000000, 0x00000000
    .long 0xffffffff, 0x0000003c, 0x00000000, 0xffffffff, 0xffffffff, 0x7c040003, 0x28808280, 0x8080810c
    .long 0xff080028, 0x08288081, 0x28808081, 0x80808408, 0x82801628, 0x03102880, 0x00000000, 0x00000000
    .long 0x80808492, 0x00220028, 0xffffffff, 0x0000001c, 0x00000000, 0x000000e0, 0x00000000, 0x000000c0
    .long 0x00000000, 0x000000c0, 0x00000000, 0x00000000, 0xffffffff, 0x00000024, 0x00000000, 0xffffffff
    .long 0xffffffff, 0x7c040003, 0xffffffff, 0x80810c0f, 0x08002880, 0x288081ff, 0x80808108, 0x00000028
    .long 0xffffffff, 0x00000034, 0x00000000, 0x00000150, 0x00000000, 0x00000000, 0x00000000, 0x00000100
    .long 0x00000000, 0x00000404, 0x00140400, 0x810c0000, 0x00288080, 0x00001c04, 0x00000000, 0x00000000

.section .rel.debug_frame, type=rel, flags=info_link, align=8, link=.symtab, info=.debug_frame, index=13
    .reloc 0x194, R_CUDA_64, saxpy
    .reloc 0x13c, R_CUDA_64, collatz
    .reloc 0xb4, R_CUDA_64, collatz
    .reloc 0x118, R_CUDA_64, collatz
    .reloc 0x44, R_CUDA_64, dispatch

.section .symtab, type=symtab, align=8, link=.strtab, index=3
    .symbol .note.nv.tkinfo, type=section
    .symbol .note.nv.cuinfo, type=section
    .symbol .text.dispatch, type=section
    .symbol .nv.constant2.dispatch, type=section
    .symbol .nv.constant0.dispatch, type=section
    .symbol .text.collatz, type=section
    .symbol $collatz$_Z12collatz_stepi, type=function, end=.Lend19_180
    .symbol .nv.constant0.collatz, type=section
    .symbol .text.saxpy, type=section
    .symbol .nv.constant0.saxpy, type=section
    .symbol .debug_frame, type=section
    .symbol .nv.callgraph, type=section
    .symbol .nv.rel.action, type=section
    .symbol dispatch, type=function, bind=global, other=entry, end=.Lend18_180
    .symbol collatz, type=function, bind=global, other=entry, end=.Lend19_180
    .symbol saxpy, type=function, bind=global, other=entry, end=.Lend20_100

.section .shstrtab, type=strtab, index=1
    .strings "", ".shstrtab", ".strtab", ".symtab", ".symtab_shndx", ".note.nv.tkinfo", ".note.nv.cuinfo"
    .strings ".nv.info"
    .strings ".text.", ".nv.info.", ".nv.shared.", ".nv.constant2.", ".nv.constant0.", ".rel.nv.constant0.", suffix="dispatch"
    .strings ".text.", ".nv.info.", ".nv.shared.", ".nv.constant0.", ".rel.nv.constant0.", suffix="collatz"
    .strings ".text.", ".nv.info.", ".nv.shared.", ".nv.constant0.", ".rel.nv.constant0.", suffix="saxpy"
    .strings ".", ".rel.", ".rela.", suffix="debug_frame"
    .strings ".nv.callgraph", ".nv.prototype", ".nv.rel.action"

.section .strtab, type=strtab, index=2
    .strings "", ".shstrtab", ".strtab", ".symtab", ".symtab_shndx", ".note.nv.tkinfo", ".note.nv.cuinfo"
    .strings ".nv.info"
    .strings ".text.", ".nv.info.", ".nv.shared.", ".nv.constant2.", ".rel.nv.constant0.", ".nv.constant0.", suffix="dispatch"
    .strings ".text.", ".nv.info.", ".nv.shared.", suffix="collatz"
    .strings "$collatz$_Z12collatz_stepi"
    .strings ".rel.nv.constant0.", ".nv.constant0.", suffix="collatz"
    .strings ".text.", ".nv.info.", ".nv.shared.", ".rel.nv.constant0.", ".nv.constant0.", suffix="saxpy"
    .strings ".", ".rel.", ".rela.", suffix="debug_frame"
    .strings ".nv.callgraph", ".nv.prototype", ".nv.rel.action", "dispatch", "collatz", "saxpy"

.segment phdr, flags=read|exec, align=8, from=@segment_headers
.segment load, flags=read|exec, align=8, from=.nv.constant2.dispatch, to=.text.saxpy
.segment load, flags=read|exec, align=8, from=@segment_headers

// The code as it was, compressed. `asm` reports only the findings that an edit adds to it.
.original
kHQxkZZXywYHjzXXqjhhXKwzzHhYwHWhxHxjyQzhJQwkQqzhxXHykHzWjJHywXkzWQHqyjhKWwHxkWqhwyzWHqhkXjkqZWKYjZYXWwxQXywhqzXJyWxHqHHWhqJZKhWwZYJhXZZqYkWjqjxxZxhykZZxhJywzzHyYqkZhJJkxQWKjwYjhhXzhhWqhhKHjkZHwkJqXhhzKQXxqWXkWhZXyqZzQZzzhzzWKjwHkJZHhQwxJjyhWkqwwXXqjxZzkZXXJxKyyJZKwKkxYqxkXjjHqjYyYXqhxyhhkHQJqYxwqxxyjQWwQZKZqXqWXYqkXQKZxyKykJhWJkzKjjYqYjYwKhYxYZxzqhwwXKWWzkJyHqqqykYyzkYjzkwqkyyXHwXXyWqKjQQJqqzqyywYwzJkKqhYWxYXqyXkyhwyQHXjwyqwYKwYWWxhjwhxXJyKqQZkjWWQkqzqQWXXzkQwXHWXKyHQYxJHQHXjkWzjqJxKWXKyjQHxwKkjJKqJJkYxxhhXyyJYqyjqyyxwwwWQJXWhhXKxqhyjwyqHJHWXWWYjyhJZqxJWxhqJkqXKWjhYjKwXJXxJhKJxQhKZhQxHZyQzWZQkXqjJYYqkWZWHKYhZXJhYwyKHXxxKXhxhHjwxwhHqKKJYKKZzZzyKyzxHXZqqkZZZhhxJXZkhzHhZXWKZYkXZZQyyzyYYxzXJXzWhZXXJzzxKYhQQKyxzXqzQZhwKYhkYQkQYWxyKhkzWQJqXZzZkHHyjHWhKWhJZjKQWxjKjWkxxZzzZhjyZYYJZzwHywZWKhZQyzyzHxKwwhWxKhXzKyywwyxwQHHKyjQjJjWJQYXYhZwYWYwYWZhYHWhzwQyJQjHwWhzwzqzjQyQwxQwxyYXqyxwkwyjjZjZxHhWKyHqhqKkQxkhhyXqWjyJXJWKXjzyQqYJxKhQWKxQkYyzQyzhQJkjzqQWhXJjwwqJxKyQKWjxwXQHjWwZJqZWqzZjZqZWkHqQKJWQwXyHwxZHKjZhhqHkWqKqJKzYjJqZWW
YKhKWwJQQzjqhqhHzYKjKHJkHXwZzWKjwJYHHhjzjKQxYxjqHyjzjqQyzyzWwZzQhHwxyzkXhXJxqZXYQZKqzhxHHwZWJYJykywwyHkwZXwWjzyKYJZwxZwYKQJjYQyzhYzJQXXZxXXHZhWXJqjzKzXHwQjzjjKWxHQQzwjjJzyWKKzqjXxkHJZXYYHkKxzJqkkKzxJkQyJWYkkjJxQZjyQjXqQQJZyZJhzWxXJXzYJKjwzxQkwYXxXhhzwZkKJkYYHhYwqZKxQZQXYhWJZKXhjXQZKQzhZHKwZWzhhXQkJzwHHzkqQyXyWHYyjwHZqZqhYxwQKwyJJKwykXZXzXHHYXqxQkqJqWZkHzKzqXHxYhKZXJQjhYKjZWyjqXQkKJkJXwJJHjZWYjHqxZQWXYYhyJXJwyZxxZxYWjJkYxqZwXXqqwqqWXqwkqhqwZZhzWHjxjwjkyKyZZJqzHWWqxYzYxwqjjyXwkhjzWyHZHyJhZKQqqWhKXHwHWjhWWKXQyJkqzzwWhWhJhZhwkZWHhzWywQZWQxzjWKhZHKKwQWhxQkZJzjwQkqkyJxwhHqkjHxWqhqwHJqjJqWHWyYZkwqjZJXqXkhkjZxwhzZzYZJjyqhxZqJHxWyqXwjWxzZyqkJyHhQxKJxjywZxYZKxHQqQqwHJXHKkHYjkJWYKHjkKJjwYqjZXHjkJQywwkkZjQXwyqyQyYxwzzWyXWQyJXZyxWqkjJqQZxYjhZJkjQYjZWjwWzqywXwJkZXHYxWKzxWzZWXHYzxYKZxXQXWkKzZwwXkqwwXQqZhYYqQKhQKqKwxHjKWjJyhQKYKHykHJwJkYQwQxjwKKYWqkwxZhZHHZWhqHjzHKHqjwjyJywwyywwwJkJwkwyJhXYjhxWyqHywyxXWhyjkYhwhJjkKhwqjyHhHykWyjjjKjJWKkKkHkQwJJyqxxKJWyWqyJZkWQqxqjywQYqwYWwjxKWZKyWqxHkQQZJYwWYWYHHwZxhzQQHZwxxhyQxKZyjWZQZKxQKJQ
wZzYqzyYwHKYWjzhkhyykhxjhZzkZzQqhZkwJKjZQXQHwwQzjjZyQXKqQZQqxKJKwhkhZQHWQKyJjHjKhXzQzxzkKKQQxXkHXxWyQyKjKZYXXhjXKxXXJkQxqQYXhyxwXYYyJJHJYWwJyjYKXKYqHxyxHjyhkhxXyxXWHZYxwJzQkKzyzXYKxWhQjJQXwXQZWJkHZhxkjKhyHkYqZKJQwhYxqXhXxQzjKjwZHZhyZHYqJjwhjZHXkwhYWqyqzjyqjXHkwhYhhxKkqjzyzXYyJWqXzwZKhWyqkjZKZqJhWyyyxzxJqyjhyqkzkxwqqWjzKkjJWKxjWZKzzWHYqjzHqkhWhyQZzjyKJZHYhJyjKqWZjjjhzqZxJZQkJYQzXKqKzqJjzJhWKZqQZJYqYQkyYHxJhhXQHYyqXjhqQJYxWQhzjJXkzhyZWyxwJYJHkjwzyQkZYqHyQzwQzXqYzHjWzXqxXKXWYxQwJYZjKxkZwKyxjkjYkxkKXQkXyZzQJyWYHJQKWwwkwHJyqYZhxqjJZJKxXJZJHWyxkzwzwyjqWxkYXYWXwhyYKYkkkZXYXYjZYYJWjYkyJqWHZxKyqKYyYqjZXzkkJYYyXYJZwHkQjHZqzJJKZjqqzKWQzKHZZHQkxhzXXyHWZhyWzJkQyhZXjJHwQjhzqYZxWqYyhkXKqQWxwyYHzHxjXWHHJhQkhhKQYKkkzJJWJXzwYXzxzXwxzzWXjQKwHYxqwjhXHZXYJHqHYqqxYwyZqhKKZQxhWQXwKjWxzhQYHHyYJqJXHqjWkHqyhKkjqQJwkHJhHjyWyYYzhWwYykzzXKHwzYhYJQKjYxzwYkjzxXyQQYQjWjJHwHWkQwWZKXhHWKzXzZxZZYXzZxhXZxZYhkjyYxqjKyQZkZZZYQQYxYXZKHXZkZwJwKkHKhxHzQzxHwqwjxXHzxHhjZhkqZQQkxYYXwQXxZZKjYzzhqzhWQWxhkYhhzZKkWXHkKKZhHqYyYHxkYyzzwwhjwkjzJqQYHjjhZQqKJzy
ZqjKjxhJyKKHzHWxYYXYkzXyYZjXWJHxkzHQJhqWQYJzqKJQJQKJxYXkyqxwXJQHzYzXjjYqhQhhjhZHqyZjXwyQxkKxykWzxQKHYwKYxXkJhXjQzhQqHqWKyyZhWyYyxHJXwkZqhjqhxzHywK
.end_original
// Checksum 9d251882: `dis -o` overwrites this file only while it is unedited.
