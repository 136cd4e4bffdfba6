"""Control flow, liveness and findings over decoded instructions, for either vendor."""
