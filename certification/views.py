"""The Contracts tab. Passes stored every figure on it, so opening it costs no look and shows no answer."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from annotation.agreement.reports import human_ceiling
from annotation.export import formats
from annotation.models import Request
from annotation.options import Assignment
from certification import contracts, ledger_rows, status, terms
from certification.badges import badge
from certification.bundle import archive
from certification.cohorts.budget import PURPOSES
from certification.documents import issuing, rendering
from certification.kinds import KINDS
from certification.kinds.selective_risk import SelectiveRisk
from certification.models import Contract, EngineState, Look, Status
from certification.options import Engine
from certification.replies import ContractStatus
from certification.sentences import Sentences, audit_sentence
from judging.alignment import judges, reports, running
from judging.alignment.store import JudgeScores
from judging.alignment.views import judge_page
from judging.models.alignment import Judge
from projects import pages
from projects.access import Actor
from projects.models import Project, Role
from projects.pages import checked, confirmed, project_page
from projects.raw_sql import as_id

ROWS = 50


class SampleForm(forms.Form):
    sample = forms.IntegerField(required=False)


def _with_badge(found: ContractStatus, kind: str) -> dict[str, Any]:
    """A status with its badge and its answer."""
    word, tone, answer = badge(kind, found["status"])
    waiting = found["status"] == Status.INSUFFICIENT and not (found["sample"] or found["labels_needed"])
    done = all(cohort["status"] == Status.MET for cohort in found["cohorts"]) and found["cohorts"]
    if found["status"] == Status.MET and KINDS[kind].accepts and not found["accepted"]:
        answer = "No machine label is in use."
    return {
        **found,
        "word": "Too few labels" if waiting and done else "Waiting" if waiting else word,
        "tone": tone,
        "answer": answer,
    }


def cards(project: Project, state: EngineState | None = None) -> list[dict[str, Any]]:
    """Each contract's context for `certification/parts/card.html`, which other pages may include too."""
    state = state or status.state_of(project)
    return [
        _with_badge(status.of_contract(each, state), each.kind)
        | {"contract": each, "title": KINDS[each.kind].title}
        for each in project.contracts.select_related("scheme")
    ]


@project_page()
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    project = actor.project
    state = status.state_of(project)
    found = cards(project, state)
    schemes = dict.fromkeys(card["contract"].scheme for card in found if KINDS[card["kind"]].accepts)
    unasked = project.schemes.filter(contracts=None, streams=None)
    context = {
        "cards": found,
        "finished": sum(card["status"] == Status.MET for card in found),
        "kinds": KINDS.values(),
        "enabled": Engine.of(project).enabled,
        "unasked": unasked if Assignment.of(project).order == "engine" else (),
        "has_labeller": project.labellers.exists(),
        "budgets": status.budgets(project, state),
        "delivered": [
            table | {"title": f"Labels for {scheme.name}"}
            for scheme in schemes
            for table in rendering.delivered_table(status.scheme_tally(state, scheme)["delivered"])
        ],
    }
    return render(request, "certification/overview.html", context)


