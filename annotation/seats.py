"""Locks that keep the queue exact. On SQLite every transaction already runs alone."""

from django.db import connection

from annotation.models import Seat
from projects import bulk
from projects.models import Member, Project

_SEAT = "SELECT * FROM annotation_seat WHERE member_id = %s"


def take(member: Member) -> Seat:
    """The member's seat, locked until the transaction ends."""
    sql = _SEAT + (" FOR UPDATE" if connection.features.has_select_for_update else "")
    while not (found := list(Seat.objects.raw(sql, [member.pk]))):
        Seat.objects.bulk_create([Seat(member=member)], ignore_conflicts=True)
    return found[0]


def lock_queue(project: Project) -> None:
    """Let one transaction at a time hand out this project's work. Take a seat's lock first."""
    if connection.vendor == "postgresql":
        bulk.fetch("SELECT pg_advisory_xact_lock(%s)", [project.pk])
