"""Labellers, their versions and their predictions in the API."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from judging import actions, labellers
from judging.alignment import judges, pair_report
from judging.api.connections import ModelsView
from judging.kinds import KINDS
from judging.models import Labeller, Prediction, Version
from judging.runs.selection import estimate
from projects.api.base import Listed, Single
from projects.api.schema import Typed
from projects.api.views import JobSerializer, accepted
from projects.errors import Conflict, Invalid
from projects.raw_sql import MAX_ID


def id_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=MAX_ID, **options)


class LabellerSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=100)
    kind = serializers.CharField(max_length=20, help_text=f"One of: {', '.join(KINDS)}.")
    connection = id_field(source="connection_id", allow_null=True, default=None)
    rubric = serializers.CharField(allow_blank=True, default="", max_length=labellers.MAX_RUBRIC)
    settings = serializers.DictField(default=dict)
    schemes = serializers.ListField(child=serializers.CharField(), write_only=True, default=list)
    current_versions = serializers.SerializerMethodField()

    def get_current_versions(self, labeller: Labeller) -> dict[str, int]:
        """The id of its current version, by scheme."""
        return {
            scheme.name: labellers.current_version(labeller, scheme).pk
            for scheme in labellers.schemes_of(labeller)
        }


class VersionSerializer(serializers.ModelSerializer):
    scheme = serializers.CharField(source="scheme.name")
    examples = serializers.SerializerMethodField()

    class Meta:
        model = Version
        fields = [
            *("id", "number", "digest", "labeller", "scheme", "kind"),
            *("provider", "model", "connection", "method", "rubric"),
            *("examples", "settings", "prompt_hash", "answered", "abstained"),
            *("failed", "created_at", "chosen_at"),
        ]

    def get_examples(self, version: Version) -> int:
        """How many it has. They are people's answers, so they are not listed."""
        return len(version.examples)


class RevisionSerializer(serializers.Serializer):
    labeller = id_field()
    scheme = serializers.CharField()
    rubric = serializers.CharField(allow_blank=True, required=False, max_length=labellers.MAX_RUBRIC)
    settings = serializers.DictField(required=False, help_text="Those to change.")
    connection = id_field(required=False)
    make_current = serializers.BooleanField(default=True)


class ModelEstimateSerializer(serializers.Serializer):
    items = serializers.IntegerField()
    already_answered = serializers.IntegerField()
    calls = serializers.IntegerField()
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    cost_usd = serializers.FloatField(allow_null=True)
    batch_cost_usd = serializers.FloatField(allow_null=True, help_text="Through the provider's batch API.")
    left_usd = serializers.FloatField(allow_null=True)
    over_budget = serializers.BooleanField()
    notes = serializers.ListField(child=serializers.CharField())


class PredictionSerializer(serializers.ModelSerializer):
    item = serializers.CharField(source="item.external_id")
    status = serializers.CharField(source="get_status_display")
    value = serializers.JSONField(allow_null=True)
    probabilities = serializers.DictField(
        source="distribution", child=serializers.FloatField(), allow_null=True
    )
    orders = serializers.DictField(
        source="in_both_orders",
        allow_null=True,
        help_text="For a pair, its answers `as_given` and `swapped`.",
    )

    class Meta:
        model = Prediction
        fields = [
            "item",
            "status",
            "value",
            "orders",
            "confidence",
            "probabilities",
            "reasoning",
            "error",
            "raw",
        ]


class WhichVersionSerializer(serializers.Serializer):
    scheme = serializers.CharField(default="", help_text="Where several versions share the id.")
    labeller = serializers.CharField(default="", help_text="Its name, likewise.")


class LabellerView(ModelsView):
    serializer_class = LabellerSerializer
    queryset = Labeller.objects.none()

    def get_queryset(self) -> QuerySet[Labeller]:
        return self.actor.project.labellers.all()

    def save(self, existing: Labeller | None) -> Labeller:
        given = self.checked(LabellerSerializer)
        given["connection"] = self.usable(given.pop("connection_id"))
        given["schemes"] = [self.actor.scheme(name) for name in given["schemes"]]
        return actions.save_labeller(
            self.actor, existing, overwrite=("settings", "connection", "rubric"), **given
        )


class LabellerList(Listed, LabellerView):
    """The labellers, each with its current version for each scheme."""

    @extend_schema(responses={201: LabellerSerializer})
    def post(self, request: Request, **_: Any) -> Response:
        """Add a labeller."""
        return self.reply(self.save(None), 201)


