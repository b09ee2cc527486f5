"""The Items tab: the search, and each item's page."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation import gate, labels, suggestions
from annotation.browsing import filters, listings, selectors
from annotation.browsing.search import Search, revealed_by
from annotation.columns import sampled_columns
from annotation.models import Gold, Purpose
from projects.access import Actor
from projects.edits import guard
from projects.models import Item, Scheme
from projects.options import Layout
from projects.pages import project_page
from projects.schemes.question import field_text

PAGE = 50
TESTS_ON_THE_PAGE = 5
PURPOSES = {
    Purpose.ASSIGNED: "Ordinary work",
    Purpose.CALIBRATE: "Pilot sample",
    Purpose.CERTIFY: "Test sample",
    Purpose.AUDIT: "Audit",
    Purpose.REFERENCE: "A judge’s random sample",
    Purpose.STREAM: "The stream’s random sample",
    Purpose.VERIFY: "Checking a model’s answer",
    Purpose.CONTROL: "Blind share of the items to check",
    Purpose.ROUND: "A round",
    Purpose.PILOT: "A pilot round",
    Purpose.GOLD: "Gold question",
    Purpose.IMPORTED: "Imported",
    Purpose.REVIEW: "Decision",
}


class ItemGoldForm(forms.Form):
    """The form that makes an item a gold question: which schemes are tested, and their right answers."""

    def __init__(self, data: Any, actor: Actor, item: Item) -> None:
        super().__init__(data, label_suffix="")
        self.schemes = {f"scheme-{scheme.pk}": scheme for scheme in actor.schemes}
        stored = dict(item.answers.decisions().present().values_list("scheme", "stored"))
        tested = set(Gold.objects.filter(item=item).values_list("schemes", flat=True)) or set(stored)
        self.decided, self.undecided = {}, []
        for key, scheme in self.schemes.items():
            if scheme.pk in stored:
                self.decided[key] = scheme.question.read(stored[scheme.pk])
            if scheme.question.categories:
                self.fields[key] = forms.ChoiceField(
                    label=f"Right answer to {scheme.name}",
                    choices=[
                        ("", "Not tested"),
                        *((each.name, each.name) for each in scheme.question.labels),
                    ],
                    initial=self.decided.get(key) if scheme.pk in tested else "",
                    required=False,
                )
            elif key in self.decided:
                self.fields[key] = forms.BooleanField(
                    label=f"Test {scheme.name}, with its decision",
                    initial=scheme.pk in tested,
                    required=False,
                )
            else:
                self.undecided.append(scheme)

    def right_answers(self) -> dict[str, Any]:
        chosen = {key: value for key, value in self.cleaned_data.items() if value}
        return {
            self.schemes[key].name: self.decided[key] if value is True else value
            for key, value in chosen.items()
        }


class SearchForm(forms.Form):
    q = forms.CharField(
        label="Words, or an id", required=False, max_length=500, widget=forms.SearchInput({"dir": "auto"})
    )
    state = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((each, each.capitalize()) for each in selectors.STATES)]
    )
    label = forms.ChoiceField(required=False)
    person = forms.ChoiceField(label="Labelled by", required=False)
    sort = forms.ChoiceField(label="Sort by", required=False)
    order = forms.ChoiceField(required=False, choices=[("", "Lowest first"), ("descending", "Highest first")])
    answers = forms.ChoiceField(required=False, choices=[("", "Hidden"), ("shown", "Shown")])
    start = forms.IntegerField(required=False, min_value=0, max_value=2**31, widget=forms.HiddenInput)

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        self.people = {str(member.pk): member for member in actor.project.members.order_by("name")}
        self.labels = {
            f"{scheme.pk}-{label.id}": (scheme, label.name)
            for scheme in actor.schemes
            for label in scheme.question.label_set.kept
        }
        several = len(actor.schemes) > 1
        self._offer("person", {key: member.name for key, member in self.people.items()})
        self._offer(
            "label", {key: f"{scheme}: " * several + name for key, (scheme, name) in self.labels.items()}
        )
        columns = sampled_columns(actor.project)
        by_label = {f"label:{each}": f"Label for {each}" if several else "Label" for each in actor.schemes}
        by_column = {f"column:{each}": f"Column {each}" for each in columns}
        self._offer("sort", filters.SORTS | by_label | by_column, "As imported")
        self.own = [name for name in self.fields if name != "start"]
        self.tests = [self._add_test(number, columns) for number in range(1, TESTS_ON_THE_PAGE + 1)]

    def _offer(self, name: str, choices: dict[str, str], none: str = "Any") -> None:
        self.fields[name].choices = [("", none), *choices.items()]  # type: ignore[attr-defined]

    def _add_test(self, number: int, columns: list[str]) -> list[str]:
        fields = {
            f"column{number}": forms.ChoiceField(
                label="Column",
                required=False,
                choices=[("", "Choose one"), *((each, each) for each in columns)],
            ),
            f"test{number}": forms.ChoiceField(label="Test", required=False, choices=filters.TESTS.items()),
            f"value{number}": forms.CharField(
                label="Value", required=False, max_length=500, widget=forms.TextInput({"dir": "auto"})
            ),
        }
        self.fields.update(fields)
        return list(fields)

    def rows(self) -> list[list[forms.BoundField]]:
        """The fields to show: the main ones, each test that names a column, and one more."""
        used = [names for names in self.tests if self[names[0]].value()]
        spare = [names for names in self.tests if names not in used]
        return [[self[name] for name in names] for names in (self.own, *used, *spare[:1])]

    def unused(self) -> list[str]:
        """A sentence for each half-filled part, which `search` leaves out. The form is sent at every change."""
        sent, found = self.cleaned_data, []
        for column, test, value in ([sent[name] for name in names] for names in self.tests):
            if value and not column:
                found.append(f"“{value}” is not used until you choose a column.")
            elif column and not value and test not in filters.NEED_NO_VALUE:
                found.append(f"The column {column} is not tested until you give a value.")
        if sent["order"] and not sent["sort"]:
            found.append("The order is not used until you choose what to sort by.")
        return found

    def search(self) -> Search:
        sent, where = self.cleaned_data, []
        for column, test, value in ([sent[name] for name in names] for names in self.tests):
            if column and (value or test in filters.NEED_NO_VALUE):
                where.append(
                    filters.ColumnTest(column, test or "is", value * (test not in filters.NEED_NO_VALUE))
                )
        scheme, label = self.labels.get(sent["label"], (None, ""))
        person, descending = self.people.get(sent["person"]), bool(sent["sort"] and sent["order"])
        return Search(sent["q"], sent["state"], person, scheme, label, tuple(where), sent["sort"], descending)


@project_page()
def item_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = SearchForm(request.GET, actor)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        search, start = form.search(), form.cleaned_data["start"] or 0
        found, listing = listings.find(actor, search, start, PAGE)
        context |= selectors.table_of(
            actor, search.stored(), found.items, answers=bool(form.cleaned_data["answers"])
        )
        context |= {
            "unused": form.unused(),
            "revealing": revealed_by(actor.project, search.stored()),
            "listing": listing,
            "listed": listings.MOST_SORTED,
            "instant": actor.project.item_count <= listings.INSTANT_ITEMS,
            "start": start,
            "next_start": found.next_start,
            "cut_short": not listing
            and found.next_start is not None
            and len(found.items) < PAGE
            and not found.full,
            "named": actor.project.items.filter(
                external_id=search.words, position__lt=actor.project.item_count
            ).first()
            if search.words
            else None,
        }
    return render(request, "annotation/browsing/items.html", context)


@project_page()
def item_page(request: HttpRequest, actor: Actor, position: int) -> HttpResponse:
    project = actor.project
    if gone := project.withdrawn().filter(position=position).first():
        return render(request, "annotation/accidents/withdrawn_item.html", {"item": gone})
    item, layout = get_object_or_404(project.corpus(), position=position), Layout.of(project)
    entry = selectors.entries(actor, [item], answers=True, history=True)[0]
    blind = entry.withheld or bool(gate.withheld(actor, [item]))
    displayed = layout.open_keys
    context = {
        "entry": entry,
        "item": item,
        "blind": blind,
        "schemes": [_scheme_part(scheme, entry, layout) for scheme in actor.schemes],
        "hidden": labels.hidden_on(actor.schemes, item.pk),
        "gold_form": guard(ItemGoldForm(None, actor, item)),
        "history": [(answer, PURPOSES[Purpose(answer.purpose)]) for answer in reversed(entry.answers)],
        "requests": [
            (each, PURPOSES[Purpose(each.purpose)])
            for each in item.requests.select_related("member").order_by("id")
        ],
        "flags": [] if blind else item.flags.select_related("member").order_by("id"),
        "has_more": bool(item.fields.keys() - displayed or suggestions.sources(project)),
        "more": _more(actor, item, displayed) if "more" in request.GET else None,
        "previous": position - 1 if position else None,
        "next": position + 1 if position + 1 < project.item_count else None,
    }
    return render(request, "annotation/browsing/item.html", context)


def _scheme_part(scheme: Scheme, entry: selectors.ListedItem, layout: Layout) -> dict[str, Any]:
    now = [
        each
        for each in entry.answers
        if each.scheme == scheme and each.current and each.purpose != Purpose.GOLD
    ]
    return {
        "scheme": scheme,
        "question": scheme.question,
        "text": scheme.question.text_of(layout.visible(entry.item.fields)),
        "answers": sorted(now, key=lambda answer: answer.purpose != Purpose.REVIEW),
        "decision": labels.decision(now),
    }


def _more(actor: Actor, item: Item, displayed: set[str]) -> dict[str, Any] | None:
    """The item's other columns and models' answers. They wait for a click, since seeing them ends blindness."""
    if not gate.reveal(actor, [item], "item page"):
        return None
    offers = suggestions.lookup(actor.project, actor.schemes, [item])[item.pk]
    for source in suggestions.sources(actor.project):
        source.note_compared(actor.project, item, offers)
    return {
        "columns": [(key, field_text(value)) for key, value in item.fields.items() if key not in displayed],
        "offers": [(actor.scheme(name), offer) for name, offer in offers.items()],
    }


@project_page()
@require_POST
def ask_again(request: HttpRequest, actor: Actor, position: int) -> HttpResponse:
    selectors.ask_again(actor, [get_object_or_404(actor.project.corpus(), position=position)])
    messages.success(request, "The next person who has not had this item gets it.")
    return redirect("item", actor.project.slug, position)
