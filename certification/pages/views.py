"""The Contracts tab. Every figure on it was stored by a pass, so opening it costs no look and shows no answer."""

from typing import Any, cast

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from annotation.agreement.figures import human_ceiling
from annotation.export import job as exporting
from annotation.models import Request
from certification import contracts, records, status
from certification.bundle import archive
from certification.documents import reading, whole
from certification.documents.download import certificate_file
from certification.engine.budget import PURPOSES
from certification.kinds import KINDS
from certification.models import Contract, EngineState, Status
from certification.options import Engine
from projects import paging
from projects.access import Actor, projects_of
from projects.models import Project, Role, User
from projects.pages import checked, confirmed, project_page
from projects.rows import as_id

ROWS = 50


class SampleForm(forms.Form):
    sample = forms.IntegerField(required=False)


def _shown(found: dict[str, Any], kind: str) -> dict[str, Any]:
    """A status with the word and colour of its badge."""
    word, tone = reading.badge(kind, found["status"])
    waiting = found["status"] == Status.INSUFFICIENT and not found.get("sample")
    return found | {"word": "Waiting" if waiting else word, "tone": tone}


def cards(project: Project, state: EngineState | None = None) -> list[dict[str, Any]]:
    """For `certification/parts/card.html`, which other pages may include too."""
    state = state or status.state_of(project)
    return [
        _shown(status.of_contract(each, state), each.kind)
        | {"contract": each, "title": KINDS[each.kind].title}
        for each in project.contracts.select_related("scheme")
    ]


@project_page()
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    project = actor.project
    state = status.state_of(project)
    found = cards(project, state)
    schemes = dict.fromkeys(card["contract"].scheme for card in found if KINDS[card["kind"]].accepts)
    context = {
        "cards": found,
        "kinds": KINDS.values(),
        "enabled": Engine.of(project).enabled,
        "has_labeller": project.labellers.exists(),
        "budgets": status.budgets(project, state),
        "delivered": [
            table | {"title": f"Labels for {scheme.name}"}
            for scheme in schemes
            for table in reading.delivered_table(status.scheme_tally(state, scheme)["delivered"])
        ],
    }
    return render(request, "certification/overview.html", context)


@project_page(Role.ANNOTATOR)
def sample_progress(request: HttpRequest, actor: Actor) -> HttpResponse:
    """A part of the Label page. It needs no tabs or notices, so it is rendered without the request."""
    context = {"slug": actor.project.slug, "labels": status.labels_to_finish_samples(actor.project)}
    return HttpResponse(render_to_string("certification/parts/sample_progress.html", context))


@project_page()
def detail(request: HttpRequest, actor: Actor, contract_id: int) -> HttpResponse:
    project, contract = actor.project, _contract(actor, contract_id)
    state, studies = status.state_of(project), status.studies_begun(contract)
    asked = [study for study in studies if str(study.batch_id) == request.GET.get("batch")]
    study = asked[0] if asked else status.most_pressing(studies)
    tally = status.scheme_tally(state, contract.scheme)
    now = status.of_study(study, tally) if study else status.of_contract(contract, state)
    audit, kind = (now["audit"] or {}).get("result"), KINDS[contract.kind]
    on_batch = records.looks(project).filter(scheme=contract.scheme, batch=study.batch if study else None)
    taken = on_batch.filter(series__in=on_batch.filter(kind=contract.kind).values("series"))
    sources = status.sources(project, contract.scheme)
    context = {
        "contract": contract,
        "kind": kind,
        "promise": contracts.promise_of(contract),
        "studies": studies,
        "study": study,
        "retesting": study and study.retests != study.memory.get("retests", 0),
        "now": _shown(now, contract.kind),
        "audit": audit and reading.audit_sentence(audit),
        "looks": [records.look_row(look) for look in taken] if kind.certifies else [],
        "sources": [
            sources[name] | {"accepted": tally["accepted_by_source_version"].get(sources[name]["version"], 0)}
            for name in contracts.cascade_of(contract)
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
    contracts.retest(actor, [contract])
    return redirect(contract)


@project_page()
@require_POST
def stop_waiting(request: HttpRequest, actor: Actor, contract_id: int) -> HttpResponse:
    contract = _contract(actor, contract_id)
    contracts.stop_waiting(actor, contract, checked(SampleForm(request.POST))["sample"])
    return redirect(contract)


@project_page()
def certificate(request: HttpRequest, actor: Actor) -> HttpResponse:
    document, form = whole.document(actor.project), request.GET.get("format")
    if form:
        return certificate_file(actor.project, document, form)
    context = {"blocks": reading.page_blocks(document), "any": actor.project.contracts.exists()}
    return render(request, "certification/certificate.html", context)


@project_page()
def bundle(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        archive.start(actor)
        return redirect("bundle", actor.project.slug)
    recent, busy = exporting.recent(archive.bundles(actor.project))
    return render(request, "certification/bundle.html", {"bundles": recent, "busy": busy})


@project_page()
@require_POST
def download(request: HttpRequest, actor: Actor, job_id: int) -> HttpResponseBase:
    job = get_object_or_404(archive.bundles(actor.project), pk=job_id)
    return exporting.download(actor, job, confirmed=confirmed(request))


@project_page()
def ledger(request: HttpRequest, actor: Actor) -> HttpResponse:
    project, found = actor.project, records.requests(actor)
    choices = {"purpose": [each.value for each in PURPOSES], "status": Request.Status.values}
    given = {"status": Request.Status.DONE.value, **request.GET.dict()}
    chosen = {name: given[name] for name, known in choices.items() if given.get(name) in known}
    page, older = paging.past(found.filter(**chosen), "-id", as_id(request.GET.get("before", "")), ROWS)
    context = {
        "looks": [records.look_row(look) for look in records.looks(project).order_by("-id")[:ROWS]],
        "draws": [records.draw_row(draw) for draw in records.draws(project).order_by("-id")[:ROWS]],
        "counts": sorted(status.state_of(project).tally.get("requests", {}).items()),
        "requests": records.request_rows(actor, page),
        "older": older,
        "filters": [(name, known, chosen.get(name)) for name, known in choices.items()],
    }
    return render(request, "certification/ledger.html", context)


@login_required
def potato_address(request: HttpRequest, name: str = "contracts") -> HttpResponse:
    """Potato's page for its one project. With several projects, the home page lets the person choose."""
    managed = projects_of(cast(User, request.user), Role.MANAGER)
    if slug := request.GET.get("project"):
        managed = managed.filter(slug=slug)
    slugs = list(managed.values_list("slug", flat=True)[:2])
    return redirect(name, slugs[0]) if len(slugs) == 1 else redirect("/")
