"""A contract's status for people: a word, its colour, and the answer in one sentence."""

from typing import NamedTuple

from certification.kinds import KINDS
from certification.models import Status


class Badge(NamedTuple):
    word: str
    tone: str
    answer: str


UNMET: dict[str, tuple[str, str]] = {
    Status.VIOLATED: ("bad", "The promise does not hold."),
    Status.STALE: ("warn", "The result is out of date."),
    Status.INSUFFICIENT: ("", "There is no final result yet."),
    Status.INFEASIBLE: ("warn", "This cannot be shown as things stand."),
}


def badge(kind_name: str, status: str) -> Badge:
    """Only a promise that holds is green. An estimate may be bad news, and some kinds promise nothing."""
    kind = KINDS[kind_name]
    if status != Status.MET:
        return Badge(Status(status).label, *UNMET[status])
    if not kind.certifies and kind.accepts:
        return Badge("Uncertified", "warn", "Nothing is promised about these labels.")
    if not kind.certifies:
        return Badge("Forecast", "warn", "The forecast is ready.")
    if kind.pools:
        return Badge("Ready", "info", "The estimate is ready.")
    holds = "The accepted machine labels can be used." if kind.accepts else "The promise holds."
    return Badge(Status.MET.label, "good", holds)


def status_word(kind_name: str, status: str) -> str:
    """The status as commands print it: its value in the API, except that an estimate is ready."""
    return "ready" if status == Status.MET and kind_name in KINDS and KINDS[kind_name].pools else status