@project_page(Role.ANNOTATOR)
def sample_progress(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The Label page's countdown. It needs no tabs or notices, so it is rendered without the request."""
    context = {"slug": actor.project.slug, "labels": status.labels_to_finish_samples(actor.project)}
    return HttpResponse(render_to_string("certification/parts/sample_progress.html", context))


@project_page()
def detail(request: HttpRequest, actor: Actor, contract_id: int) -> HttpResponse:
    project, contract = actor.project, _contract(actor, contract_id)
    state, kind = status.state_of(project), KINDS[contract.kind]
    figure, tally = status.figure_of(contract, state), status.scheme_tally(state, contract.scheme)
    said = Sentences(figure, contract.scheme.question)
    chosen = (each for each in figure.parts if str(each.population.start) == request.GET.get("cohort"))
    part = next(chosen, said.lead)
    shown = part.population if part and not kind.pools else figure.population
    study = (
        terms.studies_of([contract]).filter(active=True, start=part.population.start if part else 0).first()
    )
    diagnostics = study.diagnostics if study else {}
    result = kind.whole(figure) if kind.pools else part.result if part else {}
    on_items = ledger_rows.looks(project).filter(
        scheme=contract.scheme, start__lt=shown.stop, stop__gt=shown.start
    )
    taken = on_items.filter(series__in=on_items.filter(kind=contract.kind).values("series"))
    sources = status.sources(project, contract.scheme)
    now = _with_badge(status.of_contract(contract, state, figure), contract.kind)
    audited = part and part.audit and part.audit.result
    tables = kind.tables(result)
    context = {
        "contract": contract,
        "kind": kind,
        "now": now,
        "promise": now["promise"],
        "cohorts": [(each, said.of_part(each), badge(kind.name, each.status)) for each in figure.parts],
        "part": part,
        "audit": part and part.audit and audited and audit_sentence(audited, part.audit.due),
        # Where labels are the result, the tables are only how the test went.
        "tables": ([] if kind.accepts else tables) + diagnostics.get("tables", []),
        "test_tables": tables if kind.accepts else [],
        "charts": kind.charts(figure.terms, diagnostics.get("forecast", {}) | result)
        + diagnostics.get("charts", []),
        "looks": [
            ledger_rows.look_row(look) for look in taken.exclude(alpha=None, outcome=Look.Outcome.ABANDONED)
        ]
        if kind.certifies
        else [],
        "sources": [
            sources[name] | {"accepted": tally["accepted_by_source_version"].get(sources[name]["version"], 0)}
            for name in terms.cascade_of(contract)
            if name in sources
        ],
        "ceiling": human_ceiling(contract.scheme),
        "budgets": status.budgets(project, state),
    }
    return render(request, "certification/contract.html", context)


def _contract(actor: Actor, contract_id: int) -> Contract:
    return get_object_or_404(actor.project.contracts.select_related("scheme"), pk=contract_id)


@project_page()
@require_POST
def retest(request: HttpRequest, actor: Actor, contract_id: int) -> HttpResponse:
    contract = _contract(actor, contract_id)
    contracts.retest(actor, [contract], anew="anew" in request.POST)
    return redirect(contract)


@project_page()
@require_POST
def stop_waiting(request: HttpRequest, actor: Actor, contract_id: int) -> HttpResponse:
    contract = _contract(actor, contract_id)
    contracts.stop_waiting(actor, contract, checked(SampleForm(request.POST))["sample"])
    return redirect(contract)


@project_page()
def certificate(request: HttpRequest, actor: Actor) -> HttpResponse:
    document, form = issuing.project_document(actor.project), request.GET.get("format")
    if form:
        return rendering.certificate_file(actor.project, document, form)
    context = {
        "blocks": rendering.page_blocks(document),
        "any": "streams" in document or actor.project.contracts.exists(),
    }
    return render(request, "certification/certificate.html", context)


@project_page()
def bundle(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        archive.start(
            actor,
            without_names="without_names" in request.POST,
            without_texts="without_texts" in request.POST,
        )
        return redirect("bundle", actor.project.slug)
    recent, busy = formats.recent(archive.bundles(actor.project))
    return render(request, "certification/bundle.html", {"bundles": recent, "busy": busy})


@project_page()
@require_POST
def download(request: HttpRequest, actor: Actor, job_id: int) -> HttpResponseBase:
    job = get_object_or_404(archive.bundles(actor.project), pk=job_id)
    return formats.download(actor, job, confirmed=confirmed(request))


@project_page()
def ledger(request: HttpRequest, actor: Actor) -> HttpResponse:
    project, found = actor.project, ledger_rows.requests(actor)
    choices = {"purpose": [each.value for each in PURPOSES], "status": Request.Status.values}
    given = {"status": Request.Status.DONE.value, **request.GET.dict()}
    chosen = {name: given[name] for name, known in choices.items() if given.get(name) in known}
    page, older = pages.page_after(found.filter(**chosen), "-id", as_id(request.GET.get("before", "")), ROWS)
    context = {
        "looks": [ledger_rows.look_row(look) for look in ledger_rows.looks(project).order_by("-id")[:ROWS]],
        "draws": [ledger_rows.draw_row(draw) for draw in ledger_rows.draws(project).order_by("-id")[:ROWS]],
        "counts": sorted(status.state_of(project).tally.get("requests", {}).items()),
        "requests": ledger_rows.request_rows(actor, page),
        "older": older,
        "filters": [(name, known, chosen.get(name)) for name, known in choices.items()],
    }
    return render(request, "certification/ledger.html", context)


class PromiseForm(forms.Form):
    error = forms.FloatField(
        label="Most wrong labels, in percent of those accepted", min_value=0.1, max_value=99, initial=10
    )
    confidence = forms.FloatField(label="Confidence, in percent", min_value=50, max_value=99.9, initial=90)
    only_requests = forms.BooleanField(
        label="Give annotators only what the contract asks for",
        required=False,
        initial=True,
        help_text="The usual queue then stops. They still finish the judge’s own random sample, if one is open.",
    )


@judge_page
def promote(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    made = terms.contracts_keeping(judge.scheme, judge.labeller)
    if made and KINDS[made[0].kind].certifies:
        return redirect(made[0])
    form = PromiseForm(request.POST or None, label_suffix="")
    if form.is_valid():
        sent, name = form.cleaned_data, judge.labeller.name
        options = {key: round(sent[key] / 100, 10) for key in ("error", "confidence")}
        contract = contracts.put_under_contract(
            actor,
            judge,
            SelectiveRisk.name,
            options,
            name=name,
            only_requests=sent["only_requests"],
            confirmed=confirmed(request),
        )
        return redirect(contract)
    version = judges.current(judge)
    context = reports.figures_for(actor, JudgeScores(judge).latest(), version)
    context |= {
        "form": form,
        "estimate": running.RunPlan(version, None).estimate() if version.connection else None,
    }
    return render(request, "certification/promotion.html", context)
