"""The assistant's hints in the API."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api import AboutRequestSerializer, Desk
from judging.inline import assistant


class HintSerializer(serializers.Serializer):
    hint = serializers.CharField(allow_null=True)
    pending = serializers.BooleanField(help_text="The model is still writing: ask again.")


class HintView(Desk):
    @extend_schema(request=AboutRequestSerializer, responses=HintSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """The assistant's hint on one of your items. Once you have had one, your answer to it is not blind."""
        return Response(assistant.hint_for(self.actor, self.checked(AboutRequestSerializer)["request"]))
