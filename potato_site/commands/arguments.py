"""The PROJECT that several commands take."""

import os
from typing import TYPE_CHECKING

from projects.errors import Invalid

if TYPE_CHECKING:
    from projects.jobs.running import Watcher
    from projects.models import Project


def resolve(slug_or_path: str, *, watch: "Watcher | None" = None) -> "Project":
    """The project that a command's PROJECT names: by its slug, or by its file, which is loaded."""
    from projects.models import Project

    if project := Project.objects.filter(slug=os.fsencode(slug_or_path).decode(errors="replace")).first():
        return project
    if os.path.isfile(slug_or_path) or slug_or_path.lower().endswith((".yaml", ".yml")):  # noqa: PTH113
        from potato_site.project_file.loading import load

        return load(slug_or_path, watch=watch)
    slugs = ", ".join(Project.objects.values_list("slug", flat=True)[:20]) or "none yet"
    raise Invalid(f"{slug_or_path!r} is neither a project nor a project file. The projects: {slugs}.")