class LabellerDetail(Single, LabellerView):
    """One labeller, with its current version for each scheme."""

    def put(self, request: Request, **_: Any) -> Response:
        """Replace the labeller's settings. A change to what decides its answers makes a new version."""
        return self.reply(self.save(self.get_object()))

    @extend_schema(responses={202: JobSerializer, 204: None})
    def delete(self, request: Request, **_: Any) -> Response:
        """One with many answers is deleted by a job."""
        job = actions.delete_labeller(self.actor, self.get_object())
        return accepted(job) if job else Response(status=204)


class VersionView(ModelsView):
    serializer_class: Any = VersionSerializer
    queryset = Version.objects.none()

    def get_queryset(self) -> QuerySet[Version]:
        return actions.versions_in(self.actor.project)

    def get_object(self) -> Version:
        which = self.query(WhichVersionSerializer)
        return actions.version_named(self.actor.project, self.kwargs["version"], **which, any_criterion=True)


class VersionFilter(filters.FilterSet):
    labeller = filters.CharFilter(method="named")
    scheme = filters.CharFilter(method="named")
    digest = filters.CharFilter()

    def named(self, rows: QuerySet[Version], what: str, name: str) -> QuerySet[Version]:
        project = self.request.parser_context["view"].actor.project
        if not getattr(project, f"{what}s").filter(name=name).exists():
            raise Invalid(f"There is no {what} {name!r}.")
        return rows.filter(**{f"{what}__name": name})


class VersionList(Listed, VersionView):
    """The labellers' versions, oldest first."""

    filterset_class = VersionFilter

    @extend_schema(request=RevisionSerializer, responses={201: VersionSerializer})
    def post(self, request: Request, **_: Any) -> Response:
        """The version that differs from the labeller's current one in what is given."""
        given = self.checked(RevisionSerializer)
        labeller = get_object_or_404(self.actor.project.labellers, pk=given.pop("labeller"))
        scheme = self.actor.scheme(given.pop("scheme"))
        given["settings"] = labellers.current_version(labeller, scheme).settings | given.get("settings", {})
        given["connection"] = self.usable(given.get("connection")) if labeller.connection_id else None
        version = labellers.revise(labeller, scheme, **given)
        self.actor.log("version.added", f'Made {version} of "{labeller}".')
        return self.reply(version, 201)


@extend_schema(parameters=[WhichVersionSerializer])
class VersionDetail(Single, VersionView):
    """One version, with how many items it has answered."""


@extend_schema(parameters=[WhichVersionSerializer])
class VersionChoose(VersionView):
    @extend_schema(request=None)
    def post(self, request: Request, **_: Any) -> Response:
        """Make it the current version."""
        return self.reply(actions.choose_version(self.actor, self.get_object()))


@extend_schema(parameters=[WhichVersionSerializer])
class VersionTrain(VersionView):
    serializer_class = JobSerializer

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, **_: Any) -> Response:
        """Train this version's labeller again on today's labels, and label all items with the result."""
        return self.reply(actions.start_training(self.actor, self.get_object()), 202)


@extend_schema(parameters=[WhichVersionSerializer])
class VersionEstimate(VersionView):
    serializer_class = ModelEstimateSerializer

    def get(self, request: Request, **_: Any) -> Response:
        """What labelling the remaining items would take."""
        return self.reply(estimate(self.get_object()))


class VersionPairBias(VersionView):
    @extend_schema(parameters=[WhichVersionSerializer], responses=Typed(pair_report.PairReply))
    def get(self, request: Request, **_: Any) -> Response:
        """For a pairwise scheme: how often the version's answer flips, and its lean to a position and to length."""
        if (found := pair_report.report(self.actor, self.get_object())) is None:
            raise Conflict("This version's scheme is not pairwise.")
        return Response(found)


class PredictionFilter(filters.FilterSet):
    status = filters.ChoiceFilter(
        choices=[(name, name) for name in Prediction.Status.labels], method="with_status"
    )

    def with_status(self, rows: QuerySet[Prediction], name: str, value: str) -> QuerySet[Prediction]:
        return rows.filter(status=Prediction.Status[value.upper()])


@extend_schema(parameters=[WhichVersionSerializer])
class PredictionList(ListModelMixin, ModelsView):
    serializer_class = PredictionSerializer
    queryset = Prediction.objects.none()
    filterset_class = PredictionFilter
    ordering = "item_id"

    def get(self, request: Request, **_: Any) -> Response:
        """Items that are blind for the caller are left out, so a page may be short. The rest count as seen."""
        version = actions.version_named(
            self.actor.project, self.kwargs["version"], **self.query(WhichVersionSerializer)
        )
        page = self.paginate_queryset(self.filter_queryset(version.predictions.all())) or []
        shown = actions.revealed(self.actor, page, "predictions API")
        judges.note_shown(version, [each.item_id for each in shown])
        return self.get_paginated_response(self.get_serializer(shown, many=True).data)
