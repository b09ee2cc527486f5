"""The item ahead: what the queue will give a person after their present item, so that a page can show it at once.

It is found by a rehearsal that is rolled back, and it is only promised. The real claim comes with the answer, as
for any client, so no count, budget, sample or exposure knows of it. Colleagues pass over a promised item while
there is other work of its kind, and take it when there is none.
"""

from contextlib import suppress
from datetime import timedelta

from django.db import OperationalError, transaction
from django.http import Http404
from django.utils import timezone

from annotation import gate, labelling, qualifying, queue, routing, turns
from annotation.crowd import checks
from annotation.labelling import Task
from annotation.models import MemberState, Purpose, Request
from projects import raw_sql
from projects.access import Actor
from projects.errors import Conflict

PROMISED_FOR = timedelta(minutes=15)
SENT = ("item", "swapped", "schemes", "codebook", "earlier_values")  # the same for every kind of task


def add_to(actor: Actor, task: Task | None) -> None:
    """Give a task that has just been served its `ahead`, which is None where the page must wait for the reply.

    Call it after the serving has committed. Two people who each held one pending item and waited for the other's
    would deadlock.
    """
    if not task:
        return
    task["ahead"] = None
    decides_what_follows = task["qualifying"] or gate.gives_feedback(actor.project)
    if not decides_what_follows:
        with suppress(OperationalError):  # the answer is saved, so a busy database must not fail the reply
            task["ahead"] = _promise(actor, task["request"])


@transaction.atomic
def _promise(actor: Actor, request_id: int) -> Task | None:
    state = turns.lock_state(actor.person)
    with transaction.atomic():
        try:
            task = _rehearse(actor, state, request_id)
        except (Conflict, Http404):  # such as a step that is due, which the real call will report
            task = None
        transaction.set_rollback(True)
    raw_sql.execute(
        "UPDATE annotation_memberstate SET promised_item = %s, promised_until = %s WHERE member_id = %s",
        [task and task.get("item_id"), raw_sql.db_time(timezone.now() + PROMISED_FOR), state.pk],
        often=True,
    )
    return task and {key: task[key] for key in SENT}


def _rehearse(actor: Actor, state: MemberState, request_id: int) -> Task | None:
    """The task that would follow an answer to this request. It writes, so the caller rolls it back."""
    if checks.is_check(request_id):
        checks.suppose_passed(actor)
    else:
        _suppose_answered(actor, state, request_id)

    def from_queue() -> Task | None:
        page = queue.claim(actor, state, promises=True)
        if page and routing.gives_away(actor, page[0].item_id):
            raise Conflict("This item reveals an answer, so it must be recorded before it is sent.")
        return labelling.form_of(actor, page) | {"item_id": page[0].item_id} if page else None

    return checks.next_task(actor, state, from_queue)


def _suppose_answered(actor: Actor, state: MemberState, request_id: int) -> None:
    request = raw_sql.get(Request, request_id)
    if request.status != Request.Status.OPEN:
        raise Conflict("Another tab has moved on.")
    page = queue.page_of(actor, request)
    for each in page:
        queue.close(each, Request.Status.DONE)
    state.request_id = None
    if state.promised_item == request.item_id:
        state.promised_item = None
    if request.purpose == Purpose.PILOT:  # it uses up no turn
        return
    turns.note_unanswered(request, [(each.pk, each.meaning) for each in turns.on_page(actor.schemes, page)])
    if request.purpose == Purpose.GOLD:
        qualifying.count_answers(actor, state)
    elif not raw_sql.fetch(
        "SELECT 1 FROM annotation_answer WHERE item_id = %s AND member_id + 0 = %s AND request_id IS NOT NULL",
        [request.item_id, state.pk],
        often=True,
    ):
        state.answered += 1
