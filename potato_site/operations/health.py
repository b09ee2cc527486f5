from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse

from projects import jobs


def healthy(request: HttpRequest) -> JsonResponse:
    """The server is up. It listens only once its data is migrated and its project loaded."""
    return JsonResponse({"status": "ok"})


def ready(request: HttpRequest) -> JsonResponse:
    """People can label. That needs the database, but no worker."""
    try:
        return JsonResponse({"database": True, "worker": jobs.worker_is_running()})
    except DatabaseError:
        return JsonResponse({"database": False, "worker": None}, status=503)
