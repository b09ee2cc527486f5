"""The site's addresses. Each app lists its own as `pages` and `api`, which are under a project, and `root`."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.urls import include, path, re_path
from django.views.decorators.http import require_POST
from django.views.i18n import set_language

# Django's admin, by subject. It loads with the addresses, so that commands and workers start without it.
import annotation.codebook.admin
import certification.admin
import judging.admin
import projects.admin
import projects.team.admin

# isort: split
import annotation.urls
import certification.urls
import judging.urls
import projects.urls
from potato_site import api_docs, languages, manual, monitoring
from potato_site.from_potato import urls as from_potato
from potato_site.project_file import views as project_file

# Addresses are tried in order, so those of labelling come first.
api = [
    *annotation.urls.api,
    *projects.urls.api,
    *judging.urls.api,
    *certification.urls.api,
    path("config.yaml", project_file.ProjectFileView.as_view(), name="api-project-file"),
]
pages = [
    *annotation.urls.pages,
    *projects.urls.pages,
    *judging.urls.pages,
    *certification.urls.pages,
    path("config.yaml", project_file.download, name="project-file"),
    path("settings/copy", project_file.copy, name="project-copy"),
]
site: list[Any] = [
    path("api/v1/projects/<str:slug>/", include(api)),
    path("p/<str:slug>/", include(pages)),
    *annotation.urls.root,
    *projects.urls.root,
    *from_potato.root,
    path("new-from-file", project_file.from_file, name="project-from-file"),
    path("manual/", manual.show, name="manual"),
    path("manual/<path:name>/", manual.show, name="manual-page"),
    path("language", require_POST(set_language), name="choose-language"),
    path("language/<slug:language>.js", languages.catalog, name="language-catalog"),
    path("healthz", monitoring.healthy, name="healthz"),
    path("readyz", monitoring.ready, name="readyz"),
    path("metrics", monitoring.metrics, name="metrics"),
    path("api/v1/schema", api_docs.schema, name="api-schema"),
    path("api/v1/docs", api_docs.page, name="api-docs"),
    path("admin/r/<path:content_type_id>/<path:object_id>/", projects.admin.not_found),
    # These two catch everything else under /admin/ and /api/.
    path("admin/", admin.site.urls),
    re_path(r"^api/", api_docs.unknown, name="api-unknown"),
]
urlpatterns = [path(f"{settings.SITE_PATH}/"[1:], include(site))] if settings.SITE_PATH else site
handler400 = "projects.middleware.bad_request"
