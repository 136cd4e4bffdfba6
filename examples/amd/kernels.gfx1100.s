.gpuasm 2
.target gfx1100
.elf type=shared, os_abi=0x40, abi_version=4, flags=0x41, names=.shstrtab

.section .text, flags=alloc|exec, address=0x1900, align=256, index=8
saxpy:
    .registers vgprs=4, sgprs=16
    s_load_b32 s2, s[0:1], 0x18
    v_lshl_or_b32 v0, s15, 6, v0
    s_waitcnt lgkmcnt(0)
    s_delay_alu instid0(VALU_DEP_1)
    v_cmp_gt_u32_e32 vcc_lo, s2, v0
    s_and_saveexec_b32 s2, vcc_lo
    s_cbranch_execz .L8_8c
    s_load_b128 s[4:7], s[0:1], 0x8
    v_mov_b32_e32 v1, 0
    s_load_b32 s0, s[0:1], null
    s_delay_alu instid0(VALU_DEP_1) | instskip(SKIP_1) | instid1(VALU_DEP_1)
    v_lshlrev_b64 v[0:1], 2, v[0:1]
    s_waitcnt lgkmcnt(0)
    v_add_co_u32 v2, vcc_lo, s4, v0
    s_delay_alu instid0(VALU_DEP_1) | instskip(SKIP_1) | instid1(VALU_DEP_1)
    v_add_co_ci_u32_e64 v3, null, s5, v1, vcc_lo
    v_add_co_u32 v0, vcc_lo, s6, v0
    v_add_co_ci_u32_e64 v1, null, s7, v1, vcc_lo
    global_load_b32 v2, v[2:3], off
    global_load_b32 v3, v[0:1], off
    s_waitcnt vmcnt(0)
    v_fmac_f32_e32 v3, s0, v2
    global_store_b32 v[0:1], v3, off
.L8_8c:
    s_endpgm
.Lend8_90:

_ZL6hornerPKfjf:
    .registers vgprs=7, sgprs=32
    s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
    v_mov_b32_e32 v4, 0
    s_mov_b32 s2, 0
    s_mov_b32 s1, exec_lo
    v_cmpx_ne_u32_e32 0, v2
    s_cbranch_execz .L8_f8
    v_mov_b32_e32 v4, 0
.L8_ac:
    flat_load_b32 v5, v[0:1]
    v_add_nc_u32_e32 v2, -1, v2
    v_mov_b32_e32 v6, v4
    v_add_co_u32 v0, vcc_lo, v0, 4
    s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_4)
    v_add_co_ci_u32_e64 v1, null, 0, v1, vcc_lo
    v_cmp_eq_u32_e64 s0, 0, v2
    s_or_b32 s2, s0, s2
    s_waitcnt vmcnt(0) lgkmcnt(0)
    v_mov_b32_e32 v4, v5
    s_delay_alu instid0(VALU_DEP_1)
    v_fmac_f32_e32 v4, v3, v6
    s_and_not1_b32 exec_lo, exec_lo, s2
    s_cbranch_execnz .L8_ac
    s_or_b32 exec_lo, exec_lo, s2
.L8_f8:
    s_delay_alu instid0(SALU_CYCLE_1)
    s_or_b32 exec_lo, exec_lo, s1
    v_mov_b32_e32 v0, v4
    s_setpc_b64 s[30:31]
.Lend8_108:
    .p2align 8

evaluate:
    .registers vgprs=9, sgprs=33
    s_load_b128 s[0:3], s[0:1], null
    v_mov_b32_e32 v1, 0
    v_lshl_or_b32 v0, s15, 6, v0
.Lpc8_214: s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, _ZL6series - (.Lpc8_214 + 4)
    s_addc_u32 s5, s5, lit((_ZL6series - (.Lpc8_214 + 4)) >> 32)
    s_mov_b32 s32, 0
    v_lshlrev_b64 v[0:1], 2, v[0:1]
    s_waitcnt lgkmcnt(0)
    s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
    v_add_co_u32 v7, vcc_lo, s0, v0
    v_add_co_ci_u32_e64 v8, null, s1, v1, vcc_lo
    s_mov_b32 s1, 0
    s_mov_b32 s0, s2
    v_mov_b32_e32 v2, s3
    global_load_b32 v3, v[7:8], off
    s_lshl_b64 s[0:1], s[0:1], 3
    s_delay_alu instid0(SALU_CYCLE_1)
    s_add_u32 s0, s4, s0
    s_addc_u32 s1, s5, s1
