"""This app's signal receivers, tabs, notices and settings panels."""

from django.db.models.signals import post_delete

from projects import lifecycle, panels, webhooks
from projects.jobs.queue import failed_upkeep
from projects.models import Project, Role
from projects.pages import NOTICES
from projects.signals import job_finished, on, upkeep
from projects.tabs import TAB_PAGES, Tab, TabPage


def connect() -> None:
    on(job_finished, webhooks.announce_job)
    on(upkeep, lifecycle.remove_old_files)
    post_delete.connect(lifecycle.remove_files, sender=Project)

    TAB_PAGES.append(TabPage(Tab.MANAGE, "Settings", "settings", 10, Role.ANNOTATOR))
    TAB_PAGES.append(TabPage(Tab.MANAGE, "Jobs", "jobs", 20))
    NOTICES.append(failed_upkeep)
    panels.offer(panels.JOINING)
