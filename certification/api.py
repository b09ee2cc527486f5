"""The API for contracts, the engine, certificates and bundles."""

from collections.abc import Callable
from typing import Annotated, Any, NotRequired

from django.db.models import QuerySet
from django.http import FileResponse, HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from annotation import ledger, turns
from annotation.export import formats
from annotation.models import Request as LabelRequest
from certification import contracts, ledger_rows, replies, status
from certification.bundle import archive
from certification.cohorts.budget import PURPOSES
from certification.documents import issuing, rendering
from certification.engine import jobs
from certification.kinds import KINDS
from certification.models import Contract
from certification.options import is_on
from certification.replies import Dumped, dumped_from
from judging.api.runs import CallSerializer
from judging.spending import CALL_COLUMNS
from labelstats.calibration import Calibration
from labelstats.selective.steps import RiskCurve
from projects.api.base import CONFIRM, ProjectView, Single
from projects.api.schema import Typed
from projects.api.views import JobSerializer, accepted
from projects.errors import Conflict, Invalid

PROJECT = OpenApiParameter(
    "project", str, description="Its slug, where neither the address nor the key names it."
)
PAGING = [OpenApiParameter("cursor", str), OpenApiParameter("limit", int)]
POTATO_WORDS = {"calibration": "calibrate", "certification": "certify", "assigned": "open"}


class ContractTermsSerializer(serializers.Serializer):
    name = serializers.CharField(
        max_length=contracts.LONGEST_NAME, required=False, help_text="KIND:SCHEMA if empty."
    )
    schema = serializers.CharField(max_length=100, source="scheme.name")
    kind = serializers.CharField(max_length=30, help_text=f"One of: {', '.join(KINDS)}.")
    options = serializers.DictField(required=False, help_text='The keys of its kind, such as {"error": 0.1}.')
    cascade = serializers.ListField(
        child=serializers.CharField(max_length=100),
        required=False,
        max_length=contracts.MOST_TIERS,
        help_text="Labellers' names, the cheapest first. By default the project's cascade.",
    )


class ContractSerializer(ContractTermsSerializer):
    id = serializers.IntegerField(read_only=True)
    standing = serializers.SerializerMethodField()

    @extend_schema_field(Typed(replies.ContractStatus))  # type: ignore[arg-type]
    def get_standing(self, contract: Contract) -> replies.ContractStatus:
        return status.of_contract(contract, status.state_of(contract.project))


@extend_schema(tags=["contracts"])
class ContractView(ProjectView):
    serializer_class = ContractSerializer
    queryset = Contract.objects.none()
    lookup_url_kwarg = "contract_id"

    def get_queryset(self) -> QuerySet[Contract]:
        return self.actor.project.contracts.select_related("scheme")

    def save(self, sent: dict[str, Any], contract: Contract | None = None) -> dict[str, Any]:
        scheme = self.actor.project.schemes.filter(name=sent["scheme"]["name"]).first()
        if scheme is None:
            raise Invalid(f"There is no scheme {sent['scheme']['name']!r}.")
        named = {"name": sent.get("name", ""), "cascade": sent.get("cascade", ())}
        contract = contract or Contract(project=self.actor.project)
        saved = contracts.save(
            self.actor,
            scheme,
            sent["kind"],
            sent.get("options", {}),
            contract=contract,
            confirmed=self.confirmed,
            **named,
        )
        return dict(ContractSerializer(saved).data)


class Contracts(ListModelMixin, ContractView):
    def get(self, request: Request, **_: Any) -> Response:
        """Each contract, with where it stands."""
        return self.list(request)

    @extend_schema(request=ContractTermsSerializer, responses={201: ContractSerializer})
    def post(self, request: Request, **_: Any) -> Response:
        """Make a contract. The engine starts on it by itself."""
        return Response(self.save(self.checked(ContractTermsSerializer)), status=201)


class OneContract(Single, ContractView):
    """One contract, with where it stands."""

    @extend_schema(request=ContractTermsSerializer)
    def patch(self, request: Request, **_: Any) -> Response:
        """Change what is given. Options join those that it has; null resets one. Stricter terms take a new look."""
        contract = self.get_object()
        now = ContractTermsSerializer(contract).data
        changes = serializers.DictField().run_validation(request.data)
        sent = self.checked(ContractTermsSerializer, {**now, **changes})
        options = (now["options"] if sent["kind"] == contract.kind else {}) | (changes.get("options") or {})
        sent["options"] = {key: value for key, value in options.items() if value is not None}
        return Response(self.save(sent, contract))

    def delete(self, request: Request, **_: Any) -> Response:
        """Remove it. Its labels are revoked, and its looks stay counted."""
        contracts.remove(self.actor, self.get_object())
        return Response(status=204)


