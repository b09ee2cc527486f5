"""The task of an annotator with steps: attention checks among their items, and the end of their work.

A check is no item of the corpus, so it has no request. Its number among the person's checks stands in for one.
"""

from collections.abc import Callable
from random import Random
from typing import Any

from django.http import Http404

from annotation import assignment, qualifying, queue, routing, turns
from annotation.crowd import known, participants
from annotation.crowd.models import FAILED_ROUND, Ending, Participant
from annotation.crowd.options import MAX_KNOWN, AttentionChecks, ClosingSurvey, KnownItem
from annotation.crowd.participants import TASK
from annotation.models import MemberState
from annotation.options import Assignment
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict

FIRST_ID = 2**52  # above every request's id, and exact in JavaScript
TEXTS = 2**14  # ids for each check, by which its text is known
Task = dict[str, Any]


def is_check(request_id: int) -> bool:
    return request_id >= FIRST_ID


def _plan(actor: Actor) -> list[tuple[int, KnownItem]]:
    """This person's checks, each with how many items come before it: one at random in each equal stretch."""
    options = AttentionChecks.of(actor.project)
    if not options.number:
        return []
    quota = Assignment.of(actor.project).quota(actor.person)
    total = options.every * options.number if quota is None else min(quota, actor.project.item_count)
    rng, stretch = Random(f"checks:{actor.project.seed}:{actor.person.pk}"), total / options.number
    chosen = rng.sample(options.items, options.number)
    return [(max(1, int((place + rng.random()) * stretch)), item) for place, item in enumerate(chosen)]


def next_task(actor: Actor, state: MemberState, from_queue: Callable[[], Task | None]) -> Task | None:
    """A check if one is due, or else the queue's task. Needs the `MemberState` lock."""
    participant = participants.of(actor)
    if participant is None:
        return from_queue()
    if (due := participants.stage(participant)) != TASK:
        raise participants.detour(actor.project, due)
    queue.require_open(actor.project)
    number, plan = len(participant.checks), _plan(actor)
    left = plan[number:]
    if not (is_due := left and state.request_id is None and state.answered >= left[0][0]):
        try:
            if task := from_queue():
                return task
        except Conflict:
            if not participant.by_link or qualifying.standing(actor.person).state != qualifying.FAILED:
                raise
            participants.end(participant, Ending.SCREENED_OUT, FAILED_ROUND)
            turns.save_state(state)
            return None
    turns.save_state(state)
    if not is_due and (not state.answered or _more_is_coming(actor, state, participant)):
        return None
    if left:  # when the work runs out early, the remaining checks still come
        return _task(actor, state, number, left[0][1])
    if _work_is_over(actor, state, participant):
        participants.finish(participants.saved(actor), TASK)
    return None


def _more_is_coming(actor: Actor, state: MemberState, participant: Participant) -> bool:
    """Whether the queue is empty only because it is being rebuilt, or was paused while this person was at work.

    What was paused before they came was never part of their task.
    """
    project = actor.project
    return not _has_done_share(actor, state) and (
        assignment.behind(project) or routing.paused_since(project, actor.person, participant.arrived_at)
    )


def _has_done_share(actor: Actor, state: MemberState) -> bool:
    quota = Assignment.of(actor.project).quota(actor.person)
    return quota is not None and state.answered >= quota


def _work_is_over(actor: Actor, state: MemberState, participant: Participant) -> bool:
    """Whether an empty queue ends the task. A worker never waits, but a colleague waits for what contracts ask."""
    if participant.by_link:
        return True
    over = Assignment.of(actor.project).order != "engine" or _has_done_share(actor, state)
    return over and TASK not in participant.done and ClosingSurvey.of(actor.project).on


def _id_of(actor: Actor, number: int, item: KnownItem) -> int:
    """A check's id says whose it is, its number and its text, since a manager may edit the checks meanwhile."""
    return (
        FIRST_ID + (actor.person.pk * MAX_KNOWN + number) * TEXTS + int(digest(item.fields)[:8], 16) % TEXTS
    )


def _task(actor: Actor, state: MemberState, number: int, item: KnownItem) -> Task:
    request_id = _id_of(actor, number, item)
    return {
        "request": request_id,
        "item": known.shown(actor, item, str((request_id - FIRST_ID) // TEXTS)),
        "schemes": [scheme.name for scheme in actor.schemes],
        "codebook": {scheme.name: scheme.codebook_version for scheme in actor.schemes},
        **{name: {} for name in ("suggestions", "earlier_values", "values", "notes")},
        **dict.fromkeys(("awaiting_suggestions", "hint_available"), False),
        **dict.fromkeys(("version", "qualifying", "swapped")),
        "answered": state.answered,
    }


def suppose_passed(actor: Actor) -> None:
    """Mark the check on screen as passed, in a rehearsal that is rolled back."""
    participant = participants.saved(actor)
    participant.checks.append(True)
    participant.save(update_fields=["checks"])


def mark(actor: Actor, request_id: int, values: object, *, skipped: bool = False) -> None:
    """Mark the first answer to a check. A skip fails it. Needs the `MemberState` lock."""
    queue.require_open(actor.project)
    owner, number = divmod((request_id - FIRST_ID) // TEXTS, MAX_KNOWN)
    participant, plan = participants.of(actor), _plan(actor)
    if participant is None or owner != actor.person.pk or number > len(participant.checks):
        raise Http404("There is no such request.")
    if number < len(participant.checks):
        return
    if number >= len(plan) or request_id != _id_of(actor, number, plan[number][1]):
        return  # it was edited while it was on their screen, so they get the new one instead
    participant = participants.saved(actor)
    participant.checks.append(not skipped and known.is_right(actor, plan[number][1], values))
    participant.save(update_fields=["checks"])
    if known.too_many(participant.checks, AttentionChecks.of(actor.project).mistakes_allowed):
        participants.end(participant, Ending.SCREENED_OUT, "Failed too many attention checks")
