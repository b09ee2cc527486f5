"""Subsets and routing in the API."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import routing
from annotation.browsing import listings
from annotation.browsing.api import SearchSerializer, search_of
from annotation.browsing.models import Subset
from annotation.browsing.search import describe
from annotation.options import Assignment
from annotation.subsets import actions
from projects.api.base import Listed, ProjectView

MOST_PEOPLE = 1000


class SubsetSerializer(serializers.ModelSerializer):
    search = serializers.SerializerMethodField(help_text="In words.")
    people: serializers.Field = serializers.SlugRelatedField("name", many=True, read_only=True)
    size = serializers.SerializerMethodField(
        help_text="Null until its items are found, and where the number could give a hidden answer away."
    )
    found_at = serializers.DateTimeField(source="listing.created_at", allow_null=True)

    class Meta:
        model = Subset
        fields = ["id", "name", "search", "size", "found_at", "first", "paused", "people"]

    def get_search(self, subset: Subset) -> str:
        return describe(subset.project, subset.search)

    def get_size(self, subset: Subset) -> int | None:
        return listings.size_for(self.context["view"].actor, subset.listing)


class NewSubsetSerializer(SearchSerializer):
    name = serializers.CharField(max_length=100)


class SubsetChangesSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=100, required=False)
    first = serializers.BooleanField(required=False, help_text="Hand it out before other ordinary work.")
    paused = serializers.BooleanField(required=False, help_text="Hand it out to nobody.")
    people = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=MOST_PEOPLE,
        help_text="Hand it out only to the members with these names. Empty: to anyone.",
    )


@extend_schema(tags=["subsets"])
class SubsetView(ProjectView):
    serializer_class = SubsetSerializer
    queryset = Subset.objects.none()

    def get_queryset(self) -> Any:
        return self.actor.project.subsets.select_related("listing").prefetch_related("people")

    def subset(self, subset_id: int) -> Subset:
        return get_object_or_404(self.get_queryset(), pk=subset_id)


class Subsets(Listed, SubsetView):
    """The saved searches, with what is done with each."""

    @extend_schema(request=NewSubsetSerializer, responses={201: SubsetSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Save a search. In a large project a job finds its items, and `found_at` is null until then."""
        sent = self.checked(NewSubsetSerializer)
        subset = actions.save(self.actor, sent["name"], search_of(self.actor, sent))
        return Response(self.get_serializer(subset).data, status=201)


class OneSubset(SubsetView):
    def get(self, request: Request, slug: str, subset_id: int) -> Response:
        """One subset. `GET items?subset=NAME` lists its items."""
        return Response(self.get_serializer(self.subset(subset_id)).data)

    @extend_schema(request=SubsetChangesSerializer)
    def patch(self, request: Request, slug: str, subset_id: int) -> Response:
        """Rename the subset, put it first, pause it or send it to named people."""
        subset, sent = self.subset(subset_id), self.checked(SubsetChangesSerializer)
        if "people" in sent:
            sent["people"] = actions.members_named(self.actor.project, sent["people"])
        return Response(self.get_serializer(actions.change(self.actor, subset, **sent)).data)

    def delete(self, request: Request, slug: str, subset_id: int) -> Response:
        """Forget the subset. Its items stay."""
        actions.remove(self.actor, self.subset(subset_id))
        return Response(status=204)


class Refresh(SubsetView):
    @extend_schema(request=None)
    def post(self, request: Request, slug: str, subset_id: int) -> Response:
        """Run the subset's search again. `found_at` changes once that has ended."""
        return Response(self.get_serializer(actions.refresh(self.actor, self.subset(subset_id))).data)


class RoutedValueSerializer(serializers.Serializer):
    value = serializers.CharField()
    people = serializers.ListField(child=serializers.CharField())


class StrandedSerializer(serializers.Serializer):
    items = serializers.IntegerField()
    sentence = serializers.CharField()


class RoutingSerializer(serializers.Serializer):
    column = serializers.CharField(allow_blank=True)
    attribute = serializers.CharField(allow_blank=True)
    values = RoutedValueSerializer(many=True, help_text="The first 50 that ordinary work still waits under.")
    stranded = StrandedSerializer(many=True, help_text="Sampled items that nobody may take.")


@extend_schema(tags=["subsets"])
class Routing(ProjectView):
    @extend_schema(responses=RoutingSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """Who may take which items. The column and the attribute are settings of `assignment`."""
        project, options = self.actor.project, Assignment.of(self.actor.project)
        found = {
            "column": options.route_column,
            "attribute": options.matched_attribute if options.route_column else "",
            "values": routing.waiting_values(project),
            "stranded": routing.stranded(project),
        }
        return Response(RoutingSerializer(found).data)
