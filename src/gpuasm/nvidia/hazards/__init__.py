"""The rules of SASS scheduling: checking code against them, and scheduling it."""
