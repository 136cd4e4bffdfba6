// A stand-in for a shipped library: two cubins in a fatbin, in the section where nvcc puts it.
//
//   cc -shared -nostdlib library.S -o libkernels.so

    .section .nv_fatbin, "a"
    .p2align 3
    .long 0xba55ed50
    .short 1, 16            // the version, and the size of this header
    .quad end - entries
entries:
    .irp sm, 80, 90
    .short 2, 0x101         // a cubin, and the version of its entry
    .long 64                // the size of the entry's header
    .quad 2f - 1f
    .zero 12
    .long \sm
    .zero 32
1:  .incbin "kernels.sm_\sm\().cubin"
    .p2align 3
2:
    .endr
end:
