"""Listings: the items that a search finds in the whole corpus, in its order, and reading them through the gate.

A sorted list needs every item read, so it is stored. A small project's is made at once, and a large one's by a job.
"""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation import gate, routing, suggestions, turns
from annotation.browsing import filters, selectors
from annotation.browsing.models import Listing, ListingRow, Subset
from annotation.browsing.search import Search, on_answers, on_columns, revealed_by
from annotation.browsing.selectors import Found
from projects import raw_sql, web_slots
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.jobs import Run, job, worker_is_running
from projects.models import Item, Project
from projects.options import Layout

INSTANT_ITEMS = 3000
STRETCH = 5000
MOST_SORTED = 10_000  # rows of a sorted list that is not saved
FRESH_FOR = timedelta(minutes=5)
KEPT_FOR = timedelta(days=1)
PATIENCE = 1.0
_FROM = "FROM projects_item WHERE project_id = %s AND position >= %s ORDER BY position"


def ordered(project: Project, search: Search, stop: int, run: Run | None = None, start: int = 0) -> list[int]:
    """The ids of all the items from position `start` to `stop` that the search finds, in its order."""
    schemes = list(project.schemes.all())
    keyed: dict[int, filters.Key] = {}
    rest: list[int] = []
    while start < stop:
        length = min(STRETCH, stop - start)
        if search.words or search.where:  # it reads their fields, and one item's may be a megabyte
            length = raw_sql.items_that_fit(_FROM, [project.pk, start], length)
        ids = selectors.matching(project, search, start, start + length)
        start += length
        keys = filters.sort_keys(schemes, search.sort, ids) if search.sort else {}
        keyed |= {pk: key for pk in ids if (key := keys.get(pk))}
        rest += (pk for pk in ids if pk not in keyed)
        if run:
            run.progress(start, stop)
    return [*sorted(keyed, key=keyed.__getitem__, reverse=search.descending), *rest]


def fill(listing: Listing, run: Run | None = None) -> int:
    """Write the listing's rows, in short transactions, and return its size. It can start again after a crash."""
    project = listing.project
    found = ordered(project, Search.of(project, listing.search), listing.upto, run)
    listing.rows.all().delete()
    # In the order of the items, which is that of the larger index.
    rows = sorted((pk, place) for place, pk in enumerate(found[: MOST_SORTED if listing.key else None]))
    for some in raw_sql.batched(rows, 4 * STRETCH):
        with run.step() if run else transaction.atomic():
            raw_sql.insert_rows(
                ListingRow, ("item_id", "place", "listing_id"), ((*each, listing.pk) for each in some)
            )
        if run:
            raw_sql.let_others_write()
    return len(found)


def _behind(listings: QuerySet[Listing], stop: int) -> list[Listing]:
    """Those of the listings that are a subset's, take in new items, and have not reached this position."""
    return [each for each in listings.filter(subset__isnull=False, upto__lt=stop) if on_columns(each.search)]


@transaction.atomic
def _extend(project: Project, listing_id: int, stop: int) -> None:
    """Add the new items before `stop` that pass the listing's filter, after those that it has."""
    for listing in Listing.objects.select_for_update().filter(pk=listing_id, upto__lt=stop):
        sort = listing.search["sort"]  # new items have no labels to be sorted by
        search = Search.of(project, listing.search | {"sort": sort * sort.startswith("column:")})
        found, size = ordered(project, search, stop, start=listing.upto), listing.size or 0
        rows = ((pk, place, listing.pk) for place, pk in enumerate(found, size))
        raw_sql.insert_rows(ListingRow, ("item_id", "place", "listing_id"), rows, skip_repeats=True)
        listing.upto, listing.size = stop, size + len(found)
        listing.save(update_fields=["upto", "size"])


def extend_acted_on(project: Project, stop: int, **_: object) -> None:
    """Bring the subsets that are first, paused or sent up to `stop`, so that no new item escapes them."""
    if ids := [rule["listing"] for rule in routing.rules_of(project)]:
        for listing in _behind(project.listings.filter(pk__in=ids).order_by("pk"), stop):
            _extend(project, listing.pk, stop)


def keep_up(project: Project, **_: object) -> None:
    if _behind(project.listings.all(), project.item_count):
        extend_subsets.ensure_queued(project)


@job("Add new items to the subsets", routine=True)
def extend_subsets(run: Run) -> None:
    project = run.project
    while behind := _behind(project.listings.all(), project.item_count):
        for listing in behind:
            with run.step():
                _extend(project, listing.pk, min(listing.upto + STRETCH, project.item_count))
            raw_sql.let_others_write()


def _make(listing: Listing, run: Run | None = None) -> None:
    listing.size = fill(listing, run)
    listing.save(update_fields=["size"])


@job("Sort the items", routine=True)
def sort_items(run: Run, listing: int) -> None:
    if found := run.project.listings.filter(pk=listing, size=None).first():
        _make(found, run)


