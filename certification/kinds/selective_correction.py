"""The corrected labeller in a project: what it may read, and what a look stores of it.

A look keeps only its labels' codes and confidences, and how it compared with the model. No word of an item is stored.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from certification.cohorts.cohort import Cohort, Wait, ids_at
from certification.cohorts.people import parents_of
from judging import embeddings, predictions
from judging.models.alignment import Judge
from judging.options import Embeddings
from labelstats import selective
from labelstats.selective.clues import MOST_LABELS
from labelstats.selective.risk_model import MOST_ITEMS
from projects.digests import digest
from projects.errors import Refusal

EMBEDDING_SECONDS = 10  # then the pass leaves its worker, and goes on later


def may_correct(cohort: Cohort) -> bool:
    """Whether the engine may try a corrector on this cohort.

    A judge's contract is about its own verdicts, which the API serves. Where display logic links two questions,
    the model's own answers to one plan the other's frame.
    """
    question = cohort.question
    if cohort.terms.get("own_labels") or not 2 <= len(question.categories or ()) <= MOST_LABELS:
        return False
    if Judge.objects.filter(scheme=cohort.scheme, labeller__name__in=cohort.names).exists():
        return False
    return not (
        cohort.parents or any(cohort.scheme in parents_of(each) for each in cohort.project.schemes.all())
    )


def clues_of(
    cohort: Cohort,
    borrowed: Sequence[int],
    positions: np.ndarray,
    names: Sequence[str],
    study: selective.StudyData,
    *,
    calling: bool,
) -> selective.Clues:
    """The clues for a study whose rows are at these `positions` of the project, and whose classes have these names."""

    def read_texts() -> selective.TextVectors | None:
        if len(positions) > MOST_ITEMS:
            return None
        gone = np.append(cohort.withdrawn, np.zeros(len(borrowed), dtype=bool))
        texts = ["" if out else text for text, out in zip(cohort.texts(borrowed), gone, strict=True)]
        return selective.TextVectors.of(texts, _embeddings(cohort, positions, texts, calling=calling))

    # A retired label is never right, so the corrector gives none, though earlier answers may teach it.
    question, offered = cohort.question, {label.name for label in cohort.question.labels}
    agrees = [
        [one in offered and question.agrees(one, other, cohort.terms.get("distance")) for other in names]
        for one in names
    ]
    # With two labels, the confidence says all that the probabilities do.
    versions = cohort.versions if len(names) > 2 and study.dev.any() else ()
    given = (predictions.probabilities(version, names) for version in versions)
    return selective.Clues(
        agrees=np.array(agrees),
        classes=study.classes[0],
        confidence=study.confidence[0],
        read_texts=read_texts,
        probabilities=[None if each is None else each[positions] for each in given],
    )


def _embeddings(
    cohort: Cohort, positions: np.ndarray, texts: list[str], *, calling: bool
) -> np.ndarray | None:
    """The texts' stored vectors. With `calling`, the missing ones are made first, or `Wait` says why they cannot be."""
    project = cohort.project
    if not Embeddings.of(project).connection:
        return None
    items = list(zip(ids_at(project, positions).tolist(), texts, strict=True))
    try:
        connection = embeddings.connection_of(project) if calling else None
        done = not connection or embeddings.fill(project, connection, items, EMBEDDING_SECONDS)
    except Refusal as error:
        advice = "Mend the connection, or choose no embedding model under Settings to go on with words alone."
        raise Wait(f"The items could not be embedded. {error}", advice) from None
    if not done:
        cohort.run.later(0, "Embedding the items.")
    chosen = Embeddings.chosen(project)
    return embeddings.stored(chosen, items) if chosen else None


def described(correction: selective.Correction, pool: np.ndarray, tiers: np.ndarray) -> dict[str, Any]:
    """What a look's plan says of its corrector. The id is a digest of the labels that it gave the pool."""
    clues = correction.study.clues
    texts = clues.texts if clues else None
    reads = ["words"] * bool(texts and texts.terms.nnz) + ["embeddings"] * bool(
        texts and texts.embeddings.any()
    )
    return {
        "id": id_of(pool, correction.study.classes[tiers, pool]),
        "tiers": correction.tiers,
        "reads": reads,
        "comparisons": [asdict(each) for each in correction.comparisons],
    }


def id_of(pool: np.ndarray, classes: np.ndarray) -> str:
    return f"c_{digest([pool.tolist(), classes.tolist()])[:10]}"


def result_of(plan: Mapping[str, Any], sources: Sequence[str], changed: int) -> dict[str, Any]:
    """A corrected look's part of its result. `changed` counts the accepted labels that are not the model's."""
    own = plan["corrector"]
    return {
        "id": own["id"],
        "sources": [sources[tier] for tier in own["tiers"]],
        "reads": own["reads"],
        "changed": changed,
        "comparisons": [{"source": sources[each["tier"]]} | each for each in own["comparisons"]],
    }