class RetestSerializer(serializers.Serializer):
    anew = serializers.BooleanField(
        default=False,
        help_text="Also give up a passed look where the status has `can_test_anew`, for a new one.",
    )


class Retest(ContractView):
    @extend_schema(request=RetestSerializer, responses={202: ContractSerializer})
    def post(self, request: Request, **_: Any) -> Response:
        """Take a new look wherever the contract is stale, violated or infeasible."""
        contracts.retest(self.actor, [contract := self.get_object()], **self.checked(RetestSerializer))
        return Response(ContractSerializer(contract).data, status=202)


class StopWaitingSerializer(serializers.Serializer):
    sample = serializers.IntegerField(
        default=None, help_text="The `id` of its status's `sample`. If empty, the oldest that is no audit."
    )


class StopWaiting(ContractView):
    @extend_schema(request=StopWaitingSerializer, responses={202: ContractSerializer})
    def post(self, request: Request, **_: Any) -> Response:
        """End one open sample now. In a look or an audit, the items with no answer count against the machine."""
        contract = self.get_object()
        contracts.stop_waiting(self.actor, contract, self.checked(StopWaitingSerializer)["sample"])
        return Response(ContractSerializer(contract).data, status=202)


# The engine's views, which also serve Potato's addresses under /api/engine/v1/.


class Page(TypedDict):
    next: str | None
    previous: str | None


class RequestPage(Page):
    results: list[replies.RequestRow]
    requests: NotRequired[list[replies.RequestRow]]


class LookPage(Page):
    results: list[replies.LookRow]


class DrawPage(Page):
    results: list[replies.DrawRow]


class CallPageSerializer(serializers.Serializer):
    next = serializers.CharField(allow_null=True)
    previous = serializers.CharField(allow_null=True)
    results = CallSerializer(many=True)
    calls = CallSerializer(many=True)


class ContractsOfScheme(TypedDict):
    schema: str
    contracts: dict[str, replies.ContractStatus]


class CohortChart(TypedDict):
    """It has the figure that the address names. `reliability` is by labeller."""

    start: int
    stop: int
    risk_coverage: NotRequired[Annotated[Dumped, dumped_from(RiskCurve)]]
    reliability: NotRequired[dict[str, Annotated[Dumped, dumped_from(Calibration)]]]


class ChartsOfScheme(TypedDict):
    schema: str
    cohorts: list[CohortChart]


@extend_schema(tags=["contracts"], parameters=[PROJECT])
class EngineView(ProjectView):
    def page(self, rows: Any, written: Callable[[list[Any]], list[Any]], potato_key: str = "") -> Response:
        """`{"next", "previous", "results"}`. At Potato's addresses the list is also under Potato's name."""
        response = self.get_paginated_response(written(self.paginate_queryset(rows) or []))
        if potato_key and "slug" not in self.kwargs:
            response.data[potato_key] = response.data["results"]
        return response


class EngineStatus(EngineView):
    @extend_schema(responses=Typed(replies.ProjectStatus))
    def get(self, request: Request, **_: Any) -> Response:
        """Where every contract stands, as `potato label status --json` prints it. Reading it costs no look."""
        return Response(status.of_project(self.actor.project))


class SchemeContracts(EngineView):
    @extend_schema(responses=Typed(ContractsOfScheme))
    def get(self, request: Request, scheme: str, **_: Any) -> Response:
        """One scheme's contracts by name, each with where it stands."""
        state = status.state_of(self.actor.project)
        found = {
            each.name: status.of_contract(each, state) for each in self.actor.scheme(scheme).contracts.all()
        }
        return Response(ContractsOfScheme(schema=scheme, contracts=found))


class SchemeFigure(EngineView):
    figure = ""

    @extend_schema(responses=Typed(ChartsOfScheme))
    def get(self, request: Request, scheme: str, **_: Any) -> Response:
        """The numbers behind a chart, for each of the scheme's cohorts that has them."""
        studies = self.actor.scheme(scheme).studies.filter(active=True).order_by("start", "-id")
        found = {
            (study.start, study.stop): data
            for study in studies
            if (data := study.diagnostics.get("forecast", {}).get(self.figure))
        }
        cohorts = [{"start": start, "stop": stop, self.figure: data} for (start, stop), data in found.items()]
        return Response({"schema": scheme, "cohorts": cohorts})


