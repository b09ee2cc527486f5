"""What managers do to failure categories: add, edit, merge and delete them, file items, and make one a question."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import transaction
from django.http import Http404
from django.utils.text import slugify

from annotation import queue
from annotation.codebook import schemes
from judging.alignment import judges
from judging.error_analysis import notes
from judging.error_analysis.later_questions import ask_of_labelled
from judging.error_analysis.notes import NotedItem
from judging.models import Connection
from judging.models.alignment import DEFAULT_REFERENCE, Judge
from judging.models.error_analysis import Category, Filing
from projects import raw_sql
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.models import Item, Project
from projects.words import count

MOST_CATEGORIES, LONGEST_NAME, LONGEST_DESCRIPTION = 30, 80, 500
RUBRIC = (
    "Decide only whether the item shows this one failure, whatever else is right or wrong with it.\n\n{}\n\n"
    "Answer yes if you can point to the place where it happens, and otherwise no."
)


def named(project: Project, pk: int) -> Category:
    if category := project.categories.filter(pk=min(pk, raw_sql.MAX_ID)).first():
        return category
    raise Http404("There is no such category.")


def digest_of(category: Category) -> str:
    return digest([category.pk, category.name, category.description])[:16]


def unsorted(project: Project, known: Sequence[Category], items: Iterable[NotedItem]) -> list[NotedItem]:
    """The items whose present notes a model has not compared with each of these categories as it now reads."""
    wanted = set(map(digest_of, known))
    done = project.sorted_items.values_list("item", "notes", "categories")
    current = {item: read for item, read, offered in done if wanted.issubset(offered)}
    return [each for each in items if current.get(each.item_id) != each.digest]


def is_taken(project: Project, name: str, but: Category | None = None) -> bool:
    return any(each != but and each.name.casefold() == name.casefold() for each in project.categories.all())


def _lock(actor: Actor, *given: Category) -> None:
    """Lock the project, and read these categories again, since a colleague may have just changed them."""
    queue.require_open(actor.project)
    actor.project.lock()
    for category in given:
        named(actor.project, category.pk)
        category.refresh_from_db()


@transaction.atomic
def save(
    actor: Actor, category: Category | None = None, *, name: str | None = None, description: str | None = None
) -> Category:
    """Add a category, or change what is given of one. A question that was made from it stays as it is."""
    project = actor.project
    _lock(actor, *filter(None, [category]))
    if category is None and project.categories.count() >= MOST_CATEGORIES:
        raise Conflict(f"A project can have at most {MOST_CATEGORIES} categories. Merge or delete some.")
    verb, category = "Changed" if category else "Added", category or Category(project=project)
    category.name = category.name if name is None else " ".join(name.split())
    category.description = category.description if description is None else description.strip()
    if not category.name:
        raise Invalid("A category needs a name.")
    if is_taken(project, category.name, but=category):
        raise Conflict(
            f"There is already a category called {category.name!r}. To make the two one, merge them."
        )
    category.sources = []
    category.save()
    actor.log("category.saved", f'{verb} the failure category "{category}".')
    return category


@transaction.atomic
def delete(actor: Actor, category: Category) -> None:
    _lock(actor, category)
    actor.log("category.deleted", f'Deleted the failure category "{category}".')
    category.delete()


@transaction.atomic
def merge(actor: Actor, category: Category, into: Category) -> None:
    """Move a category's items to another, and delete it. An item that was in either is in the one that stays."""
    _lock(actor, category, into)
    if category == into:
        raise Invalid("A category cannot be merged into itself.")
    # Else the next sorting would drop the items that came over.
    both = f"{into.description} It also covers {category.name}: {category.description}".strip().removesuffix(
        ":"
    )
    if (excess := len(both) - LONGEST_DESCRIPTION) > 0:
        raise Invalid(
            f"Nothing was merged. The two descriptions are joined, and would be {count(excess, 'character')} too "
            "long. Shorten one of them first."
        )
    moving = category.filings.filter(belongs=True)
    staying = into.filings.filter(belongs=True, by_hand=True).values("item")
    into.filings.filter(item__in=moving.values("item")).exclude(item__in=staying).delete()
    moving.exclude(item__in=staying).update(category=into)
    into.description, into.sources = both, sorted({*into.sources, *category.sources})
    into.question_id = into.question_id or category.question_id
    into.save()
    actor.log("category.merged", f'Merged the failure category "{category}" into "{into}".')
    category.delete()


@transaction.atomic
def file_item(actor: Actor, category: Category, item_id: str, *, belongs: bool) -> None:
    """Put an item in a category or take it out, whatever a model says now or later."""
    _lock(actor, category)
    item = actor.project.corpus().filter(external_id=item_id).values_list("pk", flat=True).first()
    noted = notes.read(actor.project).items.get(item or 0)
    if not (noted and notes.open_to(actor, [noted])):
        raise Http404("No item with this id has notes that are open to you.")
    by = {"belongs": belongs, "by_hand": True, "member": actor.member}
    Filing.objects.update_or_create(category=category, item_id=noted.item_id, defaults=by)


def usual_question(category: Category) -> dict[str, str]:
    """The `name` and the `wording` that its question gets unless others are given."""
    taken = set(category.project.schemes.values_list("name", flat=True))
    stem = slugify(category.name, allow_unicode=True).replace("-", "_") or "failure"
    names = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
    return {
        "name": next(name for name in names if name not in taken),
        "wording": f"Does it show this failure: {category.name}?",
    }


@transaction.atomic
def make_question(
    actor: Actor,
    category: Category,
    connection: Connection,
    *,
    name: str = "",
    wording: str = "",
    reference_size: int = DEFAULT_REFERENCE,
) -> Judge:
    """Add a yes-or-no scheme with a judge. People are asked it of the items that they have labelled already.

    The filings do not become answers: they come from notes, and nobody gave them blind to this question.
    """
    _lock(actor, category)
    if category.question:
        raise Conflict(f"This category is already the question {category.question.name}.")
    if not connection.protocol.chats:
        raise Invalid(
            f"The connection {connection.name!r} is a decision model, which cannot follow a rubric."
        )
    usual = usual_question(category)
    scheme = schemes.add(
        actor,
        name=name or usual["name"],
        type="radio",
        description=wording or usual["wording"],
        options={"sequential_key_binding": True},
        labels=[{"name": "yes", "tooltip": category.description}, {"name": "no"}],
    )
    category.question, category.sources = scheme, []
    category.save()
    rubric = RUBRIC.format(": ".join(filter(None, (category.name, category.description))))
    judge = judges.create(actor, scheme, connection, rubric, reference_size=reference_size)
    judge.from_notes = True
    judge.save(update_fields=["from_notes"])
    ask_of_labelled(actor, scheme)
    return judge


def after_erasure(project: Project, items: Sequence[Item], **_: Any) -> None:
    """Drop the descriptions that a model wrote from these items' notes, since it may have quoted them."""
    erased = {item.pk for item in items}
    written = [each.pk for each in project.categories.all() if erased.intersection(each.sources)]
    project.categories.filter(pk__in=written).update(description="")
