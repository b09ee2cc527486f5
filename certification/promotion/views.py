from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation import queue
from certification import contracts
from certification.models import Contract
from judging.alignment import examples, judges, presenting, running, store
from judging.alignment.views import judge_page
from judging.models.alignment import Judge
from projects.access import Actor

KIND = "selective_risk"


class PromiseForm(forms.Form):
    error = forms.FloatField(
        label="Most wrong labels, in percent of those accepted", min_value=0.1, max_value=99, initial=10
    )
    confidence = forms.FloatField(label="Confidence, in percent", min_value=50, max_value=99.9, initial=90)
    only_requests = forms.BooleanField(
        label="Give annotators only what the contract asks for",
        required=False,
        initial=True,
        help_text="Otherwise its items come first, and the usual queue goes on after them.",
    )


def _name(judge: Judge) -> str:
    return f"judge:{judge.scheme.name}"


@transaction.atomic
def put_under_contract(
    actor: Actor, judge: Judge, *, error: float, confidence: float, only_requests: bool
) -> Contract:
    """The contract uses the judge's own labeller, so the verdicts that it has are not paid for again."""
    queue.require_open(actor.project)
    examples.settle(judge)  # more examples would be a new version, and the certificate would go stale
    terms = {"error": error, "confidence": confidence}
    contract = contracts.save(
        actor, judge.scheme, KIND, terms, name=_name(judge), cascade=[judge.labeller.name]
    )
    if only_requests:
        contracts.hand_out_only_requests(actor.project)
    return contract


@judge_page
def promote(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    if made := actor.project.contracts.filter(name=_name(judge)).first():
        return redirect("contract", actor.project.slug, made.pk)
    form = PromiseForm(request.POST or None, label_suffix="")
    if form.is_valid():
        shares = {name: round(form.cleaned_data[name] / 100, 10) for name in ("error", "confidence")}
        made = put_under_contract(actor, judge, **shares, only_requests=form.cleaned_data["only_requests"])
        return redirect("contract", actor.project.slug, made.pk)
    version = judges.current(judge)
    context = presenting.figures_for(store.latest(judge), version)
    context |= {
        "form": form,
        "estimate": running.Plan(version, None).estimate() if version.connection else None,
    }
    return render(request, "certification/promotion.html", context)
