"""Amounts as they are written in sentences."""


def count(amount: int, noun: str, plural: str = "") -> str:
    """The noun may bring its verb along: `count(n, "row is", "rows are")`."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"
