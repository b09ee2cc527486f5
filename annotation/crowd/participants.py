"""Where an annotator stands among a project's steps, and the check that keeps them from all else until then."""

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext

from annotation import round_tasks
from annotation.crowd.models import Ending, Participant
from annotation.crowd.options import SECTIONS, Briefing, ClosingSurvey, Consent, OpeningSurvey, Practice
from annotation.models import Request
from projects import raw_sql
from projects.access import Actor, Detour
from projects.errors import Conflict
from projects.models import Project, Role
from projects.signals import team_changed

TASK, END = "task", "end"
Before = Consent | Briefing | OpeningSurvey | Practice


def in_use(project: Project) -> bool:
    """Whether the project has a crowd or a step, or has had one. It costs no query."""
    return any(each.section in project.settings for each in SECTIONS)


def of(actor: Actor) -> Participant | None:
    """The actor's record, which is unsaved until they take a step. Only annotators have steps."""
    member = actor.member
    if member is None or member.role != Role.ANNOTATOR or not in_use(actor.project):
        return None
    found = raw_sql.first(Participant, "member_id = %s", [member.pk]) or Participant()
    found.member, found.project = member, actor.project
    return found


def saved(actor: Actor) -> Participant:
    """The same record, stored. Needs the `MemberState` lock."""
    if (participant := of(actor)) is None:
        raise Conflict("You have no steps to take in this project.")
    if participant._state.adding:
        participant.save(force_insert=True)
    return participant


def before_task(project: Project) -> list[Before]:
    middle: list[Before] = [Briefing.of(project), survey := OpeningSurvey.of(project)]
    steps = [Consent.of(project), *(reversed(middle) if survey.first else middle), Practice.of(project)]
    return [step for step in steps if step.on]


def stage(participant: Participant) -> str:
    """The name of the step that is due, or `TASK`, or `END`."""
    if participant.ending:
        return END
    project, done = participant.project, participant.done
    consent = Consent.of(project)
    if consent.on and participant.consent_version != consent.version:
        return Consent.section
    if TASK not in done:
        due = (step.section for step in before_task(project) if step.section not in (Consent.section, *done))
        return next(due, TASK)
    if ClosingSurvey.section not in done and ClosingSurvey.of(project).on:
        return ClosingSurvey.section
    return TASK


def require_steps(actor: Actor) -> None:
    """Refuse an annotator who has a step to take first, or whose part has ended."""
    if (participant := of(actor)) and (due := stage(participant)) != TASK:
        raise detour(actor.project, due)


def detour(project: Project, due: str) -> Detour:
    address = reverse("step", args=[project.slug])
    if due == END:
        return Detour(gettext("Your part in this project has ended."), address)
    words = gettext("First take this project’s %(step)s step, at %(address)s.")
    return Detour(words % {"step": due.replace("_", " "), "address": address}, address)


def end(participant: Participant, ending: Ending, reason: str = "") -> None:
    """End the person's part, unless it has ended, and put what they hold back in the queue."""
    now = timezone.now()
    values = {"ending": ending.value, "reason": reason[:200], "ended_at": now}
    if ended := Participant.objects.filter(pk=participant.pk, ending="").update(**values):
        vars(participant).update(values)
    else:
        participant.refresh_from_db(fields=list(values))
    held = Request.objects.filter(member=participant.pk, status=Request.Status.OPEN)
    round_tasks.take_back(held, "The person's part has ended.")
    held.update(member=None, free_at=now)
    if ended:
        team_changed.send(Project, project=participant.project)


def finish(participant: Participant, step: str) -> None:
    """Record a finished step. A worker's last one completes their part, and a colleague may go on labelling."""
    if step not in participant.done:
        participant.done.append(step)
        participant.save(update_fields=["done"])
    if participant.by_link and TASK in participant.done and stage(participant) == TASK:
        end(participant, Ending.COMPLETED)
