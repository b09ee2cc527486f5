"""Every address of this app. `potato_site/urls.py` says what each list is under."""

from django.urls import path, re_path

from annotation import api as labelling_api
from annotation import views
from annotation.accidents import api as accidents_api
from annotation.accidents import views as accidents
from annotation.agreement import api as agreement_api
from annotation.agreement import views as agreement
from annotation.browsing import api as browsing_api
from annotation.browsing import views as browsing
from annotation.codebook import api as codebook_api
from annotation.crowd import api as crowd_api
from annotation.crowd import views as crowd
from annotation.export import api as export_api
from annotation.export import views as export
from annotation.gold import api as gold_api
from annotation.gold import views as gold
from annotation.importing import api as importing_api
from annotation.importing import views as importing
from annotation.review import api as review_api
from annotation.review import views as review
from annotation.rounds import api as rounds_api
from annotation.rounds import views as rounds
from annotation.subsets import api as subsets_api
from annotation.subsets import views as subsets

pages = [
    # Labelling
    path("annotate", views.annotate, name="annotate"),
    path("preview", views.preview, name="preview"),
    # Overview
    path("overview", views.overview, name="overview"),
    # Items
    path("items", browsing.item_list, name="items"),
    path("items/<int:position>", browsing.item_page, name="item"),
    path("items/<int:position>/ask", browsing.ask_again, name="item-ask"),
    # Subsets
    path("items/subsets", subsets.subset_list, name="subsets"),
    path("items/subsets/<int:subset_id>", subsets.subset_page, name="subset"),
    path("items/subsets/<int:subset_id>/items", subsets.subset_items, name="subset-items"),
    path("items/subsets/<int:subset_id>/refresh", subsets.refresh, name="subset-refresh"),
    path("items/subsets/<int:subset_id>/delete", subsets.delete, name="subset-delete"),
    # Gold questions
    path("items/gold", gold.questions, name="gold"),
    path("items/gold/scores", gold.people, name="gold-scores"),
    path("items/gold/scores/<int:member_id>/waive", gold.waive, name="gold-waive"),
    path("items/<int:position>/gold", gold.set_item, name="item-gold"),
    # Review
    path("review", review.waiting, name="review"),
    path("review/next", review.next_case, name="review-next"),
    path("review/items/<int:item_id>", review.case_page, name="review-item"),
    path("review/items/<int:item_id>/<int:scheme_id>", review.case_page, name="review-item"),
    path("review/decided", review.decided, name="review-decided"),
    path("review/flags", review.flagged, name="review-flags"),
    path("review/flags/<int:flag_id>/resolve", review.resolve_flag, name="review-resolve-flag"),
    path("review/skips", review.skipped, name="review-skips"),
    path("review/names", review.set_names, name="review-names"),
    # Agreement
    path("agreement", agreement.overview, name="agreement"),
    path("agreement/people", agreement.people, name="agreement-people"),
    path("agreement/pairs", agreement.pairs, name="agreement-pairs"),
    path("agreement/disputed", agreement.disputed, name="agreement-disputed"),
    path("agreement/overlap", agreement.set_overlap, name="agreement-overlap"),
    # Rounds
    path("agreement/rounds", rounds.round_list, name="rounds"),
    path("agreement/rounds/new", rounds.new_round, name="round-new"),
    path("agreement/rounds/<int:number>", rounds.round_page, name="round"),
    path("agreement/rounds/<int:number>/end", rounds.end_round, name="round-end"),
    path("agreement/rounds/<int:number>/pilot", rounds.set_pilot, name="round-pilot"),
    path("agreement/codebook.md", rounds.download_appendix, name="codebook-appendix"),
    path("annotate/codebook", rounds.codebook, name="codebook"),
    path("annotate/rounds", rounds.discussions, name="discussions"),
    path("annotate/rounds/<int:number>", rounds.disputed, name="round-disputed"),
    path("annotate/rounds/<int:number>/<int:position>", rounds.thread, name="round-thread"),
    # Anchoring
    path("agreement/anchoring", agreement.anchoring, name="anchoring"),
    path("agreement/pace", agreement.pace, name="pace"),
    # Import
    path("import", importing.upload, name="import"),
    path("import/blind", importing.declare, name="import-blind"),
    re_path(r"^import/file/(?P<token>[0-9a-f]{32})$", importing.preview, name="import-preview"),
    path("import/<int:job_id>", importing.report, name="import-report"),
    # Accidents
    path("members/<int:member_id>/reject", accidents.reject, name="reject"),
    path("members/<int:member_id>/restore", accidents.undo_rejection, name="undo-rejection"),
    path("members/<int:member_id>/erase", accidents.erase_identity, name="erase-identity"),
    path("items/removed", accidents.removed, name="removed"),
    path("items/withdraw", accidents.withdraw, name="withdraw"),
    path("items/bring-back", accidents.bring_back, name="bring-back"),
    path("items/erase", accidents.erase, name="erase"),
    path("items/imports/<int:batch_id>/undo", accidents.undo_import, name="undo-import"),
    path("items/<int:position>/correct", accidents.correct, name="item-correct"),
    # Steps, and a crowd
    path("step", crowd.step, name="step"),
    path("settings/workers", crowd.table, name="workers"),
    path("settings/workers.csv", crowd.table_file, name="workers-file"),
    path("settings/workers/<int:member_id>", crowd.one, name="worker"),
    path("settings/workers/link", crowd.replace_link, name="workers-link"),
    path("settings/workers/payments", crowd.pay, name="workers-pay"),
    path("settings/workers/payments/<int:number>/<str:name>", crowd.payment_file, name="payment-file"),
    # Export
    path("export", export.export, name="export"),
    path("export/<int:job_id>", export.download, name="export-download"),
]

