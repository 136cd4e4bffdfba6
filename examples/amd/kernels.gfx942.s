.gpuasm 2
.target gfx942
.elf type=shared, os_abi=0x40, abi_version=4, flags=0x54c, names=.shstrtab

.section .text, flags=alloc|exec, address=0x1900, align=256, index=8
saxpy:
    .registers vgprs=6, sgprs=8
    s_load_dword s3, s[0:1], 0x18
    v_lshl_or_b32 v0, s2, 6, v0
    s_waitcnt lgkmcnt(0)
    v_cmp_gt_u32_e32 vcc, s3, v0
    s_and_saveexec_b64 s[2:3], vcc
    s_cbranch_execz .L8_70
    s_load_dwordx4 s[4:7], s[0:1], 0x8
    v_mov_b32_e32 v1, 0
    v_lshlrev_b64 v[0:1], 2, v[0:1]
    s_load_dword s0, s[0:1], 0x0
    s_waitcnt lgkmcnt(0)
    v_lshl_add_u64 v[2:3], s[4:5], 0, v[0:1]
    v_lshl_add_u64 v[0:1], s[6:7], 0, v[0:1]
    global_load_dword v4, v[2:3], off
    global_load_dword v5, v[0:1], off
    s_waitcnt vmcnt(0)
    v_fmac_f32_e32 v5, s0, v4
    global_store_dword v[0:1], v5, off
.L8_70:
    s_endpgm
.Lend8_74:

_ZL6hornerPKfjf:
    .registers vgprs=6, sgprs=32, vcc=1
    s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
    v_cmp_ne_u32_e32 vcc, 0, v2
    v_mov_b32_e32 v4, 0
    s_and_saveexec_b64 s[0:1], vcc
    s_cbranch_execz .L8_c4
    s_mov_b64 s[2:3], 0
    v_mov_b32_e32 v5, 0
.L8_90:
    flat_load_dword v4, v[0:1]
    v_add_u32_e32 v2, -1, v2
    v_cmp_eq_u32_e32 vcc, 0, v2
    v_lshl_add_u64 v[0:1], v[0:1], 0, 4
    s_or_b64 s[2:3], vcc, s[2:3]
    s_waitcnt vmcnt(0) lgkmcnt(0)
    v_fmac_f32_e32 v4, v3, v5
    v_mov_b32_e32 v5, v4
    s_andn2_b64 exec, exec, s[2:3]
    s_cbranch_execnz .L8_90
    s_or_b64 exec, exec, s[2:3]
.L8_c4:
    s_or_b64 exec, exec, s[0:1]
    v_mov_b32_e32 v0, v4
    s_setpc_b64 s[30:31]
.Lend8_d0:
    .p2align 8

evaluate:
    .registers vgprs=8, sgprs=33
    s_load_dwordx4 s[4:7], s[0:1], 0x0
    v_lshl_or_b32 v0, s2, 6, v0
    v_mov_b32_e32 v1, 0
    s_mov_b32 s1, 0
    s_mov_b32 s32, 0
    s_waitcnt lgkmcnt(0)
    v_lshl_add_u64 v[6:7], v[0:1], 2, s[4:5]
    global_load_dword v3, v[6:7], off
    s_mov_b32 s0, s6
    s_lshl_b64 s[0:1], s[0:1], 3
.Lpc8_138: s_getpc_b64 s[2:3]
    s_add_u32 s2, s2, _ZL6series - (.Lpc8_138 + 4)
    s_addc_u32 s3, s3, lit((_ZL6series - (.Lpc8_138 + 4)) >> 32)
    s_add_u32 s0, s2, s0
    s_addc_u32 s1, s3, s1
    s_load_dwordx2 s[0:1], s[0:1], 0x0
.Lpc8_15c: s_getpc_b64 s[2:3]
    s_add_u32 s2, s2, _ZL6hornerPKfjf - (.Lpc8_15c + 4)
    s_addc_u32 s3, s3, lit((_ZL6hornerPKfjf - (.Lpc8_15c + 4)) >> 32)
    v_mov_b32_e32 v2, s7
    s_waitcnt lgkmcnt(0)
    v_mov_b32_e32 v0, s0
    v_mov_b32_e32 v1, s1
    s_swappc_b64 s[30:31], s[2:3]
    global_store_dword v[6:7], v0, off
    s_endpgm
.Lend8_190:
    .p2align 6
    .fill 256, 4, 0xbf800000  // s_nop 0

