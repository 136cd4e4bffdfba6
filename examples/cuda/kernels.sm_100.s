.gpuasm 2
.target sm_100
.elf type=executable, os_abi=0x41, abi_version=8, flags=0x6402, names=.shstrtab, note=.note.nv.cuinfo

// ======== Kernel dispatch
// As compiled: 11 registers, 0 bytes of shared memory

.section .text.dispatch, flags=alloc|exec, align=128, link=.symtab, symbol=dispatch, original=0xb88d551f, index=17
dispatch:
    [B------:R-:W-:-:S01]      LDC R1, c[0x0][0x37c] ;
    [B------:R-:W0:-:S07]      S2R R7, SR_TID.X ;
    [B------:R-:W0:-:S01]      LDC.64 R4, c[0x0][0x380] ;
    [B------:R-:W1:-:S07]      LDCU.64 UR4, c[0x0][0x358] ;
    [B------:R-:W2:-:S01]      LDC.64 R2, c[0x0][0x388] ;
    [B0-----:R-:W-:Y:S06]      IMAD.WIDE.U32 R4, R7, 0x4, R4 ;
    [B-1----:R-:W3:-:S01]      LDG.E R4, desc[UR4][R4.64] ;
    [B--2---:R-:W-:Y:S05]      IMAD.WIDE.U32 R2, R7, 0x4, R2 ;
    [B------:R0:W5:-:S01]      LDG.E R0, desc[UR4][R2.64] ;
    [B------:R-:W-:-:S01]      BSSY.RECONVERGENT B0, `(.L17_140) ;
    [B---3--:R-:W-:Y:S04]      SHF.L.U32 R8, R4, 0x2, RZ ;
    [B------:R-:W1:-:S02]      LDC R6, c[0x2][R8] ;
    [B-1----:R-:W-:Y:S04]      SHF.R.S32.HI R7, RZ, 0x1f, R6 ;
    [B0-----:R-:W-:-:S05]      BRX R6 -.Lpast17_e0 ; .Lpast17_e0:
    .debug_anchor 0xe0
.L17_e0:
    [B-----5:R-:W-:-:S01]      IADD3 R5, PT, PT, R0, 0x1, RZ ;
    [B------:R-:W-:-:S06]      BRA `(.L17_130) ;
.L17_100:
    [B-----5:R-:W-:-:S01]      IMAD R5, R0, R0, RZ ;
    [B------:R-:W-:-:S06]      BRA `(.L17_130) ;
.L17_120:
    [B-----5:R0:W1:-:S02]      POPC R5, R0 ;
.L17_130:
    [B------:R-:W-:-:S05]      BSYNC.RECONVERGENT B0 ;
.L17_140:
    [B-1----:R-:W-:-:S01]      STG.E desc[UR4][R2.64], R5 ;
    .debug_anchor 0x150
    [B------:R-:W-:-:S05]      EXIT ;
.L17_160:
    [B------:R-:W-:Y:S00]      BRA `(.L17_160) ;
    .nops 8
    .balign 128
.Lend17_200:
    .debug_anchor 0x200

.section .nv.info.dispatch, type=cuda_info, flags=info_link, align=4, link=.symtab, info=.text.dispatch, index=9
    .attribute EIATTR_CUDA_API_VERSION, 130
    .attribute EIATTR_KPARAM_INFO, ordinal=1, offset=0x8, size=8, space=5
    .attribute EIATTR_KPARAM_INFO, ordinal=0, offset=0x0, size=8, space=5
    .attribute EIATTR_SPARSE_MMA_MASK, half=0
    .attribute EIATTR_MAXREG_COUNT, half=255
    .attribute EIATTR_MERCURY_ISA_VERSION, half=257
    .attribute EIATTR_VRC_CTA_INIT_COUNT, byte=0
    .attribute EIATTR_EXIT_INSTR_OFFSETS, every=EXIT
    .attribute EIATTR_INDIRECT_BRANCH_TARGETS, .Lpast17_e0 - 16, 0, 3, .L17_e0, .L17_100, .L17_120
    .attribute EIATTR_CRS_STACK_SIZE, 0
    .attribute EIATTR_CBANK_PARAM_SIZE, half=16
    .attribute EIATTR_PARAM_CBANK, symbol=.nv.constant0.dispatch, offset=0x380, size=16
    .attribute EIATTR_SW_WAR, 8

.section .nv.constant2.dispatch, flags=alloc|info_link, align=4, info=.text.dispatch, index=16
    .long .L17_e0
    .long .L17_100
    .long .L17_120

.section .nv.constant0.dispatch, flags=alloc|info_link, align=4, info=.text.dispatch, index=21
    .zero 912

// ======== Kernel collatz
// As compiled: 10 registers, 0 bytes of shared memory

.section .text.collatz, flags=alloc|exec, align=128, link=.symtab, symbol=collatz, original=0x687f0e08, index=18
collatz:
    [B------:R-:W-:-:S01]      LDC R1, c[0x0][0x37c] ;
    [B------:R-:W0:-:S07]      S2R R5, SR_TID.X ;
    [B------:R-:W0:-:S01]      LDC.64 R2, c[0x0][0x380] ;
    [B------:R-:W1:-:S01]      LDCU.64 UR4, c[0x0][0x358] ;
    [B0-----:R-:W-:Y:S05]      IMAD.WIDE.U32 R2, R5, 0x4, R2 ;
    [B-1----:R0:W5:-:S01]      LDG.E R0, desc[UR4][R2.64] ;
    [B------:R-:W-:Y:S07]      MOV R4, .Lpast18_80 ;
    .debug_anchor 0x70
    [B0----5:R-:W-:-:S05]      CALL.REL.NOINC `($collatz$_Z12collatz_stepi) ; .Lpast18_80:
    [B------:R-:W-:-:S01]      IMAD.MOV.U32 R0, RZ, RZ, R7 ;
    [B------:R-:W-:Y:S07]      MOV R4, .Lpast18_b0 ;
    [B------:R-:W-:-:S05]      CALL.REL.NOINC `($collatz$_Z12collatz_stepi) ; .Lpast18_b0:
    [B------:R-:W-:-:S01]      STG.E desc[UR4][R2.64], R7 ;
    .debug_anchor 0xc0
    [B------:R-:W-:-:S05]      EXIT ;
    .debug_anchor 0xd0
