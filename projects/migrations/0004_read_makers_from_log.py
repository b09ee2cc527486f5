"""The log says who made each key, link and webhook, and who lost a role. Give the rows what it says."""

import re
from datetime import timedelta
from typing import Any

from django.db import migrations
from django.utils import timezone

from projects.digests import digest

RANK = {"": -1, "annotator": 0, "reviewer": 1, "manager": 2}
ONE_REQUEST = timedelta(seconds=5)


def read_roles(apps: Any, schema_editor: Any) -> None:
    Event, Member = (apps.get_model("projects", name) for name in ("Event", "Member"))
    roles: dict[str, str] = {}
    for event in Event.objects.filter(action__in=["member.enrolled", "member.removed"]).order_by("id"):
        number, role = re.findall(r"member (\d+)(?: the (\w+) role)?", event.summary)[0]
        before, roles[number] = roles.get(number, ""), role
        lowered = {"lowered_at": event.created_at} if RANK[role] < RANK[before] or not role else {}
        own_role = before if event.via == "site operator" else None
        Member.objects.filter(pk=number, project=event.project_id).update(own_role=own_role, **lowered)


def read_makers(apps: Any, schema_editor: Any) -> None:
    Event, ApiKey, Invitation, Webhook = (
        apps.get_model("projects", name) for name in ("Event", "ApiKey", "Invitation", "Webhook")
    )

    def find_maker(row: Any, within: timedelta, **logged: str) -> None:
        # Links are logged just before they are made, and the others just after. The other side is someone else's.
        times = sorted((row.created_at, row.created_at + within))
        events = Event.objects.filter(project=row.project_id, created_at__range=times, **logged)
        event = min(events, key=lambda each: abs(each.created_at - row.created_at), default=None)
        row.maker = event and event.member
        row.save(update_fields=["maker"])

    def outlived(row: Any) -> Any:
        return row.maker and not (row.maker.active and row.maker.role == "manager")

    for key in ApiKey.objects.all():
        find_maker(key, ONE_REQUEST, summary=f'Created the API key "{key.name}".')
        if not key.member_id and not key.revoked_at and outlived(key):
            key.revoked_at = timezone.now()
            key.save(update_fields=["revoked_at"])
    for link in Invitation.objects.filter(user=None).exclude(project=None):
        find_maker(
            link, -ONE_REQUEST, action="invitation.created", summary__endswith=f"the {link.role} role."
        )
        if outlived(link):
            Invitation.objects.filter(pk=link.pk).update(uses_left=0)
    for webhook in Webhook.objects.all():
        find_maker(webhook, ONE_REQUEST, summary=f"Added webhook {webhook.pk}.")
    for link in Invitation.objects.exclude(user=None):
        link.account_digest = digest([link.user.password, link.user.email])
        link.save(update_fields=["account_digest"])


class Migration(migrations.Migration):
    dependencies = [("projects", "0003_who_made_what")]

    operations = [migrations.RunPython(read_roles), migrations.RunPython(read_makers)]
