"""This app's signal receivers, in order, and the hooks, tabs and settings panels that it registers."""

from django.apps import apps
from django.db.models.signals import post_delete, post_migrate

from annotation import assignment, exclusion, panels, progress, queue, round_tasks, routing, suggestions
from annotation.agreement import reports
from annotation.browsing import listings
from annotation.codebook import schemes, versions
from annotation.crowd import arrival, known, participants, workers
from annotation.crowd import panels as crowd_panels
from annotation.gold import grading
from annotation.ledger import NEWCOMERS_EXPECTED
from annotation.options import Assignment, PreAnnotation
from annotation.ready_made import PreAnnotations
from annotation.review import disputes
from annotation.signals import answered, excluded, handing_out, restored, skipped, waived
from projects.access import PREREQUISITES
from projects.aims.guide import AIMS
from projects.edits import CONSEQUENCES
from projects.lifecycle import STARTING_SETTINGS
from projects.models import Project, Role
from projects.names import lazy
from projects.pages import MENU_PAGES, NOTICES, OVERVIEW_NOTICES
from projects.panels import offer
from projects.signals import (
    identity_erased,
    instructions_changed,
    items_added,
    items_erased,
    member_leaving,
    on,
    scheme_changed,
    team_changed,
    upkeep,
)
from projects.tabs import TAB_PAGES, Tab, TabPage


def connect() -> None:
    on(answered, grading.grade_answers, disputes.follow_answers)
    on(skipped, grading.grade_skip)
    on(waived, workers.follow_waiver)
    on(restored, versions.follow_restored)
    on(excluded, disputes.follow_exclusion, grading.follow_exclusion)
    post_migrate.connect(exclusion.reserve_ids, apps.get_app_config("annotation"))
    on(
        items_added,
        lazy("annotation.accidents.versions.follow_repeated_import"),
        assignment.prepare_queue,
        listings.keep_up,
    )
    on(handing_out, listings.extend_acted_on)
    on(items_erased, lazy("annotation.subsets.actions.forget_erased"), known.drop_erased)
    on(scheme_changed, grading.follow_scheme, disputes.follow_scheme)
    on(instructions_changed, versions.record_all)
    on(member_leaving, queue.lock_leaving_member)
    on(team_changed, queue.release_departed)
    on(
        upkeep,
        reports.update_reports,
        listings.tidy,
        listings.keep_up,
        assignment.prepare_queue,
        lazy("annotation.importing.jobs.finish_failed_import"),
    )

    suggestions.SOURCES.append(PreAnnotations())  # the last, so a judge's verdict is shown in its place
    suggestions.ANSWER_COLUMNS.append(lambda project: PreAnnotation.of(project).columns)
    CONSEQUENCES.append(versions.answers_at_stake)
    progress.NO_WORK_REASONS.insert(0, routing.why_no_samples)  # ahead of the contracts' own
    progress.NO_WORK_REASONS.extend([round_tasks.why_no_work, routing.why_no_work])
    NOTICES.append(routing.notices)
    schemes.HOLDERS["answers that are left out for now"] = exclusion.values_in_use
    PREREQUISITES.append(participants.require_steps)
    NEWCOMERS_EXPECTED.append(arrival.expects_more)
    on(identity_erased, workers.forget)
    post_delete.connect(workers.remove_unused_accounts, sender=Project)
    OVERVIEW_NOTICES.append(workers.payment_notice)
    MENU_PAGES["workers"] = (
        60,
        "Crowd workers",
        "The crowd’s link, each worker’s time and quality, and payments.",
    )
    offer(*crowd_panels.PANELS)
    STARTING_SETTINGS.append(Assignment(labels_per_item=1))

    AIMS.add({"team": "annotation.aims.TEAM"})
    TAB_PAGES.append(TabPage(Tab.OVERVIEW, "Overview", "overview", 10))
    TAB_PAGES.append(TabPage(Tab.LABEL, "Label", "annotate", 10, Role.ANNOTATOR))
    TAB_PAGES.append(TabPage(Tab.LABEL, "Review", "review", 20, Role.REVIEWER))
    TAB_PAGES.append(TabPage(Tab.BROWSE, "Items", "items", 10))
    TAB_PAGES.append(TabPage(Tab.SEE_RESULTS, "Agreement", "agreement", 20))
    offer(
        panels.DISPLAY, panels.ASSIGNMENT, panels.SUGGESTIONS, panels.PREFILLED, panels.AGREEMENT, panels.GOLD
    )
