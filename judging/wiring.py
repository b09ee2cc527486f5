"""This app's signal handlers, in order, and what it adds to the lower apps and the pages."""

from annotation import exclusion, suggestions
from annotation.codebook import schemes
from annotation.export import verdicts
from annotation.signals import answered, excluded, exposed
from judging import inline, late_verdicts
from judging.alignment import jobs as judges
from judging.signals import EMBEDDERS, announce_run, run_finished, version_chosen
from projects.aims.guide import AIMS
from projects.edits import CONSEQUENCES
from projects.names import lazy
from projects.pages import NOTICES
from projects.signals import (
    items_added,
    items_erased,
    job_finished,
    on,
    project_deleting,
    scheme_added,
    scheme_changed,
    team_changed,
    upkeep,
)
from projects.tabs import TAB_PAGES, Tab, TabPage


def connect() -> None:
    on(answered, inline.judge_sampled_item, inline.keep_kappa_live, late_verdicts.after_answer)
    on(excluded, lazy("judging.alignment.losses.follow_exclusion"), judges.after_project_change)
    on(exposed, judges.after_project_change)
    on(items_added, judges.after_project_change, judges.extend_samples)
    on(items_erased, lazy("judging.erasing.erase"), lazy("judging.error_analysis.categories.after_erasure"))
    on(scheme_added, lazy("judging.error_analysis.later_questions.ask_for_critiques"))
    on(scheme_changed, judges.after_scheme_change)
    on(team_changed, judges.after_project_change)
    on(job_finished, announce_run)
    on(run_finished, judges.score_run, late_verdicts.after_run, lazy("judging.runs.batches.waves.after_run"))
    on(version_chosen, late_verdicts.catch_up)
    on(project_deleting, lazy("judging.runs.batches.waves.before_deletion"))
    on(upkeep, judges.keep_current, lazy("judging.runs.jobs.retry_unreachable"))
    on(upkeep, lazy("judging.runs.batches.waves.keep_collecting"))

    suggestions.SOURCES.extend([inline.InlineJudge(), inline.Hints()])
    suggestions.ANSWER_COLUMNS.append(lazy("judging.labellers.answer_columns"))
    verdicts.VERDICTS.append(lazy("judging.alignment.leaving.JudgeVerdicts"))
    CONSEQUENCES.append(lazy("judging.labellers.predictions_at_stake"))
    exclusion.AT_STAKE.append(lazy("judging.alignment.losses.at_stake"))
    EMBEDDERS.append(lazy("judging.embeddings.for_version"))
    schemes.HOLDERS["a model’s answers or examples"] = lazy("judging.labellers.values_in_use")

    AIMS.add({"judge": "judging.alignment.aim.ALIGN"})
    TAB_PAGES.append(TabPage(Tab.USE_A_MODEL, "Models", "models", 10))
    TAB_PAGES.append(TabPage(Tab.USE_A_MODEL, "Judge", "judge", 20))
    NOTICES.append(lazy("judging.actions.stalled_run_notice"))
