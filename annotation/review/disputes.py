"""Keeping the review queue up to date: as each answer is saved, and by a job after imports and label changes."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from annotation import labels, queue
from annotation.models import Answer, Dispute, Purpose, Request
from projects import raw_sql
from projects.access import Actor
from projects.jobs import Run, job
from projects.models import Item, Project, Scheme
from projects.schemes import Question

ITEMS_A_STEP = 1000

_OPEN = """INSERT INTO annotation_dispute (project_id, item_id, scheme_id, sent, note)
SELECT %(project)s, %(item)s, %(scheme)s, FALSE, '' WHERE NOT EXISTS (
    SELECT 1 FROM annotation_answer
    WHERE item_id = %(item)s AND scheme_id = %(scheme)s AND request_id IS NULL AND "current" AND purpose = 'review'
    AND (meaning = %(meaning)s OR NOT %(present)s))
ON CONFLICT DO NOTHING"""
_CLOSE = "DELETE FROM annotation_dispute WHERE item_id = %(item)s AND scheme_id = %(scheme)s AND NOT sent"


def watched(schemes: Sequence[Scheme]) -> Sequence[Scheme]:
    """The schemes whose disagreements are reviewed. Free text beside other questions is a comment, so it is not."""
    return [scheme for scheme in schemes if not scheme.question.free_text] or schemes


def differ(question: Question, votes: Sequence[labels.VoteRow]) -> bool:
    distinct = {repr(vote.stored): vote.stored for vote in labels.counted(votes)}.values()
    return any(not question.agrees(a, b) for a, b in combinations(map(question.read, distinct), 2))


def follow_answers(
    actor: Actor, request: Request | None, answers: Sequence[Answer], others: Sequence[Answer], **_: Any
) -> None:
    item_id = (request or answers[0]).item_id
    conditional = any(scheme.question.options.display_logic for scheme in actor.schemes)
    if request is None:  # a decision
        Dispute.objects.filter(item=item_id, scheme=answers[0].scheme_id).delete()
    if conditional and (request is None or others):  # one label may show or hide other questions
        _update(actor.schemes, Item.objects.filter(pk=item_id))
    elif request and others and request.purpose != Purpose.GOLD:
        for scheme in watched(actor.schemes):
            if request.asks(scheme.pk) or any(answer.scheme_id == scheme.pk for answer in answers):
                votes = [
                    labels.row_of(scheme, each) for each in (*answers, *others) if each.scheme_id == scheme.pk
                ]
                _set(scheme, item_id, votes, disputed=differ(scheme.question, votes))


def _set(scheme: Scheme, item_id: int, votes: Sequence[labels.VoteRow], *, disputed: bool) -> None:
    """Open or close a dispute. A decision from an earlier meaning does not settle answers under the present one."""
    where = {"project": scheme.project_id, "item": item_id, "scheme": scheme.pk, "meaning": scheme.meaning}
    raw_sql.execute(_OPEN if disputed else _CLOSE, where | {"present": any(vote.present for vote in votes)})


@transaction.atomic
def send(actor: Actor, item: Item, scheme: Scheme, note: str = "") -> Dispute:
    """Ask for a review, even of an item on which people agree or that has been decided."""
    queue.require_open(actor.project)
    asked = {"project": actor.project, "sent": True, "note": note}
    dispute, _ = Dispute.objects.update_or_create(item=item, scheme=scheme, defaults=asked)
    actor.log("review.send", f"Sent an item for review on {scheme.name}.")
    return dispute


@job("Find disagreements", routine=True)
def rescan(run: Run) -> None:
    """Rebuild the review queue, after answers were imported or labels were merged."""
    schemes = list(run.project.schemes.all())
    for start in range(run.state.get("next", 0), run.project.item_count, ITEMS_A_STEP):
        with run.step():
            _update(schemes, run.project.items.filter(position__gte=start, position__lt=start + ITEMS_A_STEP))
            run.state["next"] = start + ITEMS_A_STEP
        raw_sql.let_others_write()


def _update(schemes: Sequence[Scheme], items: QuerySet[Item]) -> None:
    waiting = set(Dispute.objects.filter(item__in=items).values_list("item", "scheme"))
    by_id = {scheme.pk: scheme for scheme in watched(schemes)}
    given = labels.rows_of(by_id.values(), Answer.objects.standing().filter(item__in=items))
    for item_id, scheme_id in sorted(waiting | given.keys()):
        if scheme := by_id.get(scheme_id):
            votes = given[item_id, scheme_id]
            open_ = labels.decision(votes) is None and differ(scheme.question, votes)
            disputed = open_ and not _is_hidden(scheme, schemes, item_id)
            if disputed != ((item_id, scheme_id) in waiting):
                _set(scheme, item_id, votes, disputed=disputed)


def _is_hidden(scheme: Scheme, schemes: Sequence[Scheme], item_id: int) -> bool:
    return bool(scheme.question.options.display_logic) and scheme in labels.hidden_on(schemes, item_id)


def follow_scheme(scheme: Scheme, **_: Any) -> None:
    if scheme.answers.exists():
        rescan.ensure_queued(scheme.project)


def follow_exclusion(project: Project, **_: Any) -> None:
    rescan.ensure_queued(project)
