"""The settings in the API."""

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from projects.api.base import ProjectView
from projects.preferences import panels

SECTIONS = {"type": "object", "additionalProperties": {"type": "object", "additionalProperties": {}}}


@extend_schema(tags=["projects"], request={"application/json": SECTIONS}, responses={200: SECTIONS})
class Settings(ProjectView):
    def get(self, request: Request, slug: str) -> Response:
        """Each section of the settings, with its options."""
        return Response({name: panel.values(self.actor.project) for name, panel in panels.PANELS.items()})

    def patch(self, request: Request, slug: str) -> Response:
        """Change the options given, as in `{"assignment": {"labels_per_item": 2}}`: all of them or none."""
        sent = serializers.DictField(child=serializers.DictField()).run_validation(request.data)
        with transaction.atomic():
            for name, values in sent.items():
                panels.change(self.actor, name, values)
        return self.get(request, slug)
