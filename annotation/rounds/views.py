"""The pages of rounds: for managers under Agreement, and the discussions and the codebook's history under Label."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from annotation import round_tasks
from annotation.codebook import history
from annotation.queue import MAX_COMMENT
from annotation.rounds import actions, appendix, discussion, reports
from projects.access import Actor
from projects.errors import Conflict, Invalid, NeedsConfirmation
from projects.models import Role, Scheme
from projects.options import Layout
from projects.pages import checked, confirmed, paginate, project_page
from projects.raw_sql import as_id

ROUNDS_A_PAGE = 20


class RoundForm(forms.Form):
    items = forms.ChoiceField(required=False)
    size = forms.IntegerField(
        label="At most this many, at random",
        required=False,
        min_value=1,
        max_value=actions.MOST_TASKS,
        help_text=f"Empty: {actions.USUAL_SIZE} new items, or all of the others.",
    )
    people = forms.TypedMultipleChoiceField(coerce=int, widget=forms.CheckboxSelectMultiple)
    own_items = forms.BooleanField(
        label="Give each item only to those who labelled it before",
        required=False,
        help_text="For recoding. Otherwise everyone labels every item.",
    )
    scheme = forms.ChoiceField(label="Ask", required=False)
    pilot = forms.BooleanField(
        label="This is a pilot",
        required=False,
        initial=True,
        help_text="Its answers stay out of the labels, the overall agreement and the exports. Untick it to recode.",
    )
    discussed = forms.BooleanField(
        label="Let them discuss disputed items",
        required=False,
        initial=True,
        help_text="Each may do so after finishing. Their later labels on the same items are then not blind.",
    )

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data, label_suffix="")
        project, fields = actor.project, dict[str, Any](self.fields)
        rounds, several = list(project.rounds.all()), len(actor.schemes) > 1
        self.schemes = {str(scheme.pk): scheme for scheme in actor.schemes}
        sources: dict[str, tuple[str, dict[str, Any]]] = {"": ("New items", {})}
        sources |= {
            f"round-{each.number}": (f"The items of round {each.number}", {"again": each}) for each in rounds
        }
        for subset in project.subsets.exclude(listing=None):
            sources[f"subset-{subset.pk}"] = f"The subset {subset}", {"subset": subset}
        for scheme in actor.schemes:
            for label in scheme.question.label_set.kept:
                words = (
                    f"Items labelled {label.name}" + f" for {scheme}" * several + " (retired)" * label.retired
                )
                sources[f"label-{scheme.pk}-{label.id}"] = words, {"scheme": scheme, "label": label.name}
        self.sources = {key: source for key, (_, source) in sources.items()}
        fields["items"].choices = [(key, words) for key, (words, _) in sources.items()]
        self.members = {each.pk: each for each in actions.candidates(project)}
        usual = (
            rounds[-1].people.all()
            if rounds
            else [each for each in self.members.values() if each.role == Role.ANNOTATOR]
        )
        fields["people"].choices = [(pk, each.name) for pk, each in self.members.items()]
        fields["people"].initial = [each.pk for each in usual]
        fields["scheme"].choices = [
            ("", "Every scheme, or the label’s own"),
            *((key, each.name) for key, each in self.schemes.items()),
        ]
        if not several:
            del self.fields["scheme"]

    def plan(self) -> actions.RoundPlan:
        sent = dict(self.cleaned_data)
        source, scheme = self.sources[sent.pop("items")], self.schemes.get(sent.pop("scheme", ""))
        if scheme and source.get("scheme", scheme) != scheme:
            raise Invalid("A round of a label’s items asks that label’s scheme.")
        sent.update({"people": [self.members[pk] for pk in set(sent["people"])], "scheme": scheme}, **source)
        return actions.RoundPlan(**sent)


class CommentForm(forms.Form):
    text = forms.CharField(label=gettext_lazy("Your comment"), max_length=MAX_COMMENT)


def _scheme(request: HttpRequest, actor: Actor) -> Scheme | None:
    name = request.GET.get("scheme")
    return actor.scheme(name) if name else next(iter(actor.schemes), None)


@project_page()
def round_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    scheme, page = _scheme(request, actor), paginate(request, actor.project.rounds.all(), ROUNDS_A_PAGE)
    rows = reports.by_round(actor, scheme, page) if scheme else []
    context = {
        "scheme": scheme,
        "rows": rows,
        "page": page,
        "busy": not all(row["report"].current for row in rows),
    }
    return render(request, "annotation/rounds/list.html", context)


@project_page()
def new_round(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = RoundForm(request.POST or None, actor)
    form.initial["items"] = request.GET.get("items")
    if form.is_valid():
        try:
            return redirect(
                "round",
                actor.project.slug,
                actions.start(actor, form.plan(), confirmed=confirmed(request)).number,
            )
        except NeedsConfirmation:
            raise
        except (Invalid, Conflict) as refusal:
            form.add_error(None, str(refusal))
    return render(request, "annotation/rounds/new.html", {"form": form}, status=400 if form.errors else 200)


@project_page()
def round_page(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    round_ = get_object_or_404(actor.project.rounds, number=number)
    others = list(actor.project.rounds.filter(number__lt=number))
    chosen = as_id(request.GET.get("before", ""))
    other = next((each for each in others if each.number == chosen), others[-1] if others else None)
    report = reports.RoundReport(round_).for_reader(actor)
    before = other and reports.RoundReport(other).for_reader(actor)
    context = {
        "round": round_,
        "progress": reports.progress(round_),
        "outdated": not round_.ended_at and round_tasks.is_outdated(round_, actor.schemes),
        "waiting": round_tasks.waiting(round_, actor.schemes).count(),
        "report": report,
        "others": others,
        "other": other,
        "parts": [
            {
                "scheme": scheme,
                "version": round_.codebook[str(scheme.pk)][0],
                "figures": report.figures(scheme),
                "change": reports.comparison(before, report, scheme) if before else None,
            }
            for scheme in round_tasks.asked(round_, actor.schemes)
        ],
    }
    return render(request, "annotation/rounds/round.html", context)


@project_page()
@require_POST
def end_round(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    actions.end(actor, get_object_or_404(actor.project.rounds, number=number), confirmed=confirmed(request))
    return redirect("round", actor.project.slug, number)


@project_page()
@require_POST
def set_pilot(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    round_ = get_object_or_404(actor.project.rounds, number=number)
    actions.set_pilot(actor, round_, request.POST.get("pilot") == "true", confirmed=confirmed(request))
    return redirect("round", actor.project.slug, number)


@project_page(Role.ANNOTATOR)
def discussions(request: HttpRequest, actor: Actor) -> HttpResponse:
    page = paginate(request, discussion.rounds_for(actor).order_by("-number"), ROUNDS_A_PAGE)
    rows = [(each, discussion.left_to_do(actor, each)) for each in page]
    return render(request, "annotation/rounds/discussions.html", {"rows": rows, "page": page})


@project_page(Role.ANNOTATOR)
def disputed(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    round_ = get_object_or_404(discussion.rounds_for(actor), number=number)
    ids = discussion.disputed(actor, round_)
    page = paginate(request, ids or [], 50)
    context = {
        "round": round_,
        "busy": ids is None,
        "page": page,
        "rows": discussion.listed(actor, round_, list(page)),
        "waiting": round_tasks.waiting(round_, actor.schemes).exists(),
        "layout": Layout.of(actor.project),
    }
    return render(request, "annotation/rounds/disputed.html", context)


@project_page(Role.ANNOTATOR)
def thread(request: HttpRequest, actor: Actor, number: int, position: int) -> HttpResponse:
    round_ = get_object_or_404(discussion.rounds_for(actor), number=number)
    if request.method == "POST":
        discussion.comment(actor, round_, checked(CommentForm(request.POST))["text"], position=position)
        return redirect("round-thread", actor.project.slug, number, position)
    found = discussion.thread(actor, round_, position=position)
    fields = Layout.of(actor.project).visible(found.item.fields)
    parts = [
        (scheme, scheme.question.text_of(fields), opinions) for scheme, opinions in found.answers if opinions
    ]
    context = {"round": round_, "thread": found, "parts": parts, "longest": MAX_COMMENT}
    return render(request, "annotation/rounds/thread.html", context)


@project_page(Role.ANNOTATOR)
def codebook(request: HttpRequest, actor: Actor) -> HttpResponse:
    context: dict[str, Any] = {"manages": actor.can(Role.MANAGER)}
    if scheme := _scheme(request, actor):
        page = paginate(request, scheme.codebook.select_related("member").order_by("-number"), 10)
        context |= {"scheme": scheme, "page": page, "revisions": history.revisions(scheme, list(page))}
    return render(request, "annotation/codebook/history.html", context)


@project_page()
def download_appendix(request: HttpRequest, actor: Actor) -> HttpResponse:
    return appendix.download(actor)