.Lpc8_270: s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, _ZL6hornerPKfjf - (.Lpc8_270 + 4)
    s_addc_u32 s5, s5, lit((_ZL6hornerPKfjf - (.Lpc8_270 + 4)) >> 32)
    s_load_b64 s[0:1], s[0:1], null
    s_waitcnt lgkmcnt(0)
    v_dual_mov_b32 v0, s0 :: v_dual_mov_b32 v1, s1
    s_swappc_b64 s[30:31], s[4:5]
    global_store_b32 v[7:8], v0, off
    s_endpgm
.Lend8_2a8:
    .p2alignl 6, 0xbf9f0000  // s_code_end
    .fill 112, 4, 0xbf9f0000  // s_code_end

.section .rodata, flags=alloc, address=0x800, align=64, index=7
saxpy.kd:
    .kernel_descriptor saxpy
        .vgpr_count 8
        .kernarg_size 28
        .user_sgpr_count 15
        .user_sgpr_kernarg_segment_ptr 1
        .wavefront_size32 1
        .system_sgpr_workgroup_id_x 1
        .float_denorm_mode_32 3
        .float_denorm_mode_16_64 3
        .dx10_clamp 1
        .ieee_mode 1
        .workgroup_processor_mode 1
        .memory_ordered 1
        .forward_progress 1
        .inst_pref_size 2
    .end_kernel_descriptor
evaluate.kd:
    .kernel_descriptor evaluate
        .vgpr_count 16
        .kernarg_size 16
        .user_sgpr_count 15
        .user_sgpr_kernarg_segment_ptr 1
        .wavefront_size32 1
        .system_sgpr_workgroup_id_x 1
        .float_denorm_mode_32 3
        .float_denorm_mode_16_64 3
        .dx10_clamp 1
        .ieee_mode 1
        .workgroup_processor_mode 1
        .memory_ordered 1
        .forward_progress 1
        .inst_pref_size 2
    .end_kernel_descriptor
_ZL4sine:
    .long 0xb9500d01, 0x00000000, 0x3c088889, 0x00000000, 0xbe2aaaab, 0x00000000, 0x3f800000, 0x00000000
_ZL6cosine:
    .long 0x00000000, 0xbab60b61, 0x00000000, 0x3d2aaaab, 0x00000000, 0xbf000000, 0x00000000, 0x3f800000

.section .data.rel.ro, flags=alloc|write, address=0x2d80, align=16, index=9
_ZL6series:
.Lat9_0:
    .zero 8
.Lat9_8:
    .zero 8

.section .relro_padding, type=nobits, flags=alloc|write, address=0x2e40, index=11
    .zero 448

.section .bss, type=nobits, flags=alloc|write, address=0x3e40, index=12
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
  - .args:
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
    .sgpr_count: 18
    .sgpr_spill_count: 0
    .symbol: saxpy.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count: 4
    .vgpr_spill_count: 0
    .wavefront_size: 32
    .workgroup_processor_mode: 1
  - .args:
      - {.address_space: global, .offset: 0, .size: 8, .value_kind: global_buffer}
      - {.offset: 8, .size: 4, .value_kind: by_value}
      - {.offset: 12, .size: 4, .value_kind: by_value}
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 16
    .max_flat_workgroup_size: 64
    .name: evaluate
    .private_segment_fixed_size: 0
    .sgpr_count: 35
    .sgpr_spill_count: 0
    .symbol: evaluate.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count: 9
    .vgpr_spill_count: 0
    .wavefront_size: 32
    .workgroup_processor_mode: 1
amdhsa.target: amdgcn-amd-amdhsa--gfx1100
amdhsa.version: [1, 2]
    .end_metadata

.section .gnu.hash, type=gnu_hash, flags=alloc, address=0x710, align=8, link=.dynsym, index=3
    .hash_table buckets=1, first=1, bloom_words=1, shift=26

.section .hash, type=hash, flags=alloc, address=0x740, align=4, entry_size=4, link=.dynsym, index=4
    .hash_table buckets=6

