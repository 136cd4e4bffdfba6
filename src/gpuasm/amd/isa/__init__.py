"""AMD instructions: processors, tables, notation and facts."""
