"""A person's and their team's progress, read at the same cost for any size, and why a person has no work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Count, QuerySet, Sum
from django.utils.translation import gettext, ngettext

from annotation import assignment, qualifying
from annotation.models import MemberState, PendingItem, Purpose, Request
from annotation.options import Assignment
from projects.access import Actor, projects_of
from projects.aims.guide import people_label_all
from projects.models import Member, Project, User

PENDING_READ = 2000
# Hooks that say why a higher app has no work to give, or return "". Each idle page calls them every few seconds.
NO_WORK_REASONS: list[Callable[[Actor], str]] = []


@dataclass(frozen=True)
class Progress:
    project: Project
    member: Member | None  # the site's operator sees projects that they have not joined
    mine: int
    team: int = 0

    @cached_property
    def my_withdrawn(self) -> int:
        """How many of `mine` have left the project since. That work was done, so it still fills a quota."""
        return on_withdrawn(self.project).get(self.member.pk, 0) if self.member else 0

    @property
    def my_goal(self) -> int | None:
        """The number of items that the person should label, if they have a quota or everyone labels everything."""
        options, items = Assignment.of(self.project), self.project.size + self.my_withdrawn
        quota = options.quota(self.member) if self.member else None
        if quota is not None:
            return min(quota, items)
        return items if self._every_item and options.everyone_labels_everything else None

    @cached_property
    def _every_item(self) -> bool:
        """Whether people are to label every item, with none left to a model."""
        return Assignment.of(self.project).order != "engine" and people_label_all(self.project)

    @cached_property
    def team_goal(self) -> int | None:
        """The number of labels that the settings ask for, or more where labelled items have open questions left."""
        options = Assignment.of(self.project)
        if not self._every_item or options.labels_per_item is None:
            return None
        planned = round(self.project.size * (1 + options.overlap_share * (options.labels_per_item - 1)))
        waiting = PendingItem.objects.filter(project=self.project)[:PENDING_READ]
        left = (
            0 if assignment.behind(self.project) else waiting.aggregate(left=Sum("places", default=0))["left"]
        )
        return max(planned, self.team + left)


def on_withdrawn(project: Project) -> dict[int, int]:
    """By member id, how many of the items that they labelled have been withdrawn."""
    if not project.withdrawn_count:
        return {}
    return _items_by_member(Request.objects.filter(item__in=project.withdrawn(), status=Request.Status.DONE))


def _items_by_member(requests: QuerySet[Request]) -> dict[int, int]:
    work = requests.exclude(purpose__in=[Purpose.GOLD, Purpose.PILOT])
    return dict(work.values_list("member").annotate(Count("item", distinct=True)))


def standing_labels(project: Project, answered: int) -> int:
    """Of the labels that the team has ever `answered`, those that were neither withdrawn nor rejected."""
    if not project.exclusions:
        return answered
    rejected = _items_by_member(project.requests.filter(status=Request.Status.REJECTED))
    return max(0, answered - sum(on_withdrawn(project).values()) - sum(rejected.values()))


def of_member(member: Member) -> Progress:
    answered = MemberState.objects.filter(member=member).values_list("answered", flat=True).first()
    return Progress(member.project, member, answered or 0)


def of_user(user: User) -> Sequence[Progress]:
    """The progress in each of the user's projects, the archived ones last."""
    projects = list(projects_of(user).order_by("archived", "name"))
    members = {member.project_id: member for member in user.memberships.filter(active=True)}
    states = MemberState.objects.filter(member__project__in=projects).values_list("member__project")
    mine = dict(states.filter(member__user=user).annotate(total=Sum("answered")))
    team = dict(states.annotate(total=Sum("answered")))
    for each in projects:
        team[each.pk] = standing_labels(each, team.get(each.pk, 0))
    return [Progress(each, members.get(each.pk), mine.get(each.pk, 0), team[each.pk]) for each in projects]


def why_no_work(actor: Actor) -> str:
    """The reason, in a sentence, why the queue has just given this person nothing."""
    options = Assignment.of(actor.project)
    quota = options.quota(actor.person)
    if actor.project.archived:
        return gettext("This project is archived, and takes no new answers.")
    if qualifying.standing(actor.person).state == qualifying.FAILED:
        return gettext(qualifying.FAILED_MESSAGE)
    if quota is not None and of_member(actor.person).mine >= quota:
        return ngettext(
            "You have labelled your share of %(count)s item.",
            "You have labelled your share of %(count)s items.",
            quota,
        ) % {"count": intcomma(quota)}
    if reason := next(filter(None, (each(actor) for each in NO_WORK_REASONS)), ""):
        return reason
    if options.order == "engine":
        return gettext("People label only samples of this project’s items, and none waits for you now.")
    return gettext("No item is left that needs a label from you.")
