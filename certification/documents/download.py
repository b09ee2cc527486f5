from typing import Any

from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header

from certification.documents import reading
from projects.models import Project


def certificate_file(project: Project, document: dict[str, Any], form: str) -> HttpResponse:
    if form not in reading.FORMATS:
        raise Http404(f"A certificate comes as {', '.join(reading.FORMATS)}.")
    return HttpResponse(
        reading.render(document, form),
        content_type=f"{reading.FORMATS[form]}; charset=utf-8",
        headers={
            "Content-Disposition": content_disposition_header(True, f"{project.slug}-certificate.{form}")
        },
    )
