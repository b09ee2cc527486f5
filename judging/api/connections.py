"""Connections in the API, and the base of the other views about models."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from judging import connections, probing
from judging.models import Connection
from projects.api.base import Listed, ProjectView, Single
from projects.api.views import JobSerializer, accepted
from projects.errors import Conflict, Invalid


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
            *("cached_price", "extra_body", "omit", "tested_at", "test_passed", "test_report"),
        ]
        validators: list[Any] = []
        extra_kwargs: dict[str, Any] = {"name": {"validators": []}}

    def get_has_key(self, connection: Connection) -> bool:
        return bool(connection.sealed_key)

    def get_shared(self, connection: Connection) -> bool:
        return connection.project_id is None


@extend_schema(tags=["models"])
class ModelsView(ProjectView):
    def usable(self, connection_id: int | None) -> Connection | None:
        connection = connections.usable_by(self.actor.project).filter(pk=connection_id or 0).first()
        if connection_id and not connection:
            raise Invalid("This project has no such connection.")
        return connection

    def reply(self, row: Any, status: int = 200) -> Response:
        return Response(self.get_serializer(row).data, status)


class ConnectionView(ModelsView):
    serializer_class = ConnectionSerializer
    queryset = Connection.objects.none()

    def get_queryset(self) -> QuerySet[Connection]:
        return connections.usable_by(self.actor.project)

    def require_operator(self) -> None:
        """An API key belongs to a project, whoever holds it, so it never carries the operator's rights."""
        if self.request.auth or not getattr(self.request.user, "is_superuser", False):
            raise PermissionDenied(
                "Only the site's operator, signed in, can change where the server connects."
            )


class ConnectionList(Listed, ConnectionView):
    """The connections that the project may use, without their secrets."""

    @extend_schema(responses={201: ConnectionSerializer})
    def post(self, request: Request, **_: Any) -> Response:
        """For the site's operator only."""
        self.require_operator()
        given = self.checked(ConnectionSerializer)
        if self.actor.project.connections.filter(name=given["name"]).exists():
            raise Conflict("This project has a connection of that name already.")
        return self.reply(connections.save_connection(self.actor.project, **given), 201)


class ConnectionDetail(Single, ConnectionView):
    """One connection, with the result of its last test."""

    def patch(self, request: Request, **_: Any) -> Response:
        """For the site's operator only. The name stays."""
        self.require_operator()
        connection, form = self.get_object(), ConnectionSerializer(data=request.data, partial=True)
        form.is_valid(raise_exception=True)
        return self.reply(
            connections.save_connection(connection.project, **form.validated_data | {"name": connection.name})
        )

    def delete(self, request: Request, **_: Any) -> Response:
        """Delete a connection that no current version uses. For the site's operator only."""
        self.require_operator()
        connections.delete(self.get_object())
        return Response(status=204)


class ConnectionCheck(ConnectionView):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, **_: Any) -> Response:
        """Have a worker make a small call. What worked is stored on the connection, and is the job's result."""
        return accepted(probing.start(self.actor.project, self.get_object()))
