"""Reading every item with its answers, a range of positions at a time, in constant memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple

import orjson

from annotation.labels import GOLD, REVIEW, Final, counted, delivered, final
from projects import raw_sql
from projects.models import Project, Scheme
from projects.schemes import Conditions, Value

STRETCH = 1000
Progress = Callable[[int, int], None]


class Given(NamedTuple):
    """One stored answer. Equal values may be one object, so never change `value`."""

    scheme: str
    annotator: str
    value: Value
    purpose: str
    visibility: str
    note: str
    current: bool
    evidence: bool
    seconds: float | None
    created_at: datetime
    request: int | None
    inclusion_probability: float | None
    codebook_version: int | None  # None for a wording that was never recorded
    present: bool  # given under the scheme's present meaning
    swapped: bool | None  # a pair's second side was shown first


class Labelled(NamedTuple):
    pk: int
    position: int
    id: str
    fields: dict[str, Any]
    answers: Sequence[Given]
    machine: Mapping[str, Final] = {}  # by scheme name, the machine's labels that a contract delivers

    def answers_to(self, scheme: str) -> list[Given]:
        """Each annotator's latest answer, also from an earlier meaning that the label no longer rests on."""
        return [
            each
            for each in self.answers
            if each.scheme == scheme and each.current and each.purpose not in (GOLD, REVIEW)
        ]

    def of_earlier_meaning(self, scheme: str, label: Final) -> bool:
        """Whether the label is a decision or a consensus from before the question's meaning changed."""
        if label.origin not in (REVIEW, "consensus", "single"):
            return False
        return not counted([each for each in self.answers if each.scheme == scheme])[0].present


# Constructors that are three times as quick as calling the classes. One runs for every answer and item.
_given, _labelled = partial(tuple.__new__, Given), partial(tuple.__new__, Labelled)

CERTIFIED, UNCERTIFIED = "machine_certified", "machine_uncertified"
CORRECTED = "machine_corrected"  # certified too, but as corrected from people's labels
PROVISIONAL = "machine_provisional"  # kept by a stream, whose certificate does not cover it yet
# Hooks that fill in `Labelled.machine` on the items of a walk, with one of these origins.
DELIVERERS: list[Callable[[Project, Iterator[Labelled]], Iterator[Labelled]]] = []


def with_machine_labels(project: Project, items: Iterator[Labelled]) -> Iterator[Labelled]:
    for deliver in DELIVERERS:
        items = deliver(project, items)
    return items


def label_reader(project: Project) -> Callable[[Labelled], Mapping[str, Final]]:
    """A function that gives an item's delivered labels, by scheme name."""
    questions = [scheme.question for scheme in project.schemes.all()]
    conditions = Conditions(questions) or None

    def labels_of(item: Labelled) -> Mapping[str, Final]:
        people = {
            each.name: final(each, [answer for answer in item.answers if answer.scheme == each.name])
            for each in questions
        }
        return delivered(conditions, people, item.machine)

    return labels_of


def walk(
    project: Project,
    first: int = 0,
    end: int | None = None,
    *,
    history: bool = False,
    withdrawn: bool = False,
    progress: Progress | None = None,
) -> Iterator[Labelled]:
    """Items in the order imported. With `history`, answers that were later revised come too.

    Withdrawn items come only when asked for, and have no answers.
    """
    schemes = {scheme.pk: (scheme.name, _reader(scheme)) for scheme in project.schemes.all()}
    names = dict(project.members.values_list("pk", "name"))
    for start, stop, items in stretches(project, first, end):
        answers = defaultdict(list)
        for row in _answers(project, start, stop, history):
            item, scheme, member, stored = row[:4]
            if member not in names:  # joined since the walk began
                names = dict(project.members.values_list("pk", "name"))
            if scheme in schemes:
                name, read = schemes[scheme]
                answers[item].append(_given((name, names[member], read(stored)) + row[4:]))  # noqa: RUF005
        gone = {} if withdrawn else withdrawn_in(project, start, stop)
        for pk, position, item_id, fields in items:
            if pk not in gone:
                yield _labelled((pk, position, item_id, orjson.loads(fields), answers.get(pk, ()), {}))
        if progress:
            progress(stop, project.item_count)


def withdrawn_in(project: Project, start: int, stop: int) -> dict[int, Any]:
    """The withdrawn items in a range of positions, by id, each with its `Item.former`."""
    return dict(
        project.withdrawn().filter(position__gte=start, position__lt=stop).values_list("pk", "former")
    )


def stretches(
    project: Project, start: int = 0, end: int | None = None
) -> Iterator[tuple[int, int, list[tuple[Any, ...]]]]:
    """Ranges of positions with their items. They are short where the items are long."""
    source = "FROM projects_item WHERE project_id = %s AND position >= %s AND position < %s ORDER BY position"
    length, end = 64, project.item_count if end is None else end
    while start < end:
        length = raw_sql.items_that_fit(source, [project.pk, start, end], length)
        stop = min(start + length, end)
        yield (
            start,
            stop,
            raw_sql.fetch(f"SELECT id, position, external_id, fields {source}", [project.pk, start, stop]),
        )
        start, length = stop, min(STRETCH, 2 * length)


def _reader(scheme: Scheme) -> Callable[[str], Value]:
    question = scheme.question
    return lru_cache(256)(lambda stored: question.read(orjson.loads(stored)))


def _answers(project: Project, start: int, stop: int, history: bool) -> list[tuple[Any, ...]]:
    return raw_sql.fetch(
        f"""SELECT answer.item_id, scheme_id, answer.member_id, stored, answer.purpose, visibility, note,
            current, evidence AND answer.meaning = scheme.meaning, seconds, answer.created_at, request_id,
            inclusion_probability, NULLIF(answer.codebook_version, 0), answer.meaning = scheme.meaning,
            swapped
        FROM projects_item item
        JOIN annotation_answer answer ON answer.item_id = item.id
        LEFT JOIN projects_scheme scheme ON scheme.id = answer.scheme_id
        LEFT JOIN annotation_request request ON request.id = answer.request_id
        WHERE item.project_id = %s AND item.position >= %s AND item.position < %s
        {"" if history else "AND current"}
        ORDER BY item.position, answer.id""",
        [project.pk, start, stop],
    )
