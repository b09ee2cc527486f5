"""This app's signal receivers, and the hooks, tabs, notices and panels that it adds to the lower apps."""

from annotation import exclusion, gate, progress, suggestions
from annotation.accidents import erasure
from annotation.codebook import schemes
from annotation.export import analysis, walk
from annotation.signals import answered, excluded, exposed, imported, queue_empty, skipped
from certification import panels
from certification.engine import jobs as engine
from certification.otlp import closing as traces
from certification.otlp.panels import TRACES
from certification.solo import jobs as solo
from certification.streams import jobs as streams
from certification.streams import models as _stream_models  # noqa: F401 (Django must know them at the start)
from judging.signals import AT_STAKE, CERTIFIERS, STREAMS, run_finished, version_chosen
from projects.aims.guide import AIMS
from projects.edits import CONSEQUENCES
from projects.names import lazy
from projects.pages import NOTICES, OVERVIEW_NOTICES
from projects.panels import offer
from projects.signals import (
    items_added,
    items_erased,
    job_finished,
    job_paused_or_resumed,
    on,
    scheme_changed,
    team_changed,
    upkeep,
)
from projects.tabs import TAB_PAGES, Tab, TabPage


def connect() -> None:
    on(answered, engine.after_answer, streams.after_answer)
    on(skipped, engine.after_answer)
    on(queue_empty, engine.after_queue_empty)
    on(exposed, engine.queue_pass)
    on(
        excluded,
        engine.queue_pass,
        lazy("certification.streams.losses.follow_exclusion"),
        streams.after_change,
    )
    on(imported, engine.queue_pass)
    on(items_added, engine.after_import, solo.queue_catch_up, streams.after_change)
    on(items_erased, lazy("certification.erasing.erase"))
    on(scheme_changed, engine.after_scheme_change, streams.after_scheme_change)
    on(team_changed, engine.queue_pass)
    on(job_finished, engine.after_job)
    on(job_paused_or_resumed, engine.after_pause_or_resume)
    on(run_finished, engine.after_run, streams.after_run)
    on(version_chosen, engine.after_switch, solo.after_revision)
    on(upkeep, traces.resume, engine.queue_pass, solo.queue_catch_up, streams.after_change)

    suggestions.SOURCES.append(solo.VerdictsAhead())
    gate.DRAWS_AHEAD.append(lazy("certification.contracts.draws_ahead"))
    gate.DRAWS_AHEAD.append(lazy("certification.solo.study.needs_blind_items"))
    gate.DRAWS_AHEAD.append(lazy("certification.streams.status.draws_ahead"))
    walk.DELIVERERS.append(lazy("certification.exporting.add_delivered"))
    erasure.KEPT["certification.Arrival"] = {}  # the bound needs every draw, and none holds text
    schemes.HOLDERS["a model’s corrected labels"] = lazy("certification.delivered.corrected_in_use")
    analysis.ANALYSIS.append(lazy("certification.analysis_table.AnalysisTable"))
    walk.DELIVERERS.append(lazy("certification.streams.delivering.add_labels"))
    CERTIFIERS.append(lazy("certification.streams.delivering.released_among"))
    STREAMS.append(lazy("certification.streams.delivering.join"))
    CERTIFIERS.append(lazy("certification.delivered.certificates_for"))
    CONSEQUENCES.append(lazy("certification.notices.at_stake"))
    CONSEQUENCES.append(lazy("certification.streams.status.at_stake"))
    exclusion.AT_STAKE.append(lazy("certification.engine.losses.at_stake"))
    exclusion.AT_STAKE.append(lazy("certification.streams.losses.at_stake"))
    AT_STAKE.append(lazy("certification.notices.resting_on"))

    AIMS.add(
        {
            "corpus": "certification.aims.corpus.CORPUS",
            "research": "certification.aims.questions.RESEARCH",
            "compare": "certification.aims.questions.COMPARE",
            "traffic": "certification.streams.aim.WATCH",
            "solo": "certification.solo.aim.ALONE",
        }
    )
    TAB_PAGES.append(TabPage(Tab.LABEL, "Solo", "solo", 30))
    TAB_PAGES.append(TabPage(Tab.SEE_RESULTS, "Contracts", "contracts", 10))
    TAB_PAGES.append(TabPage(Tab.SEE_RESULTS, "Monitor", "monitor", 30))
    NOTICES.append(lazy("certification.notices.lapses"))
    OVERVIEW_NOTICES.append(lazy("certification.notices.standing"))
    OVERVIEW_NOTICES.append(lazy("certification.streams.status.notices"))
    OVERVIEW_NOTICES.append(lazy("certification.otlp.reports.notices"))
    progress.NO_WORK_REASONS.append(lazy("certification.notices.why_no_work"))
    offer(panels.SOLO, panels.ENGINE, panels.SAMPLES, panels.BUDGET, panels.EMBEDDINGS, TRACES)
