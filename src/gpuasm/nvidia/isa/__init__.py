"""SASS instructions: targets, tables, notation and facts."""
