"""Spans as one BIO tag a token, which makes chance correction possible.

Most tokens are easy, so it flatters.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable

import numpy as np

from labelstats.agreement.alpha import Clusters, tally_alpha, tally_fleiss
from labelstats.agreement.documents import Document
from labelstats.agreement.ratings import Tally
from labelstats.estimate import Estimate
from labelstats.span_matching import Span

# Punctuation, and each character of a script written without spaces, is a token of its own.
# `\w+` would cut Hindi or vowelled Arabic words at every combining mark.
_ALONE = (
    r"!-/:-@\[-`{-~\u00a1\u00ab\u00bb\u00bf\u060c\u061b\u061f\u0964\u2010-\u2027"
    r"\u0e00-\u0eff\u3001-\u30ff\u3400-\u9fff\uff01-\uff65"
)
_TOKEN = re.compile(rf"[{_ALONE}]|[^\s{_ALONE}]+")
OUTSIDE = 0


class TokenTagger:
    """Tags each document as it arrives. Tokens of a document that got the same tags are kept once."""

    def __init__(self) -> None:
        self._labels: dict[Hashable, int] = {}
        self._item, self._code, self._group, self._repeats = (array("i") for _ in range(4))

    def add(self, number: int, document: Document) -> None:
        tokens = [token.span() for token in _TOKEN.finditer(document.text)]
        starts, ends = [start for start, _ in tokens], [end for _, end in tokens]
        tagged = [self._tags(spans, starts, ends) for spans in document.spans.values()]
        for tags, repeats in Counter(zip(*tagged, strict=True)).items():
            self._item.extend([len(self._group)] * len(tags))
            self._code.extend(tags)
            self._group.append(number)
            self._repeats.append(repeats)

    def kappa_and_alpha(self, level: float) -> tuple[Estimate, Estimate]:
        """Fleiss' kappa and nominal alpha over all tokens. Documents, not tokens, are the sample."""
        counted = Tally.of(np.asarray(self._item), np.asarray(self._code), 2 * len(self._labels) + 1)
        clusters = Clusters(np.asarray(self._group), np.asarray(self._repeats, dtype=np.int64))
        return (
            tally_fleiss(counted, level=level, clusters=clusters),
            tally_alpha(counted, "nominal", (), level=level, clusters=clusters),
        )

    def _tags(self, spans: list[Span], starts: list[int], ends: list[int]) -> list[int]:
        """A span tags every token that it touches. Where one person's spans overlap, the longest wins."""
        tags = [OUTSIDE] * len(starts)
        for start, end, label in sorted(spans, key=lambda span: (span[1] - span[0], span[0], str(span[2]))):
            first, stop = bisect_right(ends, start), bisect_left(starts, end)
            if first < stop:
                begin = 2 * self._labels.setdefault(label, len(self._labels)) + 1
                tags[first:stop] = [begin] + [begin + 1] * (stop - first - 1)
        return tags