.section .rodata, flags=alloc, address=0x800, align=64, index=7
saxpy.kd:
    .kernel_descriptor saxpy
        .vgpr_count 8
        .sgpr_count 16
        .accum_offset 8
        .kernarg_size 28
        .user_sgpr_count 2
        .user_sgpr_kernarg_segment_ptr 1
        .system_sgpr_workgroup_id_x 1
        .float_denorm_mode_32 3
        .float_denorm_mode_16_64 3
        .dx10_clamp 1
        .ieee_mode 1
    .end_kernel_descriptor
evaluate.kd:
    .kernel_descriptor evaluate
        .vgpr_count 8
        .sgpr_count 40
        .accum_offset 8
        .kernarg_size 16
        .user_sgpr_count 2
        .user_sgpr_kernarg_segment_ptr 1
        .system_sgpr_workgroup_id_x 1
        .float_denorm_mode_32 3
        .float_denorm_mode_16_64 3
        .dx10_clamp 1
        .ieee_mode 1
    .end_kernel_descriptor
_ZL4sine:
    .long 0xb9500d01, 0x00000000, 0x3c088889, 0x00000000, 0xbe2aaaab, 0x00000000, 0x3f800000, 0x00000000
_ZL6cosine:
    .long 0x00000000, 0xbab60b61, 0x00000000, 0x3d2aaaab, 0x00000000, 0xbf000000, 0x00000000, 0x3f800000

.section .data.rel.ro, flags=alloc|write, address=0x2ec0, align=16, index=9
_ZL6series:
.Lat9_0:
    .zero 8
.Lat9_8:
    .zero 8

.section .relro_padding, type=nobits, flags=alloc|write, address=0x2f80, index=11
    .zero 128

.section .bss, type=nobits, flags=alloc|write, address=0x3f80, index=12
__hip_cuid_:
    .zero 1

.section .AMDGPU.gpr_maximums, index=13

.section .comment, flags=merge|strings, entry_size=1, index=14
    .byte 0x00
    .asciz "Linker: Debian LLD 22.1.8"
    .asciz "Debian clang version 22.1.8 (1~deb12u1)"

.section .note, type=note, flags=alloc, address=0x238, align=4, index=1
    .metadata
amdhsa.kernels:
  - .agpr_count: 0
    .args:
      - {.offset: 0, .size: 4, .value_kind: by_value}
      - {.address_space: global, .offset: 8, .size: 8, .value_kind: global_buffer}
      - {.address_space: global, .offset: 16, .size: 8, .value_kind: global_buffer}
      - {.offset: 24, .size: 4, .value_kind: by_value}
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 28
    .max_flat_workgroup_size: 64
    .name: saxpy
    .private_segment_fixed_size: 0
    .sgpr_count: 14
    .sgpr_spill_count: 0
    .symbol: saxpy.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count: 6
    .vgpr_spill_count: 0
    .wavefront_size: 64
  - .agpr_count: 0
    .args:
      - {.address_space: global, .offset: 0, .size: 8, .value_kind: global_buffer}
      - {.offset: 8, .size: 4, .value_kind: by_value}
      - {.offset: 12, .size: 4, .value_kind: by_value}
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 16
    .max_flat_workgroup_size: 64
    .name: evaluate
    .private_segment_fixed_size: 0
    .sgpr_count: 39
    .sgpr_spill_count: 0
    .symbol: evaluate.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count: 8
    .vgpr_spill_count: 0
    .wavefront_size: 64
amdhsa.target: amdgcn-amd-amdhsa--gfx942
amdhsa.version: [1, 2]
    .end_metadata

.section .gnu.hash, type=gnu_hash, flags=alloc, address=0x6f8, align=8, link=.dynsym, index=3
    .hash_table buckets=1, first=1, bloom_words=1, shift=26

.section .hash, type=hash, flags=alloc, address=0x728, align=4, entry_size=4, link=.dynsym, index=4
    .hash_table buckets=6

.section .rela.dyn, type=rela, flags=alloc, address=0x798, align=8, link=.dynsym, index=6
    .reloc .Lat9_0, R_AMDGPU_RELATIVE64, 0, to=_ZL4sine
    .reloc .Lat9_8, R_AMDGPU_RELATIVE64, 0, to=_ZL6cosine

.section .dynamic, type=dynamic, flags=alloc|write, address=0x2ed0, align=8, entry_size=16, link=.dynstr, index=10
_DYNAMIC:
    .dynamic rela, address_of=.rela.dyn
    .dynamic relasz, size_of=.rela.dyn
    .dynamic relaent, value=0x18
    .dynamic relacount, value=0x2
    .dynamic symtab, address_of=.dynsym
    .dynamic syment, value=0x18
    .dynamic strtab, address_of=.dynstr
    .dynamic strsz, size_of=.dynstr
    .dynamic gnu_hash, address_of=.gnu.hash
    .dynamic hash, address_of=.hash
    .dynamic null