@job("Remove old lists of items", routine=True)
def remove_unused(run: Run) -> None:
    for listing in _unused(run.project):
        while ids := list(listing.rows.values_list("pk", flat=True)[:STRETCH]):
            with run.step():
                ListingRow.objects.filter(pk__in=ids).delete()
            raw_sql.let_others_write()
        listing.delete()


def _unused(project: Project) -> Iterator[Listing]:
    """Listings that are old, that a subset has given up, or that a newer one of the same search has replaced."""
    keys = {""}
    for listing in project.listings.filter(subset=None).order_by("-id"):
        if listing.created_at < timezone.now() - KEPT_FOR or (
            listing.size is not None and listing.key in keys
        ):
            yield listing
        if listing.size is not None:
            keys.add(listing.key)


def tidy(project: Project, **_: object) -> None:
    if next(_unused(project), None):
        remove_unused.ensure_queued(project)


def _sorted(project: Project, search: Search, *, paging: bool) -> Listing:
    """The search's listing. A reader who is paging keeps the latest one, so that the order holds."""
    stored, small = search.stored(), project.item_count <= INSTANT_ITEMS
    same = project.listings.filter(key=digest(stored))
    listing = same.order_by("-id").first()
    fresh = (
        listing and not small and (listing.size is None or listing.created_at > timezone.now() - FRESH_FOR)
    )
    if listing is None or not (paging or fresh):
        with transaction.atomic():
            if small:
                same.delete()
            listing = project.listings.create(search=stored, key=digest(stored), upto=project.item_count)
            if small:
                _make(listing)
    if listing.size is None:
        sort_items.ensure_queued(project, key=str(listing.pk), listing=listing.pk)
        made = same.filter(pk=listing.pk).exclude(size=None)
        web_slots.wait_until(project, made.exists, PATIENCE * worker_is_running())
        listing = made.first() or listing
    return listing


def subset_named(project: Project, name: str) -> Subset:
    """The subset with this name, once it has its items."""
    subset = project.subsets.filter(name=name).select_related("listing").first()
    if subset is None:
        raise Invalid(f"There is no subset {name!r}.")
    if subset.listing is None:
        raise Conflict(f"The items of “{name}” are still being found. Try again in a moment.")
    return subset


def find(actor: Actor, search: Search, start: int, limit: int) -> tuple[Found, Listing | None]:
    """`selectors.find` for a search that may be sorted, with the listing that it then reads."""
    if not search.sort:
        return selectors.find(actor, search, start, limit), None
    listing = _sorted(actor.project, search, paging=start > 0)
    return page_of(actor, listing, start, limit), listing


def page_of(actor: Actor, listing: Listing | None, start: int, limit: int) -> Found:
    """The next items that this reader may see. A listing that is not made yet gives none, and the same `start`.

    `start` is one past the position of the last item shown. A place would tell where the withheld items are.
    """
    if listing is None or listing.size is None:
        return Found([], start)
    project, room = actor.project, selectors.PAGE_CHARACTERS
    revealed = revealed_by(project, listing.search)
    last = project.items.filter(position=start - 1).values_list("pk", flat=True).first() if start else None
    place = listing.rows.filter(item=last).values_list("place", flat=True).first() if last else -1
    items: list[Item] = []
    while place is not None and len(items) < limit and room > 0:
        rows = listing.rows.filter(place__gt=place).order_by("place")[: limit - len(items)]
        if not (places := dict(rows.values_list("item", "place"))):
            return Found(items, None)
        fetched, room = selectors.fetched(list(places), room)
        place = places[fetched[-1].pk]
        items += selectors.readable(actor, revealed, [item for item in fetched if item.withdrawal_id is None])
        room = room if items else selectors.PAGE_CHARACTERS
    more = place is not None and listing.rows.filter(place__gt=place).exists()
    return Found(items, items[-1].position + 1 if more else None, full=room <= 0)


def size_for(actor: Actor, listing: Listing | None) -> int | None:
    """The number of items, unless it is not known yet or could give an answer away."""
    if listing is None or listing.size is None:
        return None
    project = actor.project
    size = listing.rows.count() if project.withdrawn_count else listing.size  # a withdrawal deletes its rows
    seen_all = actor.member and turns.state_of(actor.member).has_seen_all(project.item_count)
    return size if seen_all or not _size_tells(project, listing.search, size) else None


def _size_tells(project: Project, stored: dict[str, Any], size: int) -> bool:
    """Whether the size could tell one item's hidden value, as two do whose searches differ by that item.

    Tests on one column alone cannot single out an item. They still tell of each new one, so a model's answers get none.
    """
    tested = {column for column, *_ in stored["where"]}
    if on_answers(stored | {"sort": ""}) or tested & suggestions.answer_columns(project):
        return True
    alone = len(tested) == 1 and on_columns(stored) and not stored["words"]
    return bool(tested - Layout.of(project).open_keys) and (not alone or size < gate.FEW)
