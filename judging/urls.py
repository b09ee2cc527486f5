"""Every address of this app. `potato_site/urls.py` says what each list is under."""

from django.urls import path

from judging import views
from judging.alignment import api as judge_api
from judging.alignment import views as judge
from judging.api import connections, labellers, runs
from judging.error_analysis import api as analysis_api
from judging.error_analysis import views as analysis

# A scheme's name may hold a slash, so the shortest address comes last.
JUDGE = "judges/<path:scheme>"
CATEGORY = "categories/<int:category_id>"

pages = [
    # Models
    path("models", views.overview, name="models"),
    path("models/add", views.choose_kind, name="labeller-kinds"),
    path("models/add/<slug:kind>", views.edit_labeller, name="labeller-add"),
    path("models/<int:labeller_id>", views.labeller_page, name="labeller"),
    path("models/<int:labeller_id>/edit", views.edit_labeller, name="labeller-edit"),
    path("models/<int:labeller_id>/delete", views.delete_labeller, name="labeller-delete"),
    path("models/versions/<int:version_id>/answers", views.answers, name="version-answers"),
    path("models/versions/<int:version_id>/run", views.start_run, name="version-run"),
    path("models/versions/<int:version_id>/train", views.start_training, name="version-train"),
    path("models/versions/<int:version_id>/choose", views.choose_version, name="version-choose"),
    path("models/runs/<int:run_id>", views.run_page, name="model-run"),
    path("models/costs", views.costs, name="model-costs"),
    path("models/connections", views.connection_list, name="model-connections"),
    path("models/connections/<int:connection_id>/test", views.check_connection, name="model-connection-test"),
    # Judges
    path("judge", judge.overview, name="judge"),
    path("judge/scorecard", judge.scorecard_page, name="judge-scorecard"),
    path("judge/items", judge.items, name="judge-items"),
    path("judge/rubric", judge.rubric, name="judge-rubric"),
    path("judge/versions", judge.versions, name="judge-versions"),
    path("judge/settings", judge.settings, name="judge-settings"),
    path("judge/run", judge.run, name="judge-run"),
    path("judge/sample", judge.draw_sample, name="judge-sample"),
    path("judge/mark", judge.mark, name="judge-mark"),
    path("judge/choose", judge.choose, name="judge-choose"),
    path("judge/improve", judge.improve, name="judge-improve"),
    path("judge/drop-example", judge.drop_example, name="judge-drop-example"),
    path("judge/assistant", judge.set_assistant, name="judge-assistant"),
    path("judge/download", judge.take_away, name="judge-take-away"),
    path("judge/retire", judge.retire, name="judge-retire"),
    # Error analysis
    path("judge/notes", analysis.note_list, name="notes"),
    path("judge/notes/file", analysis.file_item, name="note-file"),
    path("judge/categories", analysis.category_list, name="categories"),
    path(f"judge/{CATEGORY}", analysis.category_page, name="category"),
    path(f"judge/{CATEGORY}/merge", analysis.merge, name="category-merge"),
    path(f"judge/{CATEGORY}/delete", analysis.delete, name="category-delete"),
]

api = [
    # Models
    path("connections", connections.ConnectionList.as_view(), name="api-connections"),
    path("connections/<int:pk>", connections.ConnectionDetail.as_view(), name="api-connection"),
    path("connections/<int:pk>/test", connections.ConnectionCheck.as_view(), name="api-connection-test"),
    path("labellers", labellers.LabellerList.as_view(), name="api-labellers"),
    path("labellers/<int:pk>", labellers.LabellerDetail.as_view(), name="api-labeller"),
    path("versions", labellers.VersionList.as_view(), name="api-versions"),
    path("versions/<str:version>", labellers.VersionDetail.as_view(), name="api-version"),
    path("versions/<str:version>/choose", labellers.VersionChoose.as_view(), name="api-version-choose"),
    path("versions/<str:version>/train", labellers.VersionTrain.as_view(), name="api-version-train"),
    path("versions/<str:version>/estimate", labellers.VersionEstimate.as_view(), name="api-version-estimate"),
    path(
        "versions/<str:version>/pair-bias", labellers.VersionPairBias.as_view(), name="api-version-pair-bias"
    ),
    path("versions/<str:version>/predictions", labellers.PredictionList.as_view(), name="api-predictions"),
    path("runs", runs.RunList.as_view(), name="api-runs"),
    path("runs/<int:pk>", runs.RunDetail.as_view(), name="api-run"),
    path("runs/<int:pk>/<slug:action>", runs.RunAction.as_view(), name="api-run-action"),
    path("calls", runs.CallList.as_view(), name="api-calls"),
    path("spending", runs.SpendingDetail.as_view(), name="api-spending"),
    # Judges
    path("judges", judge_api.Judges.as_view(), name="api-judges"),
    path(f"{JUDGE}/versions", judge_api.Versions.as_view(), name="api-judge-versions"),
    path(f"{JUDGE}/versions/<str:version>/choose", judge_api.Choice.as_view(), name="api-judge-choose"),
    path(f"{JUDGE}/runs", judge_api.Runs.as_view(), name="api-judge-runs"),
    path(f"{JUDGE}/samples", judge_api.Samples.as_view(), name="api-judge-samples"),
    path(f"{JUDGE}/report", judge_api.ReportView.as_view(), name="api-judge-report"),
    path(f"{JUDGE}/scorecard", judge_api.Scorecard.as_view(), name="api-judge-scorecard"),
    path(f"{JUDGE}/request", judge_api.JudgeRequest.as_view(), name="api-judge-request"),
    path(f"{JUDGE}/comparison", judge_api.ComparisonView.as_view(), name="api-judge-comparison"),
    path(f"{JUDGE}/disagreements", judge_api.Disagreements.as_view(), name="api-judge-disagreements"),
    path(f"{JUDGE}/marks", judge_api.Marks.as_view(), name="api-judge-marks"),
    path(f"{JUDGE}/improvements", judge_api.Improvements.as_view(), name="api-judge-improvements"),
    path(f"{JUDGE}/verdicts", judge_api.Verdicts.as_view(), name="api-judge-verdicts"),
    path(
        f"{JUDGE}/verdicts/<int:request_id>",
        judge_api.RequestedVerdicts.as_view(),
        name="api-judge-verdict-request",
    ),
    path(JUDGE, judge_api.OneJudge.as_view(), name="api-judge"),
    # Error analysis
    path("notes", analysis_api.NoteSearch.as_view(), name="api-notes"),
    path("categories", analysis_api.Categories.as_view(), name="api-categories"),
    path("categories/analyses", analysis_api.Analyses.as_view(), name="api-category-analyses"),
    path(CATEGORY, analysis_api.OneCategory.as_view(), name="api-category"),
    path(f"{CATEGORY}/merge", analysis_api.CategoryMerge.as_view(), name="api-category-merge"),
    path(f"{CATEGORY}/items", analysis_api.CategoryItems.as_view(), name="api-category-items"),
    path(f"{CATEGORY}/question", analysis_api.CategoryQuestion.as_view(), name="api-category-question"),
    # Hints
    path("hints", runs.HintView.as_view(), name="api-hints"),
]