$collatz$_Z12collatz_stepi:
    [B------:R-:W-:Y:S04]      LOP3.LUT R5, R0, 0x1, RZ, 0xc0, !PT ;
    [B------:R-:W-:-:S01]      ISETP.NE.U32.AND P0, PT, R5, 0x1, PT ;
    [B------:R-:W-:Y:S04]      IMAD.MOV.U32 R5, RZ, RZ, 0x1 ;
    [B------:R-:W-:-:S02]      IMAD R7, R0, 0x3, R5 ;
    [B------:R-:W-:Y:S06]      IMAD.MOV.U32 R5, RZ, RZ, 0x0 ;
    [B------:R-:W-:-:S01]  @P0 SHF.R.S32.HI R7, RZ, 0x1, R0 ;
    [B------:R-:W-:-:S06]      RET.REL.NODEC R4 `(collatz) ;
.L18_140:
    [B------:R-:W-:Y:S00]      BRA `(.L18_140) ;
    .nops 8
    .balign 128
.Lend18_200:
    .debug_anchor 0x200

.section .nv.info.collatz, type=cuda_info, flags=info_link, align=4, link=.symtab, info=.text.collatz, index=10
    .attribute EIATTR_CUDA_API_VERSION, 130
    .attribute EIATTR_KPARAM_INFO, ordinal=0, offset=0x0, size=8, space=5
    .attribute EIATTR_SPARSE_MMA_MASK, half=0
    .attribute EIATTR_MAXREG_COUNT, half=255
    .attribute EIATTR_MERCURY_ISA_VERSION, half=257
    .attribute EIATTR_VRC_CTA_INIT_COUNT, byte=0
    .attribute EIATTR_EXIT_INSTR_OFFSETS, every=EXIT
    .attribute EIATTR_CRS_STACK_SIZE, 0
    .attribute EIATTR_CBANK_PARAM_SIZE, half=8
    .attribute EIATTR_PARAM_CBANK, symbol=.nv.constant0.collatz, offset=0x380, size=8
    .attribute EIATTR_SW_WAR, 8

.section .rela.text.collatz, type=rela, flags=info_link, align=8, link=.symtab, info=.text.collatz, index=14

.section .nv.constant0.collatz, flags=alloc|info_link, align=4, info=.text.collatz, index=22
    .zero 904

// ======== Kernel saxpy
// As compiled: 10 registers, 0 bytes of shared memory

.section .text.saxpy, flags=alloc|exec, align=128, link=.symtab, symbol=saxpy, original=0x1a097e46, index=19
saxpy:
    [B------:R-:W-:-:S01]      LDC R1, c[0x0][0x37c] ;
    [B------:R-:W0:-:S07]      S2R R0, SR_TID.X ;
    [B------:R-:W0:-:S01]      S2UR UR4, SR_CTAID.X ;
    [B------:R-:W1:-:S07]      LDCU UR5, c[0x0][0x380] ;
    [B------:R-:W0:-:S02]      LDC R7, c[0x0][0x360] ;
    [B0-----:R-:W-:Y:S05]      IMAD R7, R7, UR4, R0 ;
    [B-1----:R-:W-:Y:S13]      ISETP.GE.AND P0, PT, R7, UR5, PT ;
    [B------:R-:W-:-:S05]  @P0 EXIT ;
    .debug_anchor 0x80
    [B------:R-:W0:-:S01]      LDC.64 R2, c[0x0][0x388] ;
    [B------:R-:W1:-:S01]      LDCU.64 UR4, c[0x0][0x358] ;
    [B------:R-:W2:-:S06]      LDCU UR6, c[0x0][0x384] ;
    [B------:R-:W3:-:S01]      LDC.64 R4, c[0x0][0x390] ;
    [B0-----:R-:W-:Y:S06]      IMAD.WIDE R2, R7, 0x4, R2 ;
    [B-1----:R-:W2:-:S01]      LDG.E R2, desc[UR4][R2.64] ;
    [B---3--:R-:W-:Y:S05]      IMAD.WIDE R4, R7, 0x4, R4 ;
    [B------:R-:W2:-:S02]      LDG.E R7, desc[UR4][R4.64] ;
    [B--2---:R-:W-:Y:S05]      FFMA R7, R2, UR6, R7 ;
    [B------:R-:W-:-:S01]      STG.E desc[UR4][R4.64], R7 ;
    .debug_anchor 0x120
    [B------:R-:W-:-:S05]      EXIT ;
