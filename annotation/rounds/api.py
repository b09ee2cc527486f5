"""Rounds, their discussions and the codebook's history in the API."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import round_tasks
from annotation.browsing import listings
from annotation.browsing.api import label_of
from annotation.codebook import history
from annotation.models import CodebookVersion
from annotation.queue import MAX_COMMENT
from annotation.round_models import Round
from annotation.rounds import actions, appendix, discussion, reports
from annotation.subsets import actions as subsets
from annotation.subsets.api import MOST_PEOPLE
from projects.api.base import CONFIRM, Listed, ProjectView
from projects.errors import Conflict, Invalid
from projects.models import Role

MOST_ROUNDS = 2**31 - 1
DISPUTED_PAGE = 100


class RoundSerializer(serializers.ModelSerializer):
    people: serializers.Field = serializers.SlugRelatedField("name", many=True, read_only=True)
    items_from = serializers.CharField(source="source")

    class Meta:
        model = Round
        fields = ["number", "pilot", "discussed", "people", "size", "items_from", "created_at", "ended_at"]


class RoundProgressSerializer(serializers.Serializer):
    name = serializers.CharField()
    items = serializers.IntegerField()
    done = serializers.IntegerField()
    skipped = serializers.IntegerField()


class RoundFiguresSerializer(serializers.Serializer):
    alpha = serializers.DictField(
        allow_null=True, help_text="With its interval and n. Null for spans and free text."
    )
    raw_agreement = serializers.DictField(help_text="For spans, the mean F1 of an item.")
    answers = serializers.IntegerField()
    people = serializers.IntegerField(help_text="How many people gave those answers.")
    not_blind = serializers.IntegerField()


class RoundDetailSerializer(serializers.Serializer):
    round = RoundSerializer()
    codebook = serializers.DictField(child=serializers.IntegerField(), help_text="The versions, by scheme.")
    progress = RoundProgressSerializer(many=True)
    current = serializers.BooleanField(help_text="False while newer figures are being worked out.")
    withheld = serializers.CharField(allow_blank=True, help_text="Why you get no figures.")
    schemes = serializers.DictField(child=RoundFiguresSerializer())


class NewRoundSerializer(serializers.Serializer):
    people = serializers.ListField(child=serializers.CharField(), min_length=1, max_length=MOST_PEOPLE)
    size = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=actions.MOST_TASKS,
        help_text="At most this many items, at random. By default 50 new items, or all of another source.",
    )
    again = serializers.IntegerField(
        required=False, min_value=1, max_value=MOST_ROUNDS, help_text="Take the items of this round."
    )
    subset = serializers.CharField(required=False, help_text="Take the items of the subset with this name.")
    label = serializers.CharField(  # type: ignore[assignment]
        required=False, help_text="Take the items that have this label, which may be a retired one."
    )
    scheme = serializers.CharField(required=False, help_text="Ask only this scheme.")
    own_items = serializers.BooleanField(
        default=False, help_text="Give each item only to those of the people who labelled it before."
    )
    pilot = serializers.BooleanField(
        default=True, help_text="Leave its answers out of the labels and exports."
    )
    discussed = serializers.BooleanField(
        default=True, help_text="Let its annotators open the disputed items."
    )


class RoundChangesSerializer(serializers.Serializer):
    pilot = serializers.BooleanField()


@extend_schema(tags=["rounds"])
class RoundView(ProjectView):
    serializer_class = RoundSerializer
    queryset = Round.objects.none()

    def get_queryset(self) -> Any:
        return self.actor.project.rounds.prefetch_related("people")

    def round(self, number: int) -> Round:
        return get_object_or_404(self.actor.project.rounds, number=number)

    def described(self, round_: Round, status: int = 200) -> Response:
        report, schemes = (
            reports.RoundReport(round_).for_reader(self.actor),
            round_tasks.asked(round_, self.actor.schemes),
        )
        found = {
            "round": round_,
            "codebook": {each.name: round_.codebook[str(each.pk)][0] for each in schemes},
            "progress": reports.progress(round_),
            "current": report.current,
            "withheld": report.withheld,
            "schemes": {each.name: figures for each in schemes if (figures := report.figures(each))},
        }
        return Response(RoundDetailSerializer(found).data, status=status)


class Rounds(Listed, RoundView):
    """The project's rounds, oldest first."""

    @extend_schema(request=NewRoundSerializer, parameters=[CONFIRM], responses={201: RoundDetailSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Start the next round under the present codebook. It ends the open one, after asking if work is left."""
        actor, sent = self.actor, self.checked(NewRoundSerializer)
        if "label" in sent:
            sent["scheme"], sent["label"] = label_of(actor, sent)
        elif "scheme" in sent:
            sent["scheme"] = actor.scheme(sent["scheme"])
        if "subset" in sent:
            sent["subset"] = listings.subset_named(actor.project, sent["subset"])
        if "again" in sent:
            sent["again"] = self.round(sent["again"])
        sent["people"] = subsets.members_named(actor.project, sent["people"])
        return self.described(actions.start(actor, actions.RoundPlan(**sent), confirmed=self.confirmed), 201)


class OneRound(RoundView):
    @extend_schema(responses=RoundDetailSerializer)
    def get(self, request: Request, slug: str, number: int) -> Response:
        """A round, with each person's progress and each scheme's agreement."""
        return self.described(self.round(number))

    @extend_schema(request=RoundChangesSerializer, parameters=[CONFIRM], responses=RoundDetailSerializer)
    def patch(self, request: Request, slug: str, number: int) -> Response:
        """Make an ended round a pilot, or count a pilot's answers after all."""
        round_, pilot = self.round(number), self.checked(RoundChangesSerializer)["pilot"]
        actions.set_pilot(self.actor, round_, pilot, confirmed=self.confirmed)
        return self.described(round_)


class EndRound(RoundView):
    @extend_schema(request=None, parameters=[CONFIRM], responses=RoundDetailSerializer)
    def post(self, request: Request, slug: str, number: int) -> Response:
        """End the round. It asks first if there is work left."""
        actions.end(self.actor, round_ := self.round(number), confirmed=self.confirmed)
        return self.described(round_)


class RoundComparisonQuerySerializer(serializers.Serializer):
    before = serializers.IntegerField(
        min_value=1, max_value=MOST_ROUNDS, help_text="The other round's number."
    )


class RoundChangeSerializer(serializers.Serializer):
    alpha = serializers.DictField(
        allow_null=True, help_text="This round's less the other's, with its interval and n."
    )
    raw_agreement = serializers.DictField()
    shared_items = serializers.IntegerField()
    verdict = serializers.CharField()
    notes = serializers.ListField(child=serializers.CharField())


class RoundComparisonSerializer(serializers.Serializer):
    current = serializers.BooleanField()
    withheld = serializers.CharField(allow_blank=True)
    schemes = serializers.DictField(child=RoundChangeSerializer())


class RoundComparison(RoundView):
    @extend_schema(parameters=[RoundComparisonQuerySerializer], responses=RoundComparisonSerializer)
    def get(self, request: Request, slug: str, number: int) -> Response:
        """The change in agreement from another round to this one, for each scheme that both asked."""
        if (other := self.query(RoundComparisonQuerySerializer)["before"]) == number:
            raise Invalid("Compare the round with another one.")
        before, after = (
            reports.RoundReport(self.round(each)).for_reader(self.actor) for each in (other, number)
        )
        changes = {each.name: reports.comparison(before, after, each) for each in self.actor.schemes}
        found = {
            "current": before.current and after.current,
            "withheld": before.withheld or after.withheld,
            "schemes": {name: change for name, change in changes.items() if change},
        }
        return Response(RoundComparisonSerializer(found).data)


class DisputedInRoundSerializer(serializers.Serializer):
    item = serializers.CharField(source="item.external_id")
    comments = serializers.IntegerField()


class DisputedPageSerializer(serializers.Serializer):
    count = serializers.IntegerField()
    results = DisputedInRoundSerializer(many=True)


class OffsetSerializer(serializers.Serializer):
    offset = serializers.IntegerField(default=0, min_value=0, help_text=f"A page has {DISPUTED_PAGE} items.")


class RoundOpinionSerializer(serializers.Serializer):
    name = serializers.CharField()
    value = serializers.JSONField()
    note = serializers.CharField(allow_blank=True)
    blind = serializers.BooleanField()


class RemarkSerializer(serializers.Serializer):
    name = serializers.CharField(read_only=True)
    text = serializers.CharField(max_length=MAX_COMMENT)
    created_at = serializers.DateTimeField(read_only=True)


class ThreadSerializer(serializers.Serializer):
    answers = serializers.DictField(child=RoundOpinionSerializer(many=True), help_text="By scheme.")
    comments = RemarkSerializer(many=True)


class DiscussionView(RoundView):
    role = Role.ANNOTATOR

    def round(self, number: int) -> Round:
        return get_object_or_404(discussion.rounds_for(self.actor), number=number)


class DisputedInRound(DiscussionView):
    @extend_schema(parameters=[OffsetSerializer], responses=DisputedPageSerializer)
    def get(self, request: Request, slug: str, number: int) -> Response:
        """The items on which people differ, once you have finished. All your items of the round then count as seen."""
        round_, offset = self.round(number), self.query(OffsetSerializer)["offset"]
        if (ids := discussion.disputed(self.actor, round_)) is None:
            raise Conflict("The disputed items are being worked out. Try again in a moment.")
        page = discussion.listed(self.actor, round_, ids[offset : offset + DISPUTED_PAGE])
        return Response(DisputedPageSerializer({"count": len(ids), "results": page}).data)


class Discussion(DiscussionView):
    @extend_schema(responses=ThreadSerializer)
    def get(self, request: Request, slug: str, number: int, item_id: str) -> Response:
        """Everyone's answers to an item in the round, and the comments. It then counts as seen."""
        found = discussion.thread(self.actor, self.round(number), external_id=item_id)
        answers = {scheme.name: opinions for scheme, opinions in found.answers}
        return Response(ThreadSerializer({"answers": answers, "comments": found.comments}).data)

    @extend_schema(request=RemarkSerializer, responses=ThreadSerializer)
    def post(self, request: Request, slug: str, number: int, item_id: str) -> Response:
        """Add a comment."""
        round_ = self.round(number)
        discussion.comment(self.actor, round_, self.checked(RemarkSerializer)["text"], external_id=item_id)
        return self.get(request, slug, number, item_id)


class RevisionSerializer(serializers.Serializer):
    number = serializers.IntegerField(source="version.number")
    created_at = serializers.DateTimeField(source="version.created_at")
    harmless = serializers.BooleanField(source="version.harmless")
    wording = serializers.DictField(source="version.wording")
    diff = serializers.ListField(child=serializers.CharField(), help_text="Lines that went (-) and came (+).")
    rounds = serializers.ListField(child=serializers.IntegerField())


class CodebookQuerySerializer(serializers.Serializer):
    scheme = serializers.CharField()


@extend_schema(tags=["rounds"])
class CodebookHistory(ProjectView):
    role = Role.ANNOTATOR
    queryset = CodebookVersion.objects.none()

    @extend_schema(parameters=[CodebookQuerySerializer], responses=RevisionSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """A scheme's codebook versions, oldest first, each with what changed."""
        scheme = self.actor.scheme(self.query(CodebookQuerySerializer)["scheme"])
        page: Any = self.paginate_queryset(scheme.codebook.all())
        return self.get_paginated_response(
            RevisionSerializer(history.revisions(scheme, page), many=True).data
        )


@extend_schema(tags=["rounds"])
class Appendix(ProjectView):
    @extend_schema(responses={(200, "text/markdown"): OpenApiTypes.STR})
    def get(self, request: Request, slug: str) -> HttpResponse:
        """The codebook with its rounds and its changes, as Markdown."""
        return appendix.download(self.actor)