api = [
    # Labelling
    path("next", labelling_api.Next.as_view(), name="api-next"),
    path("answers", labelling_api.Answers.as_view(), name="api-answers"),
    path("skips", labelling_api.Skips.as_view(), name="api-skips"),
    path("flags", labelling_api.Flags.as_view(), name="api-flags"),
    path("history", labelling_api.History.as_view(), name="api-history"),
    path("requests/<int:request_id>", labelling_api.OwnRequest.as_view(), name="api-request"),
    path("no-work", labelling_api.NoWork.as_view(), name="api-no-work"),
    # Overview
    path("progress", labelling_api.ProgressView.as_view(), name="api-progress"),
    # Items
    path("items", browsing_api.Items.as_view(), name="api-items"),
    path("items/<path:item_id>", browsing_api.OneItem.as_view(), name="api-item"),
    path("answers/all", browsing_api.AllAnswers.as_view(), name="api-all-answers"),
    path("requests", browsing_api.Ledger.as_view(), name="api-requests"),
    # Subsets
    path("subsets", subsets_api.Subsets.as_view(), name="api-subsets"),
    path("subsets/<int:subset_id>", subsets_api.OneSubset.as_view(), name="api-subset"),
    path("subsets/<int:subset_id>/refresh", subsets_api.Refresh.as_view(), name="api-subset-refresh"),
    path("routing", subsets_api.Routing.as_view(), name="api-routing"),
    # Gold questions
    path("gold", gold_api.Questions.as_view(), name="api-gold"),
    path("gold/column", gold_api.FromColumn.as_view(), name="api-gold-column"),
    path("gold/scores", gold_api.Scores.as_view(), name="api-gold-scores"),
    path("gold/scores/<int:member_id>/waive", gold_api.Waiver.as_view(), name="api-gold-waive"),
    # Review
    path("review", review_api.Queue.as_view(), name="api-review"),
    path("review/decisions", review_api.Decisions.as_view(), name="api-review-decisions"),
    path("review/flags", review_api.OpenFlags.as_view(), name="api-review-flags"),
    path(
        "review/flags/<int:flag_id>/resolve", review_api.ResolveFlag.as_view(), name="api-review-resolve-flag"
    ),
    path("review/skips", review_api.Skipped.as_view(), name="api-review-skips"),
    path("review/options", review_api.Options.as_view(), name="api-review-options"),
    # Agreement
    path("agreement", agreement_api.Agreement.as_view(), name="api-agreement"),
    path("agreement/disputed", agreement_api.DisputedItems.as_view(), name="api-agreement-disputed"),
    # Rounds
    path("rounds", rounds_api.Rounds.as_view(), name="api-rounds"),
    path("rounds/<int:number>", rounds_api.OneRound.as_view(), name="api-round"),
    path("rounds/<int:number>/end", rounds_api.EndRound.as_view(), name="api-round-end"),
    path("rounds/<int:number>/comparison", rounds_api.RoundComparison.as_view(), name="api-round-comparison"),
    path("rounds/<int:number>/disputed", rounds_api.DisputedInRound.as_view(), name="api-round-disputed"),
    path("rounds/<int:number>/items/<path:item_id>", rounds_api.Discussion.as_view(), name="api-round-item"),
    path("codebook/versions", rounds_api.CodebookHistory.as_view(), name="api-codebook"),
    path("codebook/appendix", rounds_api.Appendix.as_view(), name="api-codebook-appendix"),
    # Anchoring
    path("anchoring", agreement_api.Anchoring.as_view(), name="api-anchoring"),
    path("pace", agreement_api.PaceReports.as_view(), name="api-pace"),
    # Schemes
    path("schemes", codebook_api.Schemes.as_view(), name="api-schemes"),
    path("schemes/<path:name>/labels", codebook_api.LabelChanges.as_view(), name="api-labels"),
    path("schemes/<path:name>", codebook_api.OneScheme.as_view(), name="api-scheme"),
    # Import
    path("imports", importing_api.ImportFile.as_view(), name="api-import"),
    path("imports/items", importing_api.ImportItems.as_view(), name="api-import-items"),
    path("imports/blind", importing_api.DeclareBlind.as_view(), name="api-import-blind"),
    # Accidents
    path("rejections", accidents_api.AllRejections.as_view(), name="api-rejections"),
    path("members/<int:member_id>/rejection", accidents_api.OneRejection.as_view(), name="api-rejection"),
    path("members/<int:member_id>/erase", accidents_api.EraseIdentity.as_view(), name="api-erase-identity"),
    path("returns", accidents_api.Returns.as_view(), name="api-returns"),
    path("withdrawals", accidents_api.Withdrawals.as_view(), name="api-withdrawals"),
    path("corrections", accidents_api.Corrections.as_view(), name="api-corrections"),
    path("erasures", accidents_api.Erasures.as_view(), name="api-erasures"),
    path("batches", accidents_api.Batches.as_view(), name="api-batches"),
    path("batches/<int:batch_id>/undo", accidents_api.UndoImport.as_view(), name="api-undo-import"),
    # Steps, and a crowd
    path("step", crowd_api.CurrentStep.as_view(), name="api-step"),
    path("crowd", crowd_api.CrowdSummary.as_view(), name="api-crowd"),
    path("crowd/link", crowd_api.NewLink.as_view(), name="api-crowd-link"),
    path("crowd/workers", crowd_api.CrowdWorkers.as_view(), name="api-workers"),
    path("crowd/workers.csv", crowd_api.WorkersFile.as_view(), name="api-workers-file"),
    path("crowd/workers/<int:member_id>/readmit", crowd_api.Readmission.as_view(), name="api-readmit"),
    path("crowd/workers/<int:member_id>/complete", crowd_api.Completion.as_view(), name="api-complete"),
    path("crowd/workers/<int:member_id>/return-code", crowd_api.ReturnCode.as_view(), name="api-return-code"),
    path("crowd/payments", crowd_api.Payments.as_view(), name="api-payments"),
    path("crowd/payments/<int:number>/<str:name>", crowd_api.PaymentFile.as_view(), name="api-payment-file"),
    # Export
    path("exports", export_api.Exports.as_view(), name="api-exports"),
    path("exports/<int:job_id>/file", export_api.ExportFile.as_view(), name="api-export-file"),
]

root = [
    path("", views.home, name="home"),
    path("crowd/<str:slug>/<str:secret>", crowd.link, name="crowd-link"),
]