.section .rela.dyn, type=rela, flags=alloc, address=0x7b0, align=8, link=.dynsym, index=6
    .reloc .Lat9_0, R_AMDGPU_RELATIVE64, 0, to=_ZL4sine
    .reloc .Lat9_8, R_AMDGPU_RELATIVE64, 0, to=_ZL6cosine

.section .dynamic, type=dynamic, flags=alloc|write, address=0x2d90, align=8, entry_size=16, link=.dynstr, index=10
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

.section .dynsym, type=dynsym, flags=alloc, address=0x680, align=8, link=.dynstr, index=2
    .symbol saxpy, type=function, bind=global, other=protected, end=.Lend8_90
    .symbol saxpy.kd, type=object, bind=global, other=protected, size=64
    .symbol evaluate, type=function, bind=global, other=protected, end=.Lend8_2a8
    .symbol evaluate.kd, type=object, bind=global, other=protected, size=64
    .symbol __hip_cuid_, type=object, bind=global, size=1

.section .symtab, type=symtab, align=8, link=.strtab, index=15
    .symbol saxpy.private_seg_size, section=@absolute
    .symbol saxpy.num_agpr, section=@absolute
    .symbol saxpy.num_vgpr, section=@absolute, value=0x4
    .symbol saxpy.has_dyn_sized_stack, section=@absolute
    .symbol saxpy.has_recursion, section=@absolute
    .symbol _ZL6hornerPKfjf, type=function, end=.Lend8_108
    .symbol _ZL6series, type=object, size=16
    .symbol evaluate.private_seg_size, section=@absolute
    .symbol evaluate.num_agpr, section=@absolute
    .symbol evaluate.num_vgpr, section=@absolute, value=0x9
    .symbol evaluate.has_dyn_sized_stack, section=@absolute
    .symbol evaluate.has_recursion, section=@absolute
    .symbol _ZL4sine, type=object, size=32
    .symbol _ZL6cosine, type=object, size=32
    .symbol _DYNAMIC, other=hidden
    .symbol saxpy, type=function, bind=global, other=protected, end=.Lend8_90
    .symbol saxpy.kd, type=object, bind=global, other=protected, size=64
    .symbol evaluate, type=function, bind=global, other=protected, end=.Lend8_2a8
    .symbol evaluate.kd, type=object, bind=global, other=protected, size=64
    .symbol __hip_cuid_, type=object, bind=global, size=1

.section .dynstr, type=strtab, flags=alloc, address=0x778, index=5

.section .shstrtab, type=strtab, index=16

