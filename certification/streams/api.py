"""The API for a project's stream."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from certification.streams import actions, posting, rates, status
from projects.api.base import ProjectView
from projects.api.schema import Typed
from projects.errors import Invalid


class StreamDays(TypedDict):
    label: str
    stale: bool
    days: list[rates.DayRate]


class StreamValues(TypedDict):
    label: str
    column: str
    stale: bool
    values: list[rates.ValueRate]


class ShareField(serializers.FloatField):
    """A share within limits. NaN would pass the usual checks of those."""

    def to_internal_value(self, data: Any) -> float:
        if (value := super().to_internal_value(data)) != value:
            self.fail("invalid")
        return value


def confidence_field() -> ShareField:
    return ShareField(min_value=0.5, max_value=0.999, default=0.9)


class StreamChangeSerializer(serializers.Serializer):
    labeller = serializers.CharField(max_length=100, required=False)
    daily_budget = serializers.IntegerField(min_value=1, max_value=actions.MOST_BUDGET, required=False)
    columns = serializers.ListField(
        child=serializers.CharField(max_length=200),
        max_length=actions.MOST_COLUMNS,
        required=False,
        help_text="Rates can be read for each value of these.",
    )


class NewStreamSerializer(StreamChangeSerializer):
    scheme = serializers.CharField(max_length=100)
    labeller = serializers.CharField(
        max_length=100, help_text="The name of the labeller that judges each item."
    )
    daily_budget = serializers.IntegerField(
        min_value=1, max_value=actions.MOST_BUDGET, default=50, help_text="Labels a day from people."
    )
    daily_items = serializers.IntegerField(
        min_value=1,
        max_value=actions.MOST_ITEMS,
        required=False,
        help_text="The traffic that you expect. By default, 20 times the budget.",
    )
    error = ShareField(
        min_value=0.001,
        max_value=0.99,
        default=0.1,
        help_text="The share of released labels that may be wrong.",
    )
    confidence = confidence_field()


class PostSerializer(serializers.Serializer):
    items = serializers.ListField(child=serializers.DictField(), min_length=1, max_length=posting.MOST_ITEMS)
    at = serializers.DateTimeField(required=False, help_text="When they arrived, if not now.")


class PostedSerializer(serializers.Serializer):
    added = serializers.IntegerField()
    already_present = serializers.IntegerField()
    withdrawn = serializers.IntegerField(help_text="Left out, because they were withdrawn or erased earlier.")
    ids = serializers.ListField(child=serializers.CharField())


class WindowSerializer(serializers.Serializer):
    label = serializers.CharField(max_length=500)  # type: ignore[assignment]
    since = serializers.DateField(required=False)
    until = serializers.DateField(required=False, help_text="The last day, by default today.")
    days = serializers.IntegerField(
        min_value=1,
        max_value=rates.MOST_DAYS,
        required=False,
        help_text="In place of `since`. By default 30.",
    )
    confidence = confidence_field()
    column = serializers.CharField(max_length=200, required=False)


class SliceSerializer(WindowSerializer):
    value = serializers.CharField(
        required=False, allow_blank=True, help_text="Only the items with this in `column`."
    )


class ComparisonSerializer(SliceSerializer):
    against = serializers.CharField(
        required=False, allow_blank=True, help_text="Another value, to compare with."
    )


@extend_schema(tags=["stream"])
class StreamView(ProjectView):
    def window(self, query: dict[str, Any]) -> rates.Window:
        stream = status.require(self.actor.project)
        since, until = rates.days_between(query.get("since"), query.get("until"), query.get("days"))
        return rates.Window(
            self.actor, stream, query["label"], since, until, query["confidence"], query.get("column", "")
        )


class OneStream(StreamView):
    @extend_schema(responses=Typed(status.StreamStatus))
    def get(self, request: Request, slug: str) -> Response:
        """Where the stream stands: its counts, its standing certificate and its alarms."""
        return Response(status.status_of(status.require(self.actor.project)))

    @extend_schema(request=NewStreamSerializer, responses={201: Typed(status.StreamStatus)})
    def post(self, request: Request, slug: str) -> Response:
        """Start a stream of the items that come from now on. Annotators then get only what is asked for."""
        stream = actions.start(self.actor, **self.checked(NewStreamSerializer))
        return Response(status.status_of(stream), status=201)

    @extend_schema(request=StreamChangeSerializer, responses=Typed(status.StreamStatus))
    def patch(self, request: Request, slug: str) -> Response:
        """Change the labeller, the budget or the columns. Past days keep the judge that measured them."""
        return Response(status.status_of(actions.change(self.actor, **self.checked(StreamChangeSerializer))))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, slug: str) -> Response:
        """End the stream. Its released labels stay released."""
        actions.end(self.actor)
        return Response(status=204)


class Items(StreamView):
    safe_to_repeat = True

    @extend_schema(request=PostSerializer, responses=PostedSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Add up to 1,000 items, all or none. They are on disk before the reply, and a repeat adds nothing."""
        return Response(posting.post(self.actor.project, **self.checked(PostSerializer))._asdict())


class Rate(StreamView):
    @extend_schema(parameters=[ComparisonSerializer], responses=Typed(rates.WindowRate))
    def get(self, request: Request, slug: str) -> Response:
        """A label's corrected rate over some days. Base a decision on it only once it is `settled`."""
        query = self.query(ComparisonSerializer)
        return Response(self.window(query).whole(query.get("value"), query.get("against")))


class Days(StreamView):
    @extend_schema(parameters=[SliceSerializer], responses=Typed(StreamDays))
    def get(self, request: Request, slug: str) -> Response:
        """A label's corrected rate, and the judge's error, for each day that had items."""
        query = self.query(SliceSerializer)
        window = self.window(query)
        days = window.by_day(query.get("value"))
        return Response({"label": window.label, "stale": window.stream.stale, "days": days})


class Values(StreamView):
    @extend_schema(parameters=[WindowSerializer], responses=Typed(StreamValues))
    def get(self, request: Request, slug: str) -> Response:
        """A label's corrected rate over some days, for each value of `column`."""
        window = self.window(self.query(WindowSerializer))
        if not window.column:
            raise Invalid("Give the `column` whose values you want.")
        about = {"label": window.label, "column": window.column, "stale": window.stream.stale}
        return Response(about | {"values": window.by_value()})
