"""Which looks count against a range of items."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from certification.models import Look
from projects.models import Scheme


def looks_on(scheme: Scheme, start: int, stop: int) -> QuerySet[Look]:
    """The looks that covered any of these items, and those whose withdrawn items they may replace.

    Otherwise withdrawing items and adding them again, in either order, would restart the count. A withdrawal that
    came after these items' first look counts only if it took out earlier items that had not passed.
    """
    own, project = Look.objects.filter(scheme=scheme), scheme.project
    counted = Q(start__lt=stop, stop__gt=start)
    if project.withdrawn_count:
        began = own.filter(counted).aggregate(first=Min("created_at"))["first"] or timezone.now()
        replaced = project.withdrawn().filter(
            Q(withdrawal__item_count__lt=stop) | Q(withdrawal__created_at__lte=began)
        )
        for first, end in set(own.filter(stop__lte=start).values_list("start", "stop")):
            lost = replaced.filter(position__gte=first, position__lt=end).count()
            if 2 * lost >= min(end - first, stop - start):
                counted |= Q(start=first, stop=end)
        for first, end, _ in _dropped(scheme, start):
            counted |= Q(start=first, stop=end)
    return own.filter(counted)


def passed_by_elimination(look: Look) -> bool:
    """Whether earlier items that did not pass have been dropped since this test was drawn.

    Otherwise one could test many imports, each at the first look's level, and keep the one that passed by luck.
    Dropping later items cannot help the first that are kept, so it costs nothing.
    """
    dropped = _dropped(look.scheme, look.start) if look.alpha is not None else ()
    return any(at > look.created_at for *_, at in dropped)


def _dropped(scheme: Scheme, before: int) -> Iterator[tuple[int, int, datetime]]:
    """The earlier cohorts whose last test did not pass and that have lost half of its items, each with the time."""
    tests = Look.objects.filter(scheme=scheme, stop__lte=before, alpha__isnull=False)
    tests = tests.exclude(outcome=Look.Outcome.MARGIN).order_by("id")
    latest = {row[0]: row for row in tests.values_list("start", "stop", "outcome", "created_at")}
    for first, end, outcome, drawn_at in latest.values():
        if outcome != Look.Outcome.PASSED:
            gone = scheme.project.withdrawn().filter(position__gte=first, position__lt=end)
            since = gone.filter(withdrawal__created_at__gt=drawn_at).order_by("withdrawal")
            half = max(end - first - (gone.count() - since.count()) - 1, 0) // 2
            yield from (
                (first, end, at)
                for at in since.values_list("withdrawal__created_at", flat=True)[half : half + 1]
            )