class CertifySerializer(serializers.Serializer):
    retest = serializers.BooleanField(
        default=False, help_text="Take a new look where one is stale or violated."
    )


class Certify(EngineView):
    @extend_schema(request=CertifySerializer, responses={202: Typed(replies.ProjectStatus)})
    def post(self, request: Request, **_: Any) -> Response:
        """Have the engine make a pass now, as it does by itself after answers. The reply is the status before it."""
        project = self.actor.project
        if not is_on(project):
            raise Conflict("The engine is off in this project, or the project is archived.")
        if self.checked(CertifySerializer)["retest"]:
            contracts.retest(self.actor, list(project.contracts.all()))
        jobs.queue_pass(project)
        return Response(status.of_project(project), status=202)


class CertificateView(EngineView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return self.get_renderers()[0], "application/json"  # `format` is ours, and names no renderer

    @extend_schema(
        parameters=[OpenApiParameter("format", str, enum=list(rendering.FORMATS))],
        responses=Typed(replies.CertificateDocument),
    )
    def get(self, request: Request, **_: Any) -> HttpResponse:
        """What is promised, on what evidence, and what is not."""
        document = issuing.project_document(self.actor.project)
        form = request.query_params.get("format", "json")
        if form == "json":
            return Response(document)
        return rendering.certificate_file(self.actor.project, document, form)


class RequestFilterSerializer(serializers.Serializer):
    schema = serializers.CharField(required=False, help_text="Only requests that ask this scheme.")
    purpose = serializers.ChoiceField([*(each.value for each in PURPOSES)], required=False)
    status = serializers.ChoiceField(LabelRequest.Status.values, required=False)


class Requests(EngineView):
    @extend_schema(parameters=[RequestFilterSerializer, *PAGING], responses=Typed(RequestPage))
    def get(self, request: Request, **_: Any) -> Response:
        """Why each person was asked, with what probability, and whether blind.

        `item` is null while naming it could spoil blind work.
        """
        given = {
            name: POTATO_WORDS.get(str(value), value) for name, value in request.query_params.items() if value
        }
        wanted = self.checked(RequestFilterSerializer, given)
        if "purpose" in wanted:
            wanted["priority"] = ledger.PRIORITY[wanted["purpose"]]
        found = ledger_rows.requests(self.actor)
        if name := wanted.pop("schema", None):
            found = found.filter(turns.asks(self.actor.scheme(name)))
        found = found.filter(**wanted)
        return self.page(found, lambda page: ledger_rows.request_rows(self.actor, page), "requests")


class Looks(EngineView):
    @extend_schema(parameters=PAGING, responses=Typed(LookPage))
    def get(self, request: Request, **_: Any) -> Response:
        """Every look that was ever drawn, with its level and outcome."""
        return self.page(
            ledger_rows.looks(self.actor.project), lambda page: list(map(ledger_rows.look_row, page))
        )


class Draws(EngineView):
    @extend_schema(parameters=PAGING, responses=Typed(DrawPage))
    def get(self, request: Request, **_: Any) -> Response:
        """Every random sample, without its items."""
        return self.page(
            ledger_rows.draws(self.actor.project), lambda page: list(map(ledger_rows.draw_row, page))
        )


class Calls(EngineView):
    @extend_schema(parameters=PAGING, responses=CallPageSerializer)
    def get(self, request: Request, **_: Any) -> Response:
        """The log of model calls. It holds no text."""
        return self.page(self.actor.project.calls.values("id", *CALL_COLUMNS), list, "calls")


class BundleSerializer(serializers.Serializer):
    without_names = serializers.BooleanField(
        default=False, help_text="Give people numbers in place of names."
    )
    without_texts = serializers.BooleanField(default=False, help_text="Leave out the items' texts.")


@extend_schema(tags=["contracts"])
class Bundles(ProjectView):
    @extend_schema(request=BundleSerializer, responses={202: JobSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Start writing the bundle: every label with its provenance, the certificate and its evidence."""
        return accepted(archive.start(self.actor, **self.checked(BundleSerializer)))


@extend_schema(tags=["contracts"])
class BundleFile(ProjectView):
    @extend_schema(parameters=[CONFIRM], responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, slug: str, job_id: int) -> FileResponse:
        """The bundle as a zip file. 409 until its job is done. The download is recorded."""
        job = get_object_or_404(archive.bundles(self.actor.project), pk=job_id)
        return formats.download(self.actor, job, confirmed=self.confirmed)
