"""Amounts and names as they are written for people."""

from collections.abc import Iterable
from itertools import islice


def count(amount: int, noun: str, plural: str = "") -> str:
    """An amount with its noun, which may bring its verb along: `count(n, "row is", "rows are")`."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 20) -> str:
    """The first few names, with commas between them."""
    first = list(islice(names, most + 1))
    return ", ".join([*first[:most], "…"][: len(first)])


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """`wanted`, with a number after it if that is taken."""
    known = set(taken)
    names = (wanted, *(f"{wanted} ({number})" for number in range(2, len(known) + 2)))
    return next(name for name in names if name not in known)


def project_items(items: int, withdrawn: int = 0) -> str:
    """A figure's population, with the `withdrawn` items that it still counts."""
    since = f" and the {withdrawn:,} withdrawn or replaced since" * bool(withdrawn)
    return f"the project's {count(items, 'item')}" + since
