"""What a paid crowd and its manager do to a project."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from annotation.crowd import arrival, steps
from tests.cast import Person
from tests.histories.actions import SKIPS, action, there_is_work

CONSENT = {"text": "We store your answers."}
SURVEY = {
    "questions": [{"name": "adult", "description": "Adult?", "labels": ["yes", "no"], "accept": ["yes"]}]
}


def _arrive(world):
    project, name = world.project, f"id{next(world.numbers)}"
    project.refresh_from_db()
    arrival.enter(project, arrival.Visitor(name, {}, signed=False))
    return Person(project.participants.get(platform_id=name).member)


def _take(worker, **sent):
    steps.take(
        worker.actor, **{"version": steps.current(worker.actor)["version"], "values": {}, "notes": {}} | sent
    )


def _row(world, worker):
    return next(
        row for row in world.call("get", "crowd/workers")["results"] if row["member"] == worker.member.pk
    )


@action(
    2,
    there_is_work,
    share=(3, 25),
    ending=("completed", "completed", "timed_out", "no_consent", "screened_out"),
)
def a_worker_takes_part(world, share, ending):
    """The steps are up only meanwhile, since they would stop the team too."""
    crowd = {
        "open": True,
        "places": world.call("get", "crowd")["places_taken"] + 1,
        "reward": 1,
        "bonus_per_item": 0.1,
    }
    limit = {"items_per_person": share}
    world.call(
        "patch", "settings", {"crowd": crowd, "consent": CONSENT, "survey": SURVEY, "assignment": limit}
    )
    worker = _arrive(world)
    assert world.call("get", "crowd")["link"] != world.call("post", "crowd/link")["link"]
    _take(worker, agree=ending != "no_consent")
    if ending != "no_consent":
        _take(worker, values={"adult": "no" if ending == "screened_out" else "yes"})
    if ending in ("completed", "timed_out"):
        team, world.people = world.people, [worker]
        world.work(share if ending == "completed" else 1, SKIPS["nothing"])
        world.people = team
    if _row(world, worker)["status"] == "working":  # they walk away, perhaps with an item on their screen
        world.project.participants.filter(ending="").update(arrived_at=timezone.now() - timedelta(days=1))
        with transaction.atomic():
            world.project.lock()
            arrival.free_a_place(world.project)
    row = _row(world, worker)
    assert row["status"] == ending or ending in ("completed", "timed_out")  # the work may run out, or be none
    assert row["status"] != "working" and not world.waiting().filter(member=worker.member).exists()
    removed = {"consent": {"text": ""}, "survey": {"questions": []}, "assignment": {"items_per_person": None}}
    world.call("patch", "settings", {"crowd": {"open": False}} | removed)


def _completed(world):
    return world.project.participants.filter(ending="completed", member__active=True)


@action(1, lambda world: _completed(world).exists())
def reject_a_worker(world):
    worker, taken = _completed(world).last(), world.call("get", "crowd")["places_taken"]
    world.call("post", f"members/{worker.pk}/rejection?confirm=true", {})
    assert world.call("get", "crowd")["places_taken"] == taken - 1


@action(1, lambda world: _completed(world).filter(payment=None).exists())
def pay_the_workers(world):
    due = list(_completed(world).filter(payment=None).order_by("pk").values_list("platform_id", flat=True))
    number = world.call("post", "crowd/payments")["number"]
    assert world.call("get", f"crowd/payments/{number}/approve.txt").text.split() == due
    assert world.call("get", "crowd")["workers_due"] == 0