.L19_130:
    [B------:R-:W-:Y:S00]      BRA `(.L19_130) ;
    .nops 8
    .balign 128
.Lend19_200:
    .debug_anchor 0x200

.section .nv.info.saxpy, type=cuda_info, flags=info_link, align=4, link=.symtab, info=.text.saxpy, index=11
    .attribute EIATTR_CUDA_API_VERSION, 130
    .attribute EIATTR_KPARAM_INFO, ordinal=3, offset=0x10, size=8, space=5
    .attribute EIATTR_KPARAM_INFO, ordinal=2, offset=0x8, size=8, space=5
    .attribute EIATTR_KPARAM_INFO, ordinal=1, offset=0x4, size=4
    .attribute EIATTR_KPARAM_INFO, ordinal=0, offset=0x0, size=4
    .attribute EIATTR_SPARSE_MMA_MASK, half=0
    .attribute EIATTR_MAXREG_COUNT, half=255
    .attribute EIATTR_MERCURY_ISA_VERSION, half=257
    .attribute EIATTR_VRC_CTA_INIT_COUNT, byte=0
    .attribute EIATTR_EXIT_INSTR_OFFSETS, every=EXIT
    .attribute EIATTR_CBANK_PARAM_SIZE, half=24
    .attribute EIATTR_PARAM_CBANK, symbol=.nv.constant0.saxpy, offset=0x380, size=24
    .attribute EIATTR_SW_WAR, 8

.section .nv.constant0.saxpy, flags=alloc|info_link, align=4, info=.text.saxpy, index=23
    .zero 920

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

.section .nv.compat, type=cuda_compat, align=4, index=8
    .attribute EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET, byte=0
    .attribute EICOMPAT_ATTR_ISA_CLASS, byte=1
    .attribute EICOMPAT_ATTR_INST_TCGEN05_MMA, byte=5
    .attribute EICOMPAT_ATTR_MERCURY_ISA_MAJOR_MINOR_VERSION, half=257
    .attribute EICOMPAT_ATTR_INST_TENSORMAP_V1, byte=0
    .attribute EICOMPAT_ATTR_ENABLE_OPPORTUNISTIC_FINALIZATION, byte=1
    .attribute EICOMPAT_ATTR_CAN_FASTPATH_FINALIZE, 9, 0

.section .note.nv.tkinfo, type=note, flags=0x2000000, align=4, index=5
    .long 0x0000000c, 0x0000008c, 0x000007d0
    .asciz "NVIDIA Corp"
    .long 0x00000002, 0x00000000, 0x00000001, 0x00000007, 0x00000036, 0x00000060, 0x78747000
    .byte 0x61, 0x73, 0x00
    .asciz "Cuda compilation tools, release 13.0, V13.0.88"
    .asciz "Build cuda_13.0.r13.0/compiler.36424714_0"
    .asciz "-arch sm_100 -m 64 "

.section .note.nv.cuinfo, type=note, flags=info_link|0x1000000, align=4, link=.note.nv.tkinfo, info=.nv.compat, index=6
    .long 0x0000000c, 0x00000008, 0x000003e8
    .asciz "NVIDIA Corp"
    .long 0x00640002, 0x00000082

.section .nv.callgraph, type=cuda_callgraph, align=4, entry_size=8, link=.symtab, index=12
    .pair 0, -1
    .pair 0, -2
    .pair 0, -3
    .pair 0, -4

.section .nv.shared.reserved.0, type=nobits, flags=alloc|write, index=20
    .zero 64
__nv_reservedSMEM_offset_0_alias:

.section .debug_frame, index=4
    .long 0xffffffff, 0x00000024, 0x00000000, 0xffffffff, 0xffffffff, 0x7c040003, 0xffffffff, 0x80810c0f
    .long 0x08002880, 0x288081ff, 0x80808108, 0x00000028, 0xffffffff, 0x0000002c, 0x00000000, 0x00000000
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000200, 0x00000000, 0x00003804, 0x80810c00, 0x04002880
    .long 0x0000001c, 0x00000000, 0xffffffff, 0x00000024, 0x00000000, 0xffffffff, 0xffffffff, 0x7c040003
    .long 0xffffffff, 0x80810c0f, 0x08002880, 0x288081ff, 0x80808108, 0x00000028, 0xffffffff, 0x0000002c
    .long 0x00000000, 0x00000068, 0x00000000, 0x00000000, 0x00000000, 0x000000d0, 0x00000000, 0x00001c04
    .long 0x80810c00, 0x04002880, 0x00000014, 0x00000000, 0xffffffff, 0x0000003c, 0x00000000, 0xffffffff
    .long 0xffffffff, 0x7c040003, 0x28808280, 0x8080810c, 0xff080028, 0x08288081, 0x28808081, 0x80808408
    .long 0x82801628, 0x03102880, 0x00000000, 0x00000000, 0x80808492, 0x00220028, 0xffffffff, 0x0000001c
    .long 0x00000000, 0x000000d0, 0x00000000, 0x000000d0, 0x00000000, 0x00000130, 0x00000000, 0x00000000
    .long 0xffffffff, 0x00000024, 0x00000000, 0xffffffff, 0xffffffff, 0x7c040003, 0xffffffff, 0x80810c0f
    .long 0x08002880, 0x288081ff, 0x80808108, 0x00000028, 0xffffffff, 0x0000002c, 0x00000000, 0x00000140
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000200, 0x00000000, 0x00002004, 0x80810c00, 0x04002880
    .long 0x00000028, 0x00000000

.section .nv.capmerc.text.dispatch, type=0x70000016, flags=0x10000000, align=16, link=.nv.merc.symtab, info=0xc, index=24
    .long 0x00000011, 0xc0000001, 0x00000017, 0x002ff7e0, 0x0a040b01, 0x000400f8, 0x00410000, 0x00000400
    .long 0x0a040b01, 0x000400f8, 0x01c10000, 0x00000201, 0x060e2202, 0x005200f8, 0x01030000, 0x00020040
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x0a0e0b01, 0x000500fa, 0x01030000, 0x00000439
    .long 0x060e2202, 0x005200f8, 0x00830000, 0x00020040, 0x00000000, 0x00000000, 0x00000000, 0x00000008
    .long 0x060c2202, 0x004200f8, 0x01810000, 0x02000041, 0x00000a00, 0x00000000, 0x00000000, 0x00000000
    .long 0x320e3802, 0x114000f8, 0x00000000, 0x000a0082, 0x40010200, 0x00000001, 0x00000000, 0x00000000
    .byte 0x50, 0x05

.section .nv.capmerc.text.collatz, type=0x70000016, flags=0x10000000, align=16, link=.nv.merc.symtab, info=0xd, index=25
    .long 0x00000012, 0xc0000001, 0x00000015, 0x000ff7f0, 0x0a040b01, 0x000400f8, 0x00410000, 0x00000400
    .long 0x0a040b01, 0x000400f8, 0x01410000, 0x00000201, 0x060e2202, 0x005200f8, 0x00830000, 0x00020040
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x0a0e0b01, 0x000500fa, 0x01030000, 0x00000439
    .long 0x320e3802, 0x114000f8, 0x00000000, 0x000a0082, 0xc0010200, 0x00000001, 0x00000000, 0x00000000
    .byte 0x50, 0x06

.section .nv.capmerc.text.saxpy, type=0x70000016, flags=0x10000000, align=16, link=.nv.merc.symtab, info=0xe, index=26
    .long 0x00000013, 0xc0000001, 0x00000014, 0x0005f0e0, 0x0a040b01, 0x000400f8, 0x00410000, 0x00000400
    .long 0x0a040b01, 0x000400f8, 0x00010000, 0x00000201, 0x0a060b01, 0x000400fa, 0x01010000, 0x00000204
    .long 0x06082202, 0x004200fa, 0x01410000, 0x00020040, 0x00000000, 0x00000000, 0x00000000, 0x00000000
    .long 0x0a040b01, 0x000400f8, 0x01c10000, 0x00000401, 0x060e2202, 0x005200f8, 0x00830000, 0x00020040
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000008, 0x0a0e0b01, 0x000500fa, 0x01030000, 0x00000439
    .long 0x06082202, 0x004200fa, 0x01810000, 0x00020040, 0x00000000, 0x00000000, 0x00000000, 0x00000004
    .long 0x060e2202, 0x005200f8, 0x01030000, 0x00020040, 0x00000000, 0x00000000, 0x00000000, 0x00000010
    .long 0x320e3802, 0x114000f8, 0x00000000, 0x000a0102, 0xc0010200, 0x00000001, 0x00000000, 0x00000000
    .byte 0xd0, 0x06

.section .nv.merc.debug_frame, flags=0x10000000, index=27
    .long 0xffffffff, 0x00000024, 0x00000000, 0xffffffff, 0xffffffff, 0x7c010003, 0xffffffff, 0x80810c0f
    .long 0x08002880, 0x288081ff, 0x80808108, 0x00000028, 0xffffffff, 0x00000034, 0x00000000, 0x00000000
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000240, 0x00000000, 0x00001004, 0x01700400, 0x810c0000
    .long 0x00288080, 0x0000b004, 0x00000000, 0x00000000, 0xffffffff, 0x00000024, 0x00000000, 0xffffffff
    .long 0xffffffff, 0x7c010003, 0xffffffff, 0x80810c0f, 0x08002880, 0x288081ff, 0x80808108, 0x00000028
    .long 0xffffffff, 0x00000034, 0x00000000, 0x00000070, 0x00000000, 0x00000000, 0x00000000, 0x00000130
    .long 0x00000000, 0x00001004, 0x00900400, 0x810c0000, 0x00288080, 0x00008004, 0x00000000, 0x00000000
    .long 0xffffffff, 0x0000003c, 0x00000000, 0xffffffff, 0xffffffff, 0x7c010003, 0x28808280, 0x8080810c
    .long 0xff080028, 0x08288081, 0x28808081, 0x80808408, 0x82801628, 0x03102880, 0x00000000, 0x00000000
    .long 0x80808492, 0x00220028, 0xffffffff, 0x0000001c, 0x00000000, 0x000000e0, 0x00000000, 0x00000130
    .long 0x00000000, 0x000000e0, 0x00000000, 0x00000000, 0xffffffff, 0x00000024, 0x00000000, 0xffffffff
    .long 0xffffffff, 0x7c010003, 0xffffffff, 0x80810c0f, 0x08002880, 0x288081ff, 0x80808108, 0x00000028
    .long 0xffffffff, 0x00000034, 0x00000000, 0x00000150, 0x00000000, 0x00000000, 0x00000000, 0x000001d0
    .long 0x00000000, 0x00001004, 0x00800400, 0x810c0000, 0x00288080, 0x00013004, 0x00000000, 0x00000000

.section .nv.merc.nv.info, type=0x70000083, flags=0x10000000, align=4, link=.nv.merc.symtab, index=28
    .long 0x00082f04, 0x0000000e, 0x0000000a, 0x00081104, 0x0000000e, 0x00000000, 0x00082f04, 0x0000000d
    .long 0x0000000a, 0x00081104, 0x00000008, 0x00000000, 0x00081104, 0x0000000d, 0x00000000, 0x00082f04
    .long 0x0000000c, 0x0000000b, 0x00081104, 0x0000000c, 0x00000000, 0x00081204, 0x0000000c, 0x00000000
    .long 0x00081204, 0x0000000d, 0x00000000, 0x00081204, 0x0000000e, 0x00000000

.section .nv.merc.nv.info.dispatch, type=0x70000083, flags=info_link|0x10000000, align=4, link=.nv.merc.symtab, info=.nv.capmerc.text.dispatch, index=29
    .long 0x00043704, 0x00000082, 0x00345a04, 0xa4229d8a, 0x6d149db1, 0xf32ab400, 0x8e0358f7, 0x1b0a070c
    .long 0xd78adee2, 0x0c876352, 0x00072bd7, 0x128a2bcd, 0x24164c4e, 0xf0f519ba, 0x026a9427, 0x0000001a
    .long 0x000c1704, 0x00000000, 0x00080001, 0x0021f500, 0x000c1704, 0x00000000, 0x00000000, 0x0021f500
    .long 0x00005003, 0x00ff1b03, 0x01015f03, 0x00004a02, 0x00041c04, 0x00000230, 0x00183404, 0x00000160
    .long 0x00000000, 0x00000003, 0x00000180, 0x000001c0, 0x000001f0, 0x00041e04, 0x00000000

.section .nv.merc.nv.info.collatz, type=0x70000083, flags=info_link|0x10000000, align=4, link=.nv.merc.symtab, info=.nv.capmerc.text.collatz, index=30
    .long 0x00043704, 0x00000082, 0x00345a04, 0xa4229d8a, 0x6d149db1, 0xf32ab400, 0x8e0358f7, 0x1b0a070c
    .long 0xd78adee2, 0x0c876352, 0x00072bd7, 0x128a2bcd, 0x24164c4e, 0xf0f519ba, 0x026a9427, 0x0000001a
    .long 0x000c1704, 0x00000000, 0x00000000, 0x0021f500, 0x00005003, 0x00ff1b03, 0x01015f03, 0x00004a02
    .long 0x00041c04, 0x00000120, 0x00041e04, 0x00000000

.section .nv.merc.nv.info.saxpy, type=0x70000083, flags=info_link|0x10000000, align=4, link=.nv.merc.symtab, info=.nv.capmerc.text.saxpy, index=31
    .long 0x00043704, 0x00000082, 0x00345a04, 0xa4229d8a, 0x6d149db1, 0xf32ab400, 0x8e0358f7, 0x1b0a070c
    .long 0xd78adee2, 0x0c876352, 0x00072bd7, 0x128a2bcd, 0x24164c4e, 0xf0f519ba, 0x026a9427, 0x0000001a
    .long 0x000c1704, 0x00000000, 0x00100003, 0x0021f500, 0x000c1704, 0x00000000, 0x00080002, 0x0021f500
    .long 0x000c1704, 0x00000000, 0x00040001, 0x0011f000, 0x000c1704, 0x00000000, 0x00000000, 0x0011f000
    .long 0x00005003, 0x00ff1b03, 0x01015f03, 0x00004a02, 0x00081c04, 0x00000080, 0x000001c0

.section .nv.merc.rela.nv.constant.optimizer.dispatch, type=0x70000082, flags=info_link|0x10000000, align=8, entry_size=24, link=.nv.merc.symtab, info=.nv.merc.nv.constant.optimizer.dispatch, index=32
    .long 0x00000008, 0x00000000, 0x00010008, 0x0000000c, 0x000001f0, 0x00000000, 0x00000004, 0x00000000
    .long 0x00010008, 0x0000000c, 0x000001c0, 0x00000000, 0x00000000, 0x00000000, 0x00010008, 0x0000000c
    .long 0x00000180, 0x00000000

.section .nv.merc.rela.text.collatz, type=0x70000082, flags=info_link|0x10000000, align=8, entry_size=24, link=.nv.merc.symtab, info=.nv.capmerc.text.collatz, index=33
    .long 0x000000dc, 0x00000000, 0x00010008, 0x0000000d, 0x00000100, 0x00000000, 0x0000009c, 0x00000000
    .long 0x00010008, 0x0000000d, 0x000000c0, 0x00000000

.section .nv.merc.rela.debug_frame, type=0x70000082, flags=info_link|0x10000000, align=8, entry_size=24, link=.nv.merc.symtab, info=.nv.merc.debug_frame, index=34
    .long 0x00000194, 0x00000000, 0x0001003d, 0x0000000e, 0x00000000, 0x00000000, 0x0000013c, 0x00000000
    .long 0x0001003d, 0x0000000d, 0x00000130, 0x00000000, 0x000000b4, 0x00000000, 0x0001003d, 0x0000000d
    .long 0x00000000, 0x00000000, 0x00000118, 0x00000000, 0x0001003d, 0x0000000d, 0x00000000, 0x00000000
    .long 0x00000044, 0x00000000, 0x0001003d, 0x0000000c, 0x00000000, 0x00000000

.section .nv.merc.nv.constant.optimizer.dispatch, type=0x70000084, flags=alloc|info_link|0x10000000, align=4, info=.nv.capmerc.text.dispatch, index=35
    .zero 12

.section .nv.merc.nv.shared.reserved.0, type=cuda_reserved_shared, flags=alloc|write|0x10000000, index=36

.section .nv.merc.symtab, type=0x70000085, flags=0x10000000, align=8, entry_size=24, link=.strtab, info=0xc, original=0xfb646f44, index=37
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000029, 0x00050003
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000039, 0x00060003, 0x00000000, 0x00000000
    .long 0x00000000, 0x00000000, 0x0000005d, 0x00180003, 0x00000000, 0x00000000, 0x00000000, 0x00000000
    .long 0x00000092, 0x00000021, 0x00000000, 0x00000000, 0x00000004, 0x00000000, 0x000000c1, 0x0024a020
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x000000e2, 0x00230003, 0x00000000, 0x00000000
    .long 0x00000000, 0x00000000, 0x00000127, 0x00190003, 0x00000000, 0x00000000, 0x00000000, 0x00000000
    .long 0x00000159, 0x00190002, 0x00000130, 0x00000000, 0x000000e0, 0x00000000, 0x00000199, 0x001a0003
    .long 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x000001c5, 0x001b0003, 0x00000000, 0x00000000
    .long 0x00000000, 0x00000000, 0x000001f5, 0x000c0003, 0x00000000, 0x00000000, 0x00000000, 0x00000000
    .long 0x00000211, 0x00181012, 0x00000000, 0x00000000, 0x00000240, 0x00000000, 0x0000021a, 0x00191012
    .long 0x00000000, 0x00000000, 0x00000210, 0x00000000, 0x00000222, 0x001a1012, 0x00000000, 0x00000000
    .long 0x000001d0, 0x00000000

.section .rela.nv.constant2.dispatch, type=rela, flags=info_link, align=8, link=.symtab, info=.nv.constant2.dispatch, index=13

.section .rela.debug_frame, type=rela, flags=info_link, align=8, link=.symtab, info=.debug_frame, index=15
    .reloc 0x184, R_CUDA_64, saxpy
    .reloc 0x12c, R_CUDA_64, collatz, addend=0xd0
    .reloc 0xac, R_CUDA_64, collatz
    .reloc 0x108, R_CUDA_64, collatz
    .reloc 0x44, R_CUDA_64, dispatch

.section .symtab, type=symtab, align=8, link=.strtab, index=3, gap=45
    .symbol .note.nv.tkinfo, type=section
    .symbol .note.nv.cuinfo, type=section
    .symbol .text.dispatch, type=section
    .symbol .nv.reservedSmem.offset0, type=object, bind=weak, section=@undefined, value=0x40, size=4
    .symbol __nv_reservedSMEM_offset_0_alias, bind=weak, other=reserved_shared
    .symbol .nv.constant2.dispatch, type=section
    .symbol .text.collatz, type=section
    .symbol $collatz$_Z12collatz_stepi, type=function, end=.Lend18_200
    .symbol .text.saxpy, type=section
    .symbol .debug_frame, type=section
    .symbol .nv.callgraph, type=section
    .symbol dispatch, type=function, bind=global, other=entry, end=.Lend17_200
    .symbol collatz, type=function, bind=global, other=entry, end=.Lend18_200
    .symbol saxpy, type=function, bind=global, other=entry, end=.Lend19_200
    .symbol .nv.constant0.dispatch, type=section
    .symbol .nv.constant0.collatz, type=section
    .symbol .nv.constant0.saxpy, type=section

.section .shstrtab, type=strtab, index=1
    .strings "", ".shstrtab", ".strtab", ".symtab", ".symtab_shndx", ".note.nv.tkinfo", ".note.nv.cuinfo"
    .strings ".nv.info", ".nv.compat"
    .strings ".text.", ".nv.info.", ".nv.shared.", suffix="dispatch"
    .strings ".nv.shared.reserved.0", ".nv.constant2.dispatch"
    .zero 9
    .strings ".rela.nv.constant2.dispatch"
    .zero 9
    .strings ".text.", ".nv.info.", ".nv.shared.", ".rel.text.", ".rela.text.", suffix="collatz"
    .strings ".text.", ".nv.info.", ".nv.shared.", suffix="saxpy"
    .strings ".", ".rel.", ".rela.", suffix="debug_frame"
    .strings ".nv.callgraph", ".nv.prototype", ".nv.constant0.dispatch", ".nv.constant0.collatz"
    .strings ".nv.constant0.saxpy", ".nv.capmerc.text.dispatch", ".nv.capmerc.text.collatz"
    .strings ".nv.capmerc.text.saxpy", ".nv.merc.debug_frame", ".nv.merc.nv.info", ".nv.merc.nv.info.dispatch"
    .strings ".nv.merc.nv.info.collatz", ".nv.merc.nv.info.saxpy", ".nv.merc.rela.nv.constant.optimizer.dispatch"
    .strings ".nv.merc.rela.text.collatz", ".nv.merc.rela.debug_frame", ".nv.merc.nv.constant.optimizer.dispatch"
    .strings ".nv.merc.nv.shared.reserved.0", ".nv.merc.symtab"

.section .strtab, type=strtab, index=2, gap=36
    .strings "", ".shstrtab", ".strtab", ".symtab", ".symtab_shndx", ".note.nv.tkinfo", ".note.nv.cuinfo"
    .strings ".nv.info", ".nv.compat"
    .strings ".text.", ".nv.info.", ".nv.shared.", suffix="dispatch"
    .strings ".nv.reservedSmem.offset0", ".nv.shared.reserved.0", "__nv_reservedSMEM_offset_0_alias"
    .strings ".nv.constant.optimizer.", ".rela.nv.constant.optimizer.", suffix="dispatch"
    .strings ".text.", ".nv.info.", ".nv.shared.", suffix="collatz"
    .strings "$collatz$_Z12collatz_stepi"
    .strings ".rel.text.", ".rela.text.", suffix="collatz"
    .strings ".text.", ".nv.info.", ".nv.shared.", suffix="saxpy"
    .strings ".", ".rel.", ".rela.", suffix="debug_frame"
    .strings ".nv.callgraph", ".nv.prototype", "dispatch", "collatz", "saxpy"
    .strings ".nv.constant2.", ".nv.constant0.", suffix="dispatch"
    .strings ".nv.constant0.collatz", ".nv.constant0.saxpy"

.segment phdr, flags=read, align=8, from=@segment_headers
.segment load, flags=read, align=8, from=@segment_headers
.segment load, flags=read, align=8, from=.nv.constant2.dispatch
.segment load, flags=read|exec, align=8, from=.text.dispatch, to=.text.saxpy
.segment load, flags=read|write, align=8, from=.nv.shared.reserved.0
.segment load, flags=read, align=8, from=.nv.constant0.dispatch, to=.nv.constant0.saxpy

// The code as it was, compressed. `asm` reports only the findings that an edit adds to it.
.original
kHQxkZZXywQhqhzXwYhhXKyzhWjxwxKhjWxxyQJWZkQWkkzXxJjjWXJxXWJHJZWQkWqHyyZhXxZhZyzKWhkxxwqWjqJJHjxhjKkqjXyZXKkQkzkYHyykQJKXXKYwxZyYHHxhyzqKqZqJxqyzqXqZZkZXHyQxyqZQzZyZkJxqxjhjkQhjkJhjJQKJqhHHKjzyYwkjHqHzjqkkXYYWZkhqZJxQwkqxHQQqxJQwhhXhwkKKKKyqhHhJjqxkJXxwhjwkKKKKYqjwxkJXXwhKqXhxYYKkywkQxhZYwyKxHqxqwHyXxKWZHxxwQxKJZxxKXzzxyxkKkzxzXQQKKYYQhhJZHhzQkkWhhxjYkhJJWZHXWjywzZyqkXqyYxjxjYkqjyYXQkYWZQqyHxWWkKHhwXZYjxZKzQJkXwzYkKkxYYqZZhhZHJQjxHxjxhwXZYhQJyXkjYzjJHHqwhKwkkyzQqhXzxwQqYxXhYWXYxwkyHhHJjKqhjWWYxHHQXYjHQjzWjXQKZZzkQkjYWXJxHZKkXjjXqYhyXkzYWZXxkQwJzjKHJwjykxhJHKyqKkjhWJZwZQzQQXjhhYKzKqZJXZhwxhYWyhWjzqXJYqjkXYKHyqKxZwZjHzWhjxWQkwjXwZJzWWjJXWYXzjqXYZYkjjhHjqKYkjhjHXWKjqzxYHZHyQhqzYWhJzJqXKjwYyJKHQwkqYKXkYjjkYZwykWZyHHQzHJQKZwjzXWXXyHWWXHhxxZhhJzywjhyZqwHhQzjYqjhHQWxXYwhjJxHyQJJZZjQyhQjXxjwHjWkKhXyZyZwZqhYYXxwyYqxyZqYYhJKkwyxQyWJZZkZXqWQkZyyYhhKjhjwzwxXKkZKJwJqxWJjQqxyWxXXWHXwXHZWHQkZJZwQXWxKhyZxkQzhWXhWKXkXHZwHZJyWXKzWQQZqwWQykXhkYkxkZZxzKyZqHYXhkzYWKzHkXyQqwXJhxZwQqXyZkHyXqKYXQzZWhqwXkzYwJJjzJQxqzJWxKyzQhYzqzXJzjZh
xzWzQKKYzjYwWWZJJZWxyyqwZkZwqqqyjxJQZKzkzQwZXHZJQjJwxhhYkqXxZZZxWJkKHzXjwHhqYxXQXKxjqZqJkQkKXZkyxXjykHZZWqQxqywzQYjkkhqZHJZWhhJQhqyWZYXWhYkHkzJwhqZHXwkJQzKQZQYwQxXykwxzKJYYZyXYhzzhxXqQQkJyWYqJjwqQzzHYJxqZYQzzzXhYJxQZXqqWXkWWzZZYKXyQwxjkyKQZhzqxjwkxWKZXHyqxKxJXxhZzyhqwxzwwqwKjhHwkJjHwhHqzyjyZhHQXwxkhjkYyzwQWjJQQjKWZQzqwhqyJkqKqjQzKHQwhzwKkYyhhQXwxkhKKZxHyQKJYKZkzKWqJjHZKHkwjykhXjHxWkkYKzWwQYJkZQHKQYJzHqqqhqWXwjxHJYJzZHQxZWkhzKQQqQwZyhXyQKxyqQzKKKJKHQZHzyzzxqWWzXjKQWXXwjZwhJyywYZQqzyWkYXhyHkWQYHXYqZQkwXqZXkyYxykXKhZQJZYzkHkJxHZkhXWQKxyqzjJyZWwJYWyyYxhkQKzZKXKxzkZwJzQQyjJxqKZyKjqyxjZZHhyqYWWQHXqWjYJjYxZqXxqxJJjhYWxKykjKJQhYJkyxZqYJXYJwXWzQwXKJqkwXXwzxxxKqHJxwHHHzWkKWqqYxkkZXxxYywWKXzZQkZWzKQKJQwWQyxXQyhzZqyKJYKQkKWHHKJxjkWKJHywzQqywZXKkZkXyxqyJZKYYKkzqzHQQyxzjxXjqyJxJwZYxyzxQjZxhQWQYyXqxjZyqkwZKHWXHxQyZQHqyyZkyHWWZhHQWQKZxYjyYZhzzYxwQzjHQwWQWxxxZXYWXzZjqHwyhYWyjhhZwJXXHkXjWKxZzxqzZkZHHxyyxkQXwzzzXYwqhhYxXqxXHxQyxZyJkyxxkqHzZQJkXKxWKqxyxxjjZyhZJKWJjWzjxyxHHWjYjYWkZkQyyzZxZZKWyyJjQyHQKzZYQJQKYjzwjhkWZZyKZXyZzJhykW
kHjyxwHJxQKXxYKXQKQxqqQqJZqyyJQwWxyKzyxYKQjwxwXWZjywkYHHwHKyjZYhWJKqxyJhjkxkZKqKJYKwjjkHwYKXqwZwxHyyHyKhHqKXzHKjZHjWhjJqHwJykkxhYKqjqQKkhxZzkQhkJJWHZjzzWxQjqyYwzkzhXJkQhwXXzjZKZJhYHhhxxxqjHhWkhwQWJxxqWwKzWHjJXkWzhhjHJkZxwkhKYjwjJkQkYxxjHzQHykqyWqWYwQWXKXQQQKykqjwqykxkjyJZywJyyHhywQHkWqzkxYyQKJyJjkjYKyxyyJJqywwJwZYhWwzYJkWJyHxWYKXQKyXqWqYqkzxjqWJkzKKHWXykWkxjZHkxhqhhQqyhkykzyKXqJJYWQZjyyKKxZkxWJxZwKkwqhyQzQyHQhZHWHyJQjjZhqJWKKkXqyHhHJyJKWXJYxHQwHkXXHkkxZkZjHHjHZxYqJwzXXxXyKyXYjYXZKKQyWxwxzXyYhWkkhKKyXHXhKkXHhwHhjhkjZQXjyhWQyyHqkZKXjYqQjkxZzYHWJjkkWhqkxQwZkwHKqyyQjHqWZJXzHqWwWJjkkhkwqZkYxkqjjwqQHzxWkYHQKKQywQxkJjqXWKKkxjjxXwHxxHZwQwWHwkXJQwZWyjjzzzJjxXzxqJXKhQyQqKzKjqHkKkKHHkxKwXyqjwkjJJjjwJwJJkjwqKqkhWkHwyykjkwKxJZqjkKhqhHJkwWwkHhYwkhykjywjwkjqkkkkkkkkkkkkkJkkwwJHyqJKWwYYwQkzJywzKkkWxzxjhYXQQjXhxQXyzQhJyWHqXjQHZwJyHyKzwXJKxWYxXwqkQqkKhyZXYJhKWqKjQQJXKHqxHQjXHzXXYHJHhQHzHHKxZwjYZqqkZJXYjhWhHKzhJzqWWqxjYhWhkxXqYKjYZyWwqQxjXhqyWHwQkyQKHJwwhwwwYWWKhyqhqxQQkjjKjqHjHKKYhhZwHYyKzzXKhJZjwJKJjqqZhkJjKhHYzWhKWQJYqXZXqHX
HzqhxqXZqZYhHhKhYhyWXZHhQkJhHXyqQHzhJJXjwhYjyWZxhZjyQqzzqwKHwjQYKkhWxxyKjHQqYYZQhwjHYQXJqxxXkxyJYjxQkyxKKHZjzxkJXjZjHHQWzhhZywxWhXYHqwQzHWHjjxhZXhwWkyQkkZwZhwhwwxJJqXhWkwyqyKZzxxJhyJWqyJkJhjzqkhWZxZwHyKyxHXykXZYWYhhkqXkXxhkKQKhZQxkHQZHXyHhHYhywxwQhhzYwQqXWJhJxHYjYyHYhKHJyZqYZQWQkQJJYzYXZkYzyZkqQxhxJHzWjJhWWhYYHQwXWHHYwXKZhhHJHXJXKyYWzqXjHjZKWJxkZJqWJyZJYZQxkwkQKQzYXQQzqjhyzHWQHhzHWJKjyJwZwwHhjyxjjzQxqXHkjYHJQKQYzjwhWhHHYKQkxjKqyzYkwYYxhZxzWJJwZjKkJQJzQyqyzZkhjJxwyWXKHJWZWZQqJHHxqXxhzXXZXZYhjYQHJWZjzXWHXKqYyQqzQQXZjJZhQKyHZHZXjhwjQQXYkkJYzzjwKZXkQxhZxKXWwJzKJwqKjzqyJHkYzJHjkZHhxxzKJqWxKHjQwWHzQkKyzJZXhwQhzXxZKHZwwQkXQYHHKJXxZQhYhYQjyHXXhJKjkyyqwKkzqXHyZhwWJWYYjXJKhXZhhhqYhwZKZXxywjqQYzXQhWqYJWjWKKqXHZzkxqKzxQQyHwYHqQYQqwhwHqzwxYzwWJkYQwzYZQkkwhZKwJQwWjqhwzyHjyQhwZXhqxxXQQjjHxjyZqYQwWKJHzWzkjhXZkZYJwJwHZKyjhYHZzHXhYZyjJkwKqxwqqJyjhWXXwHhkYwHHKXHzWzhZZKxJZZhhZWWqKKWkhjKKJYzHyHYxjWxhHZHZzyWywxhZJJQYXqjjyJywwkyyZKkxQKXqhZQQqJyjZHqqwxHZZJJxKqQHQJHzKwWhXqYWwjZjhqzzYwYHJzjQwzYkkXwwJZZyxxXwKkhqwHYZWhQwzYhyxwyJJkqxqHzJ
yQHwqjzhJXyxKQZXWjWqqYJZQQwZJqQhXZKHHhjkxQkJXWYWHWWyXYQWyZZjhYHqQXkHjZzyqJwqjkHkxhzqYhwZHWkjxJJyZjqJxJKJJHhjqKHjkQzQyQZHxxwkXHhyQwZqQXxKQqwYWWHQYQhwWwZYjkzQYXZKWjXWjJyQWyyHQZQqqWQqjXyHJzQYkxWWjwZzqzZwJHYJhZqYyzJyXhjjKKhwwjzxYjhXjxWwJhwYWZhHkJJWhhkxjJywHkxyJYwqZZwJHWYjQzqWKqqzhkXhYxXZZjXwqHhWxxKWqjHxJXhzQQXjYYxwZWYhyxwqwzWWwhkywxxzXwqJZyXQXJkjjhxKzKkKkWYyyjZWWWJqykxJjZKjQZWQjYQjykYKyzZkyWxYqZwwkYHYJxKHhQHzhxqjjzyQJjHyhjXZyZWzJZZjqQKkkJZqwxZZxzhWQZqJWhwhYKHhjXqqHwjJqKWHKJqqJkQZjXxxhHwZyyWkqYxJXxWKYhxXQhKkQwYHkQJkJKYyZKHZjYJJQxHyKXYZZhJqQyYwHJHjHxzkJWHxwQWHwYzHjjwyyqQJxKJZhyZQHqxKywQWJwzWzWHjJYwqYywZhXXJHWJwWHkQJjxxwqQZZyWZyJWjHZqhJJZQhzJQkjjkWQwqzQhJyhyxxYHxkXXwKQKYjyXQZJqQQHkKJKqQhjYKXXYxwxJjYWywhHYWhzWxxhqZKkyQhWkyJXqykHyJWkqYJqQWzhwjkwZZJwWZKxHXzWZJZKHKhWZyzxjWHkKXJKhKykHhHhqzzzXWJJQyYyKYzwZjjXwkqXkKzKxXYjXxJhyjhjxkQjHKkWJKjJxykkZwQqKHjxQYwHyKWxqWHKKwjxHJkhKXQzjqYhxqJhZJYQQjhqQwHWjZxkWJZqQZZkqWXkhWqqYKJJqZWWQwZwzKjyqwQkqZHqzjKqJXhWHzqwWHhh
.end_original
// Checksum d8756560: `dis -o` overwrites this file only while it is unedited.
