"""A sign of error that costs no human label: a text worded unlike the others that got the same machine label."""

import re
from collections.abc import Iterable

import numpy as np

from labelstats.selective.riskmodel import doubt

MOST_ITEMS, _MOST_CHARACTERS = 50_000, 1000
"""Larger corpora go without this sign, and only the start of a text is read: planning must stay quick."""
_WORD = re.compile(r"\w+|[^\w\s]")
_PRIOR_USES = 10
"""A word counts in full once it is used much more often than this."""


def oddness(texts: Iterable[str], classes: np.ndarray) -> np.ndarray | None:
    """How far each text's words point away from its class, as the logit of its rank within that class.

    The words' weights are those of naive Bayes, fitted to the machine's labels of all the other texts.
    Items of class -1 get 0. The texts are not read where there are too many, or only one class.
    """
    present = np.unique(classes[classes >= 0])
    if len(classes) > MOST_ITEMS or len(present) < 2:
        return None
    item, word = _uses(text if label >= 0 else "" for text, label in zip(texts, classes, strict=True))
    _, pair, pairs = np.unique(
        word * (present[-1] + 1) + classes[item], return_inverse=True, return_counts=True
    )
    usual = (np.bincount(classes + 1)[1:] / (classes >= 0).sum())[classes[item]]
    share = (pairs[pair] - 1 + _PRIOR_USES * usual) / (np.bincount(word)[word] - 1 + _PRIOR_USES)
    weight = np.log(share / (1 - share) * (1 - usual) / usual)
    lengths = np.bincount(item, minlength=len(classes)).clip(1)
    # Rounded, so that texts which differ in nothing that counts are tied.
    support = (np.bincount(item, weight, len(classes)) / np.sqrt(lengths)).round(9)
    ranks = np.zeros(len(classes))
    for label in present:
        ranks[classes == label] = doubt(support[classes == label])
    return ranks


def _uses(texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """An item and a word's number for each word that a text uses."""
    numbers: dict[str, int] = {}
    used = [
        np.fromiter({numbers.setdefault(word, len(numbers)) for word in _words(text)}, int) for text in texts
    ]
    return np.repeat(np.arange(len(used)), [len(each) for each in used]), np.concatenate(used)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.strip()[:_MOST_CHARACTERS].casefold())
