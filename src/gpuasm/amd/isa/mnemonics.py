"""The instructions that read or set the program counter, or end a wave, under all of their names."""

READS_PC = ("s_getpc_b64", "s_get_pc_i64")
ADDS_TO_PC = "s_add_pc_i64"
SETS_PC = ("s_setpc_b64", "s_set_pc_i64", ADDS_TO_PC)
CALLS = ("s_swappc_b64", "s_swap_pc_i64", "s_call_b64", "s_call_i64", *SETS_PC)
#: The instruction after one of these runs only if something leads there.
FINAL = ("s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done", "s_branch", *SETS_PC)
