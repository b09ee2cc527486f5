from typing import Any

from rest_framework import serializers

from judging import labellers
from judging.kinds import KINDS
from judging.models import Call, Connection, Labeller, ModelRun, Prediction, Version
from judging.spending import CALL_COLUMNS, TOTALS
from projects.rows import MAX_ID

MAX_LISTED_ITEMS = 100_000


def id_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=MAX_ID, **options)


class ConnectionSerializer(serializers.ModelSerializer):
    api_key = serializers.CharField(write_only=True, required=False, allow_blank=True, max_length=4000)
    has_key = serializers.SerializerMethodField()
    shared = serializers.SerializerMethodField()
    extra_body = serializers.DictField(write_only=True, required=False)

    class Meta:
        model = Connection
        fields = [
            *("id", "name", "provider", "model", "base_url", "api_key", "has_key", "shared", "timeout"),
            *("concurrency", "requests_per_minute", "context_tokens", "input_price", "output_price"),
            *("extra_body", "omit", "tested_at", "test_passed", "test_report"),
        ]
        validators: list[Any] = []
        extra_kwargs: dict[str, Any] = {"name": {"validators": []}}

    def get_has_key(self, connection: Connection) -> bool:
        return bool(connection.sealed_key)

    def get_shared(self, connection: Connection) -> bool:
        return connection.project_id is None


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

    class Meta:
        model = Prediction
        fields = ["item", "status", "value", "confidence", "probabilities", "reasoning", "error", "raw"]


class StartRunSerializer(serializers.Serializer):
    version = id_field()
    items = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=MAX_LISTED_ITEMS,
        help_text="By default, all.",
    )
    retry_failed = serializers.BooleanField(default=False)
    max_usd = serializers.FloatField(min_value=0, max_value=1e9, allow_null=True, default=None)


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
            *(*TOTALS, "max_usd", "created_at", "ended_at"),
        ]


class CallSerializer(serializers.ModelSerializer):
    class Meta:
        model = Call
        fields = ["id", *CALL_COLUMNS]


class SpendingSerializer(serializers.Serializer):
    model_usd = serializers.FloatField(min_value=0, max_value=1e9, allow_null=True, help_text="The budget.")
    spent_usd = serializers.FloatField(read_only=True)
    accounts = serializers.DictField(
        child=serializers.DictField(child=serializers.FloatField()), read_only=True
    )
