// A stand-in for a shipped library: two code objects in an offload bundle, in the section where HIP puts it.
//
//   cc -shared -nostdlib library.S -o libkernels.so

    .section .hip_fatbin, "a"
    .p2align 12
bundle:
    .ascii "__CLANG_OFFLOAD_BUNDLE__"
    .quad 2
    .irp target, gfx942, gfx1100
    .quad start_\target - bundle, end_\target - start_\target, 2f - 1f
1:  .ascii "hipv4-amdgcn-amd-amdhsa--\target"
2:
    .endr
    .irp target, gfx942, gfx1100
    .p2align 12
start_\target:
    .incbin "kernels.\target\().co"
end_\target:
    .endr
    .p2align 12
