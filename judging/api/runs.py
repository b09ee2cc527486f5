"""Asking models in the API: runs, hints, and the calls that they cost."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api import AboutRequestSerializer, LabellingView
from judging import actions, inline, spending
from judging.api.connections import ModelsView
from judging.api.labellers import WhichVersionSerializer
from judging.models import Call, ModelRun
from judging.options import ModelBudget, Runtime
from judging.spending import CALL_COLUMNS, TOTALS
from projects import raw_sql
from projects.api.base import Listed, Single
from projects.errors import Invalid

MAX_LISTED_ITEMS = 100_000


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "integer"}]})
class VersionField(serializers.CharField):
    pass


class StartRunSerializer(WhichVersionSerializer):
    version = VersionField(help_text="Its `digest`, such as v_0123456789, or its `id`.")
    items = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=MAX_LISTED_ITEMS,
        help_text="By default, all.",
    )
    retry_failed = serializers.BooleanField(default=False)
    max_usd = serializers.FloatField(min_value=0, max_value=1e9, allow_null=True, default=None)
    batch = serializers.BooleanField(
        allow_null=True,
        default=None,
        help_text="Use the provider's batch API, at half price. By default, a large run follows `use_batches`.",
    )


class ModelRunSerializer(serializers.ModelSerializer):
    status = serializers.CharField(source="job.status")
    message = serializers.CharField(source="job.message", allow_blank=True)
    total = serializers.IntegerField(source="job.total", allow_null=True)
    created_at = serializers.DateTimeField(source="job.created_at")
    ended_at = serializers.DateTimeField(source="job.ended_at", allow_null=True)

    class Meta:
        model = ModelRun
        fields = [
            *("id", "version", "job", "status", "message"),
            *("hold", "total", "answered", "abstained", "failed"),
            *(*TOTALS, "max_usd", "batch", "created_at", "ended_at"),
        ]


class CallSerializer(serializers.ModelSerializer):
    class Meta:
        model = Call
        fields = ["id", *CALL_COLUMNS]


class SpendingSerializer(serializers.Serializer):
    model_usd = serializers.FloatField(min_value=0, max_value=1e9, allow_null=True, help_text="The budget.")
    use_batches = serializers.BooleanField(required=False, help_text="Large runs use a batch API by default.")
    spent_usd = serializers.FloatField(read_only=True)
    reserved_usd = serializers.FloatField(
        read_only=True, help_text="Held back for batches that are under way."
    )
    accounts = serializers.DictField(
        child=serializers.DictField(child=serializers.FloatField()), read_only=True
    )


class RunView(ModelsView):
    serializer_class = ModelRunSerializer
    queryset = ModelRun.objects.none()
    ordering = "-id"

    def get_queryset(self) -> QuerySet[ModelRun]:
        return actions.runs_in(self.actor.project)


class RunList(Listed, RunView):
    """Runs of labellers, latest first."""

    @extend_schema(request=StartRunSerializer, responses={202: ModelRunSerializer, 204: None})
    def post(self, request: Request, **_: Any) -> Response:
        """Start a run. 204 means that the version has answered these items already."""
        given = self.checked(StartRunSerializer)
        which = {name: given.pop(name) for name in ("scheme", "labeller")}
        version = actions.version_named(self.actor.project, given.pop("version"), **which, any_criterion=True)
        positions = self.positions(given.pop("items")) if "items" in given else None
        run = actions.start_run(self.actor, version, positions=positions, **given)
        return self.reply(run, 202) if run else Response(status=204)

    def positions(self, ids: list[str]) -> list[int]:
        found: dict[str, int] = {}
        for chunk in raw_sql.batched(ids):
            found |= (
                self.actor.project.corpus()
                .filter(external_id__in=chunk)
                .values_list("external_id", "position")
            )
        if unknown := [name for name in ids if name not in found]:
            raise Invalid(f"There is no item {unknown[0]!r} ({len(unknown):,} unknown in all).")
        return list(found.values())


class RunDetail(Single, RunView):
    """One run, with its progress and its cost so far."""


class RunAction(RunView):
    @extend_schema(request=None)
    def post(self, request: Request, slug: str, pk: int, action: str) -> Response:
        """`action` is pause, resume or cancel."""
        return self.reply(actions.control_run(self.actor, pk, action))


class CallList(Listed, ModelsView):
    """The log of model calls, latest first. It holds no text."""

    serializer_class = CallSerializer
    queryset = Call.objects.none()
    ordering = "-id"

    def get_queryset(self) -> QuerySet[Call]:
        return self.actor.project.calls.all()


class SpendingDetail(ModelsView):
    serializer_class = SpendingSerializer

    def get(self, request: Request, **_: Any) -> Response:
        """The budget for models, and calls, tokens and cost by labeller."""
        project = self.actor.project
        spent = {"spent_usd": spending.spent_usd(project), "accounts": spending.by_account(project)}
        spent |= {
            "reserved_usd": spending.reserved_usd(project),
            "use_batches": Runtime.of(project).use_batches,
        }
        return Response({"model_usd": ModelBudget.of(project).model_usd, **spent})

    def put(self, request: Request, **_: Any) -> Response:
        """Set the budget for models in dollars, or with null remove it."""
        given = self.checked(SpendingSerializer)
        actions.set_budget(self.actor, given["model_usd"])
        if "use_batches" in given:
            actions.use_batches(self.actor, given["use_batches"])
        return self.get(request)


class HintSerializer(serializers.Serializer):
    hint = serializers.CharField(allow_null=True)
    pending = serializers.BooleanField(help_text="The model is still writing: ask again.")


class HintView(LabellingView):
    @extend_schema(request=AboutRequestSerializer, responses=HintSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """The assistant's hint on one of your items. Once you have had one, your answer to it is not blind."""
        return Response(inline.hint_for(self.actor, self.checked(AboutRequestSerializer)["request"]))