.section .dynsym, type=dynsym, flags=alloc, address=0x668, align=8, link=.dynstr, index=2
    .symbol saxpy, type=function, bind=global, other=protected, end=.Lend8_74
    .symbol saxpy.kd, type=object, bind=global, other=protected, size=64
    .symbol evaluate, type=function, bind=global, other=protected, end=.Lend8_190
    .symbol evaluate.kd, type=object, bind=global, other=protected, size=64
    .symbol __hip_cuid_, type=object, bind=global, size=1

.section .symtab, type=symtab, align=8, link=.strtab, index=15
    .symbol saxpy.private_seg_size, section=@absolute
    .symbol saxpy.num_vgpr, section=@absolute, value=0x6
    .symbol saxpy.num_agpr, section=@absolute
    .symbol saxpy.numbered_sgpr, section=@absolute, value=0x8
    .symbol saxpy.uses_vcc, section=@absolute, value=0x1
    .symbol saxpy.uses_flat_scratch, section=@absolute
    .symbol saxpy.has_dyn_sized_stack, section=@absolute
    .symbol saxpy.has_recursion, section=@absolute
    .symbol _ZL6hornerPKfjf, type=function, end=.Lend8_d0
    .symbol _ZL6series, type=object, size=16
    .symbol evaluate.private_seg_size, section=@absolute
    .symbol evaluate.num_vgpr, section=@absolute, value=0x8
    .symbol evaluate.num_agpr, section=@absolute
    .symbol evaluate.numbered_sgpr, section=@absolute, value=0x21
    .symbol evaluate.uses_vcc, section=@absolute, value=0x1
    .symbol evaluate.uses_flat_scratch, section=@absolute
    .symbol evaluate.has_dyn_sized_stack, section=@absolute
    .symbol evaluate.has_recursion, section=@absolute
    .symbol _ZL4sine, type=object, size=32
    .symbol _ZL6cosine, type=object, size=32
    .symbol _DYNAMIC, other=hidden
    .symbol saxpy, type=function, bind=global, other=protected, end=.Lend8_74
    .symbol saxpy.kd, type=object, bind=global, other=protected, size=64
    .symbol evaluate, type=function, bind=global, other=protected, end=.Lend8_190
    .symbol evaluate.kd, type=object, bind=global, other=protected, size=64
    .symbol __hip_cuid_, type=object, bind=global, size=1

.section .dynstr, type=strtab, flags=alloc, address=0x760, index=5

.section .shstrtab, type=strtab, index=16

.section .strtab, type=strtab, index=17
    .strings "", "saxpy.private_seg_size", "saxpy.num_vgpr", "saxpy.num_agpr", "saxpy.numbered_sgpr"
    .strings "saxpy.uses_vcc", "saxpy.uses_flat_scratch", "saxpy.has_dyn_sized_stack", "saxpy.has_recursion"
    .strings "_ZL6hornerPKfjf", "_ZL6series", "evaluate.private_seg_size", "evaluate.num_vgpr"
    .strings "evaluate.num_agpr", "evaluate.numbered_sgpr", "evaluate.uses_vcc", "evaluate.uses_flat_scratch"
    .strings "evaluate.has_dyn_sized_stack", "evaluate.has_recursion", "_ZL4sine", "_ZL6cosine", "saxpy"
    .strings "saxpy.kd", "evaluate", "evaluate.kd", "__hip_cuid_", "_DYNAMIC"

.place @segment_headers, after=@header
.segment phdr, flags=read, align=8, from=@segment_headers
.segment load, flags=read, align=4096, from=@header, to=.rodata
.segment load, flags=read|exec, align=4096, from=.text
.segment load, flags=read|write, align=4096, from=.data.rel.ro, to=.relro_padding
.segment load, flags=read|write, align=4096, from=.bss
.segment dynamic, flags=read|write, align=8, from=.dynamic
.segment gnu_relro, flags=read, align=1, from=.data.rel.ro, to=.relro_padding
.segment gnu_stack, flags=read|write, align=0
.segment note, flags=read, align=4, from=.note

