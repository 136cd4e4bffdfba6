"""Reads the names of the check's rules, as `.allow` and `--allow` give them."""

from collections.abc import Collection

from gpuasm.source.diagnostics import nearest
from gpuasm.source.statement import Statement


def unknown_rule(rule: str, known: Collection[str]) -> str:
    hint = nearest(rule, known) or "; a finding ends with the name of its rule"
    return f"there is no rule {rule}{hint}"


def read_rules(statement: Statement, known: Collection[str]) -> list[str]:
    """One or more, parted by commas."""
    rules: list[str] = []
    while not rules or statement.accept(","):
        rule = statement.word().lower()
        if rule not in known:
            raise statement.error(unknown_rule(rule, known))
        rules.append(rule)
    return rules