.section .strtab, type=strtab, index=17
    .strings "", "saxpy.private_seg_size", "saxpy.num_agpr", "saxpy.num_vgpr", "saxpy.has_dyn_sized_stack"
    .strings "saxpy.has_recursion", "_ZL6hornerPKfjf", "_ZL6series", "evaluate.private_seg_size"
    .strings "evaluate.num_agpr", "evaluate.num_vgpr", "evaluate.has_dyn_sized_stack", "evaluate.has_recursion"
    .strings "_ZL4sine", "_ZL6cosine", "saxpy", "saxpy.kd", "evaluate", "evaluate.kd", "__hip_cuid_", "_DYNAMIC"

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
kHQxkZZXywYhjxYxqJhhjKxKYHjkwQKhxKzjhYWwKxWhyjjXwkhHhQJwzYqJWYWQkJqhqqhjyzqqHHyjyykjqxXYxZwhWzHjXHYWYjzzqzJkyKQwYWqWyQxZQyJxzYYWhkZqHzkWKzyyWZqHWHhYkQZxQJhHXHwZhqZYxjXxWQqyXkKwwWhjjHhjjXhjkjhjqWQqYWQWYzqwjkxWKkKQqKqQXqJWyyykhyyJKwJQjKwqzJxXhZZJXQYXWwZxkqqyyWJKxqyxYxHKKqzxKXWwXJKXqQxzJWzYWkWqYXzyqZYkYHwYZxjjWJHxWYKhxxHxxjQkZQqykQzzjQXxwWjhzhKjQqkQjJxqXKzJXQQwzxkZzJkYzwZyXkYwQQzqxyQkkJwzyJQWJzQHJWQKXkzwJqJQXyWKyzQqxWKWkwqkHYQzjXxqyZqwkjxWQyzjQXYWJXKZKyQJzxJjjKkxkZHyywKyyzxhWJzqQzKXXqwKkjjzqKQQqYzKJyZzXJwWXxwqyHYWYHQwzxYQKqXyyqWJXjyZqWxXzJJhXYQXyyKkQQhHHXzZjxqZqXqWkzqYZWQZYQqZQwZhZZYkHzYjHHKWjqZYJQYWJyjwHZwqJqXXhkqwZYXkhQwHhqWWZHzZHzjwwhYyZyJJxYkXwXZQZZKQQhWxyjZXZZKQxKqZqkqXZYqjYKWJkzWqZZxZzXYQyXJYzWXyYQqWZJZZjZXYYyWxJqHZxZWQKzqYkwqjWYkkzWwkWHhHHZJqQkXHYwYKYjWZQZzkzKXQYqKwKWyKzkZxxkYYYZHXqYzZYHZwQyYWjyJjjjqZZZJhjqHzzZZzZzwyxjZZYZYxZZzXqJQzxjZZKqJzjjQZzQZwhyHkwqkYxQHZWzyzZzZzXHkXkkkqHyzHyywhJxjxZZxjZZqzxYZYxQQzHqHwkwkxkzwQhkyWhZyXxhwkJkjkHzJjKHKHWJhZhXzyqjZXZHZZqZQwjHZJZZKZwjZhZZwjxYwwkqwXyJJYqJxJHJqQyQyxZJyyJhzY
qqwHZZZZKzZYZZqZZZkKHJjjHyJYjqxxzKKWjwJHYhXwYqwkkjwQJxjyhQzkWqZZyqhkYZZKwWZwwQZZyZYhZZqjWyqQYwWZzWWXZZqQkhzjJhhYQwWwxwWXZZHQhZjWxqqyZZZZqHwzKKJYzXYxQKJWjWjHyWqzKqQXxYkZjqXXKZxwwyqqXjYXHwYxQwzxQqwwxHwKhXqHQQzqQzKXYqwHKXJJZjzxyhyYKKyHQJKKQXzqJJQKYkzwjqJzQKWYQHyYWqXhwyzwZKwHKHXqwKxkHkywJQYXKxYWwwzzjKxhqXxYwyHQWxYYHhZZYyZZhQZxZqwkyxzHKjjYZWQZxhqzZZkZxwhwxHKYhkkWWywXjZhWHkWQwxwQZzwXZyqKjKKykQxwzhZjZHZHQHXkzXWyqHHZyQWqWKHqXkXqYzwxqkjwxQyxQYqWhWHhQHQQhJQhyKxzJZXxZzjxzqWqWKxJjkZZHjQWZHywZQhZZYkhqjKxZxYZjyJjjjWqZZZzzXXZZzkXHqyhhHyqxxZQjZQKQZyzXxyHyJzWKKZzYkjqXhQZkZWWKJyhZQqJqHYqxQJWJwzjJqKQqzzYZYzzzKJQYHZYjYwzqhWHhZKJxYXxQZwXKXhXXZqhxHKqYzwzQzZXhZQykqjwZHqYjxXKZhyjJZZQzQJyhXxZZyQJwkXYkYqHzWXJQzykKwwJQJQZWzQYqjKxzkHQxYQwJjZqzZhYxQkKkxXKkyxzhZQQQZxWZqJHZxwYyZzQXZwWkKkWjjHyxjxwQXZZKzJZZZKqkzjhWqwzXHhyyzQWkZqHZwKXyZWWKXxQZwYZkYZXzZkZZxwZQyZZjxKQZhXXKkxwJHxwYZZZhJYHqZZzqYqZhjzXzHKzHywjhZKqxyZQZZqzyYyKKkHHZYHzwjYwZHZYZZWZWzqQkyzYWWkwHhXwKwHKXyKHxKhkhkzXQYZxkXJKZyXxKyqWYhhZxQjyWYwKWqJqZZYqHZhZjQqZzZHYQHkwkYzXzYkhYYWwXXHkqhQZ
HYwHyyJWqjzZHYXHWKYKZQHkZJZZhjqzjHQHyKWxqhjWJjzxQkhYZYZZZZZZzZjhkwwYzWwhXjHkKzxwyxqWqXZQhxxXYzYzWKZQWWqyqqZjQqZkzwxxyQjJzWxWJwJZJqZjQxYWQQyyYYJKyYWxXjzyHJYyXkJxYXQxKYqZQyxJJwXzZxQqkJwzxjxxKyQZKqqJZwXWyXQwxWzjqwKXQZZzJHzYxKzKJKYyWyJxYKkKqQXjKXKYZKWyxzQXXJyXYKyzzzJWXxQZXJyXKKKQZYJwyzYKzXYqKQZYJxYXkJWZZWxKXZqxJXwQyJZKxjxYwZzJKyzYWYKKKJzYjWHjwWHhzwHhWhYqhhwhjWKWzKhjjZwhZYzZHWyjWWQQwwKHQZhkHxZxwkkJQXhjHjHHKHhjqxwZwywwwwkwJhwhwwJkkwwJhzxjhyykjhjjWXJHhzjkWhZhZhxWhZkkwqHHqkkqjkHHHHhwjkHHhwkkxkxhJhjwKwXkhjZxWYhXZQqkjzkXjWKykQzQkHxKzZWKWXjKQHkXJqzYyzYjWQZHzXQKQyjqhywjjKxhyxkkyqjHWHQhzyXhWwYYyYXHyhZXYWYWYWWxYJJJxHzykYQXQJHkzyYQwqwJYkqhwYqQXqwzZXjXWYwQZHqWyhxkHKQJYJKJZjHHqkWXXwhzXjYWyyywKzJjZXjJQkJxhXwwYQXQXHhkQZzxhxkhYykjWJHQQJqyjzwWyWqwkYzqqXKHjxzHWXqqHjQwQhWywJzXjjWjKhjzZQyyZxjhxykKzXWhzjxQZyxxJHhhhWJhYXwQjzXqwhyHWYkXqWqXhhXyZHjjhjQWwhwkqZHZyJqJqjWKQjZWKwwKkWWXjkKKZhzyzyqkJKqywYKzZKHHjXqxXqzWXKKXyXyZYJxwJqwYWWJQhZQKKJkkzkWZHxhKxQqWYQZqWhZyqxXHHyhkzXJHkxKZqywQyKhjwKJKjHzhQqZKzwJjykzjHkHJyWYYZhqhhXwWWQjHJkyWZjkwWzZkZwhz
ZjwQZzYQkhHwwKHzXxHkzxwzxzWzxkkXJWjkXKjWyxjXxZXhjwZJyXQxXZZQQjWyQxzjkJwhwZHxyJkxxykYWXkQjhkkXjYjKHZXkQXzkqkZwqQKhwxhXwQqzyjQwwXhWzqYJxhzKqyJqJzYYxZYWZzqHWXKJWqZzhZYJQjZKzZJHjKjZqxJzZWYkkYJYJkKKKHwjZKkYzjKYZWJWYJxYWjKjzWhKjHwjqjYwywWkQxhkHqKHKQjqjQyHjZzjwWHhZzyjHKxhhXzyXyJZkJwxJwzqqJYJxQWhzWXjWzqwQwwYYqYJwxxZXjYkJYJyXjKxJWZWQZZZjWhKYyWhZZyYJQjKyKzHWKywHxXXJyYzWJQjqKJjKHZkwyHhwkwHwxQYKwzhzhQYXyxhzHXwwyzkqJJQxjXXZjhZWJYZYXhZYQJxqkQYzHqWkzjQWjqqHxYwZJhKXXqZHYZQQjWQyZZKyxqXKKXkjyjZhXxKZKXQhWkwwZQyqQZWqzxYhywhwYhWhywxJwjJWWkHXXhWHJHwjxkZqYZwhKjkHQzyzZJYhHQWyHXJHzhWkKXQhkkQQJHxhQYyZxqkqhHYkKYkYWXzHWqhhwzqWWzjQHYYWhHKyYXhzqhjjxhHHXKzzzHXhYzwHQXYzhkYWhjYWkYqWhq
.end_original
// Checksum 8e561ecb: `dis -o` overwrites this file only while it is unedited.