// The code as it was, compressed. `asm` reports only the findings that an edit adds to it.
.original
kHQxkZZXywqhjHWxqHhhKKxyhwjkwKKhxKzjWyWhhZyYWjKQHWjhjyzwkwKzWqkQZWyyHkywxZWYyjYjWHxJjZKZwqJQjKZhXWJXqJJQYXzQwXKwkzxHZQQkQQZwwqhYKHkQHhHjXHZyKhQWqxywyWKZqkjqZZHqxKxQHzyYZQwJJqqkhxhKhjhQhjjxhjYxHJWQwXwHKkYWywwqyxKywYWXwqyWQyZkKykkKjxjZqXqxYzxKYwWyZjJHKYYxyKwXxKyyXYKqqqzWxQyxjwJJwKkkXWwxxXQyyykJjqyzqJqhqXQKHxwJzHwkzKXQwyJxKKKJJzWjQJxKKwHYYKkzkkyKYYzqyyJxQjxyZqHqwKxyxkzqHKZzwWZyyqHJJxHkwhWyXxKHyXKyHwkZyKHyZKKKHKKqQkxwJJXHXkhHJqKJJjqzJJywwYkWyXJzwkYqZHjXQKHxwzqXqXzKXWYyyyHjYjkwqHzwKwQzxyYZKzKYkXhxjwWyZqwJXJZxYWZHkwqQxYXqqXXwwxJKQqxXkXwwyykZWkyHwqWhhHJXhZhjZZyHqhwZYQQhYHkjjQhhZZHJqkQjzjkQZkhQJzkkJjjjYkKwzXjwwYjZQZZQhqxYWHXqXZZyHzYZZxQKWxZHYWWZZQqxYhZzZQZhZyZXxyqYhZZXyxZjZZhXHyxYYZqXHWZhKZKhXXwyqQZXZZkXxWjXHQXQHwqjhhzxYYzQjqYzxyqJZJQhJYZxQKKQJQjzHqZYZzHwKHHqXzHXZJkhKzZZhjYJwhKHZzXwQqZXYZZZZZhzZZWkqkJjQZZhYyqzyYyXYKzZwJQXYjjyWYHhxXqxzQYKxjZhZQWhjQhjwWYhZZZYzWQhhHjWHXqjqkyhhZwhZXQHqwhYwhJwqKHkwWqHJJhHhzQZZzQjXYJwzjYQQWXHjZZwhqkJxJhjxkhJkkxyYjwyZyxwXjwwZjkYxJqwwZJZZxzZZZZjZQZKxkwhHhxhZkkKWzHWhxkkhWkjxjzxYkwyHQjZkqKjjQQ
ZhZZXYjWzyKWzwKHZZhyYYZXyjjZYhqyZZjJWwzkyYjHzHQJxyqyZZxXxZWqXxHhZZZzZZZZHQYqwwwQqxXXQJJYhJjyHKyyqwjXjXjXXkXwqKYzwHkqwXYXywXXQwxwKZwxWkKzhyzQXxqHJQWYyXKzxzHhZhqJykyHqKXQqJXXkkjZWJyxkwKXxWzYJKwkqwYKxxjxWzXkXwKzHYjwXxKXYkzkJkkQJKkJqKhQqJYKqqZHZZxxhkwwhzhQXJQQzYZZzQwqHjYjkYQHQzyywjxxJzkKzZZkJkqJKkykzXZHYqqwWYhkWxXZxkHjZHWqJyKKwkwQXxYhyZKJzhZYJyYKhjhZKYHzwzQyWJjXHZhqjHHWzyyKXQzHJZWWJqzQzKyhwhwjwjQhxqJzQkhXhwQQJhyYKkQqhWQKWQhjXHKKjKhqYyqWJZzjKXyhYjhhyHXxqhXKQyykHYkqQqWqYwzKyQYKWyQYYzkqhjXYyjzWzzWzZzkXZXzHqQjhQQXKQyyXXQQyQXZJQxZYKqzQxzYWXjKKxXZXqzwHkWyYzjYZYHWhyQQhqjXYyqXZxKZjXYJKjkykzZjQXyKxWkQzzWwQqZxYhZWHXJjYHWQqqQHWXJJJYQyqZZjYHQkhWjYYkQqhyJWWzzwJyqZhWYkzKqZXkkyqhWXYYXyyxyyhkYhwQhZkkXZXJyzwHwHzQhWXQXxwZHQZXhhjQkqxjhJwhkZYJZjkZKzzqqJHYXjXxXXyKzZwJKjYhQjQXKHxJHzXWjhqywzXwQQZhZWyjZqzhKXxHYhzjJkhywhqHzWhzZjQKWwwkxYJyYXHXJZXzZzJzZWHzQQyHyJxWhJKzHHxkWKHKHKHKhQZZYKkZJYxXZYKYzJYkxJqXqQkjhqYqWwZzHZWjXjzJqHQYJQHHjyQHxyQHxHkHqhzzXxWhYxHZHqQKXKKyqQwyXWqZWKZWjQJqzxKqxjzhHwyWhqYXHYzZYZZZZzZWqhzjjjKwyKhhhjkXjzjJZKxqKyjjWzqxKXX
yxQKXxXJXhkWHwxhQKWZjwKXxxhHwKkjjYqzYYJwXwQxXKQHYKzwxwWzqjKzHKYwwYQzwWKzqzxKwYqwzjyzQKKKqxqxxZKyxzxqKzYyKZYzqywXzwWWxzwXJWxJjyyJxqwWyZQwJWKZKKQkzWXKxJJkKwQYHJyHqKJyKywyXqyWXQyJXyKQkyZqXzKkQXYyYQxxJqyHJKzZYKWHKWyXqQWXwZxzZxXwJjKZKJQKJyzjkzkXXZXwKJKzHYWWXZkQzKYyxZKzxHHZjQhyzkZWWYxHzqkYxkHjJxKHjjqXwYwywwwwkwwHJkkwwJXkhjyjhyqkwxwwkwzKjkWhXhYHxHhXkkwwHWwkHHwHkhkkkqHjHHhwqkxkxhJhjwQkKWhjQjxXhZxwzzHWJXQwyjwhYkkXzHxqwzHkqJZWHQkxwhJxkkHWzqKYWXwhWHQWYhqkqyQqzKJyZjJKYYYzzjHjzkQqjkjzkhjwxHhZxXKXhqyHKYhJzJQHXQXYZZyZXyqXjYhKJkyzYqWZyYYJhZZHxKYQKjzZzWHyWYWQKKJkxkxXQyYWzJjJHzwXzzxQZZkjWZjYQyyWXhxYYwwQYJXHKjzJkqWkyHxJJXKXJwWqwKYYHKYqxkHZhQkqWhHqJkhxJqHkqYxZzKkzhYjjzzZzzQzQJykZZKJjHhxWqYKzkWYhqwKqJhWKkJWjxqHZJKYQjHXyjJxwHXjHKHXhzHzWWJXYHYYwQWZkjKQwqhyhqXkWZXhkhqqxzWkJwXhYqJjYHQjQqqXwwJQWQQzxqKXxYWyhHWwZwjHyHqZKhHYxYKXXkqhkxwkzWHJKxXxyJqxKQhXZqKHYYKXKwxXQwWWXHqzKjJQxJYWjZzQZzwWkxQwqyHhyZwyZxKYzZxQyQzqkWhJHxjqzyhZWXqKQzxhxQJqZJQJxXzHhhJwqJQHwyZkWXyhxJxJxjhqjHJJkqJjJjjkxxQQKyqXYQWQYxHHWjqZYjxJyZWXzzhHyzwJqjXjhjxzYyWxHQxJYHzXKQhjQ
whhqYkWzYZxwyHKxjxQxKzXWZjzKzKYWyHWHyKXqXxjXJxwKyKjyXYKyxxyzywhqqHZWYYxWYQYZxQQxqyYjZHwxhhzYkwyJWjhJJJKhHJhZJjqQkhZxWJWqyKXWyZxwJZWhHZkqkHxZzHZyHjWWJyzKXKzJjWqjWzqZyjKwWjjQhWZZyZwzXhqWyJZZJJkJKWQWJHkjwhxKZqHyjXXQXwWZZyxzQqkzXQJYHYYHHjKXzkjXJyJXwJkZqwzKYQJhwYqzqJjWhQHQKQHkWxyXJkqYYxHHWxjjyjwYjWKYYhWZxYQyZhqzhXjHYZzHQWXYhjHZYHQyXWyZwwWyHWqyWHjXjywKJHxKjWxYqQWXZJZqYwyWhhhjxZjZyyHwyWkWXWqzWHyjyZZhhYXwkWYWhxqJjJqJjJKKqzQKyjJhwZXQqyQKjJkjZhJKXqxhXjXJxzkWKWHKkyhhhWxXWqWYZHhJKzkYJwZwyyXQYkkkWjQzjXkwHJqHkQxjzwQQJQHkhyzkQZKKQwQHxyxKHqxZkHyjwWyzwZKXzYzxQkZxXhqxYZhyXkxWHhqKjkZqQkXwwxhjHWQhkkYX
.end_original
// Checksum 89a2cfa5: `dis -o` overwrites this file only while it is unedited.
