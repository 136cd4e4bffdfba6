"""The rules of AMD's waits and wait states: checking code against them, and mending it."""
