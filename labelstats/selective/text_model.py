"""Texts as vectors of their words and embeddings, and a ridge regression on those that predicts each text unseen."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

MOST_TAUGHT = 3000
"""A fit inverts a matrix with a row for each text that it learns from."""
_MOST_CHARACTERS = 1000
_WORD = re.compile(r"\w+|[^\w\s]")
_PIECES = (3, 4, 5)
_COMMON = 0.03
"""Terms in more than this share of the texts are multiplied as a dense matrix, which is quicker."""


@dataclass(frozen=True, eq=False)
class TextVectors:
    """A row for each text, of about unit length: TF-IDF of words, pairs and parts of words, and any embedding."""

    terms: Any  # a sparse matrix
    embeddings: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str], embeddings: np.ndarray | None = None) -> "TextVectors":
        from scipy import sparse

        read = [_WORD.findall(text.strip()[:_MOST_CHARACTERS].casefold()) for text in texts]
        words, vocabulary = _counts(read)
        pairs, _ = _counts([list(pairwise(["", *each, ""])) if each else [] for each in read])
        pieces, _ = _counts([_pieces(word) for word in vocabulary])
        terms = sparse.hstack([_tf_idf(sparse.hstack([words, pairs])), _tf_idf(words @ pieces)], "csr")
        if embeddings is None:
            return cls(terms * np.float32(0.5**0.5), np.zeros((len(read), 0), np.float32))
        return cls(terms * np.float32(0.5), _centred(embeddings) * np.float32(0.5**0.5))

    def weighted(self, texts: np.ndarray, targets: np.ndarray) -> "TextVectors":
        """These vectors, with more weight on what goes with the `targets` of these `texts`, whose mean must be 0.

        That is each term, and to a lesser degree each principal axis of the embeddings.
        """
        terms = self.terms[texts]
        by_term = _stretch(
            np.bincount(terms.indices, terms.data**2, terms.shape[1]), terms.T @ targets, targets, 1
        )
        known = self.embeddings[texts]
        squares, axes = np.linalg.eigh(known.T @ known)
        by_axis = _stretch(squares.clip(0), axes.T @ (known.T @ targets), targets, 0.5)
        return TextVectors(self.terms.multiply(by_term).tocsr(), self.embeddings @ (axes * by_axis))

    def scores(self, taught: np.ndarray, targets: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Each text's prediction by kernel ridge regression on the `taught` ones, which have this much `noise`.

        A taught text gets what a fit to all the others would give it (Rasmussen and Williams 2006, equation 5.12).
        """
        from scipy.linalg import lapack

        terms, embeddings = self.terms[taught], self.embeddings[taught]
        common = np.bincount(terms.indices, minlength=terms.shape[1]) > _COMMON * len(taught)
        dense, rare = np.hstack([terms[:, common].toarray(), embeddings]), terms[:, ~common]
        kernel = dense @ dense.T + (rare @ rare.T).toarray()
        kernel[np.diag_indices(len(taught))] += noise
        root, _ = lapack.strtri(np.linalg.cholesky(kernel), lower=True)
        weights = root.T @ (root @ targets.astype(np.float32))
        scores = self.terms @ (terms.T @ weights) + self.embeddings @ (embeddings.T @ weights)
        scores[taught] = targets - weights / np.einsum("ij,ij->j", root, root)[:, None]
        return np.asarray(scores, dtype=float)


def _stretch(squares: np.ndarray, sums: np.ndarray, targets: np.ndarray, power: float) -> np.ndarray:
    """A factor for each column, from its sum of `squares` and its `sums` of products with the targets.

    Its variance is multiplied by this `power` of 1 plus its squared z-score, and all keep their former total.
    """
    by_chance = squares * (targets**2).sum(axis=1).mean()
    factors = (1 + (sums**2).sum(axis=1) / by_chance.clip(1e-6)) ** power
    return np.sqrt(factors * squares.sum() / max(squares @ factors, 1e-12)).astype(np.float32)


def _pieces(word: str) -> list[str]:
    padded = f" {word} "
    sizes = _PIECES if word.isascii() else (2, *_PIECES)  # some scripts put no space between words
    return [padded[at : at + size] for size in sizes for at in range(len(padded) - size + 1)]


def _counts(rows: list[list[Any]]) -> tuple[Any, list[Any]]:
    """How often each row has each term, and the terms."""
    from scipy import sparse

    numbers: dict[Any, int] = {}
    columns = np.fromiter((numbers.setdefault(term, len(numbers)) for row in rows for term in row), np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    counts = sparse.csr_matrix(
        (np.ones(len(columns), np.float32), columns, starts), (len(rows), len(numbers))
    )
    counts.sum_duplicates()
    return counts, list(numbers)


def _tf_idf(counts: Any) -> Any:
    counts = counts.tocsr()
    texts = np.bincount(counts.indices, minlength=counts.shape[1])
    counts, texts = counts[:, texts > 1], texts[texts > 1]  # a term of one text says nothing of another
    counts.data = (1 + np.log(counts.data)) * np.log((counts.shape[0] + 1) / texts)[counts.indices]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    counts.data = (counts.data / np.sqrt(np.bincount(rows, counts.data**2))[rows]).astype(np.float32)
    return counts


def _centred(embeddings: np.ndarray) -> np.ndarray:
    """Unit vectors, less what all have in common. A text with no embedding has zeros, and keeps them."""
    present = embeddings.any(axis=1, keepdims=True)
    centred = (embeddings - embeddings.sum(axis=0) / max(1, present.sum())) * present
    return (centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)
