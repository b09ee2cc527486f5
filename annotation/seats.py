"""Locks that keep the queue exact. On SQLite every transaction already runs alone."""

from annotation.models import Seat
from projects import bulk, rows
from projects.models import Item, Member


def take(member: Member) -> Seat:
    """The member's seat, locked until the transaction ends."""
    while not (seat := rows.first(Seat, f"member_id = %s{rows.locking()}", [member.pk])):
        Seat.objects.bulk_create([Seat(member=member)], ignore_conflicts=True)
    return seat


def save_place(seat: Seat) -> None:
    bulk.execute(
        """UPDATE annotation_seat SET request_id = %s, answered = %s, started = %s, cursor = %s, cursor_stamp = %s
        WHERE member_id = %s""",
        [seat.request_id, seat.answered, seat.started, seat.cursor, seat.cursor_stamp, seat.pk],
    )


def lock_item(item_id: int) -> Item:
    return rows.select(Item, f"id = %s{rows.locking()}", [item_id])[0]
