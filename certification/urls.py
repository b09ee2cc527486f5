"""This app's URL patterns. `potato_site/urls.py` gives each list its prefix."""

from django.urls import path

from certification import api as engine_api
from certification import views
from certification.otlp import api as otlp_api
from certification.otlp import views as otlp
from certification.release_check import api as check_api
from certification.solo import api as solo_api
from certification.solo import views as solo
from certification.streams import api as stream_api
from certification.streams import views as stream

pages = [
    # Contracts
    path("annotate/sample", views.sample_progress, name="sample-progress"),
    path("contracts", views.overview, name="contracts"),
    path("contracts/certificate", views.certificate, name="certificate"),
    path("contracts/ledger", views.ledger, name="ledger"),
    path("contracts/bundle", views.bundle, name="bundle"),
    path("contracts/bundle/<int:job_id>", views.download, name="bundle-download"),
    path("contracts/<int:contract_id>", views.detail, name="contract"),
    path("contracts/<int:contract_id>/retest", views.retest, name="contract-retest"),
    path("contracts/<int:contract_id>/stop-waiting", views.stop_waiting, name="contract-stop-waiting"),
    # A judge becomes a contract
    path("judge/contract", views.promote, name="judge-promote"),
    # Solo mode
    path("solo", solo.overview, name="solo"),
    path("solo/rubric", solo.rubric_page, name="solo-rubric"),
    path("solo/rubric/draft", solo.draft, name="solo-draft"),
    path("solo/rubric/propose", solo.propose, name="solo-propose"),
    path("solo/rubric/back", solo.go_back, name="solo-go-back"),
    path("solo/disagreements", solo.disagreement_list, name="solo-disagreements"),
    path("solo/hand-over", solo.hand_over, name="solo-hand-over"),
    path("solo/take-back", solo.take_back, name="solo-take-back"),
    path("solo/stop", solo.stop, name="solo-stop"),
    # Streams
    path("monitor", stream.monitor, name="monitor"),
    path("monitor/start", stream.start, name="monitor-start"),
    path("monitor/change", stream.change, name="monitor-change"),
    path("monitor/ask-now", stream.ask_now, name="monitor-ask-now"),
    path("monitor/end", stream.end, name="monitor-end"),
    # Traces over OTLP
    path("traces", otlp.traces, name="traces"),
    path("traces/<str:trace_id>", otlp.spans, name="trace-spans"),
]

api = [
    # Contracts
    path("contracts", engine_api.Contracts.as_view(), name="api-contracts"),
    path("contracts/<int:contract_id>", engine_api.OneContract.as_view(), name="api-contract"),
    path("contracts/<int:contract_id>/retest", engine_api.Retest.as_view(), name="api-contract-retest"),
    path(
        "contracts/<int:contract_id>/stop-waiting",
        engine_api.StopWaiting.as_view(),
        name="api-contract-stop-waiting",
    ),
    path("contracts/<int:contract_id>/check", check_api.ContractCheck.as_view(), name="api-contract-check"),
    path("certificate", engine_api.CertificateView.as_view(), name="api-certificate"),
    path("engine/status", engine_api.EngineStatus.as_view(), name="api-engine-status"),
    path("engine/certify", engine_api.Certify.as_view(), name="api-engine-certify"),
    path("engine/requests", engine_api.Requests.as_view(), name="api-engine-requests"),
    path("engine/looks", engine_api.Looks.as_view(), name="api-engine-looks"),
    path("engine/draws", engine_api.Draws.as_view(), name="api-engine-draws"),
    path("bundles", engine_api.Bundles.as_view(), name="api-bundles"),
    path("bundles/<int:job_id>/file", engine_api.BundleFile.as_view(), name="api-bundle-file"),
    # Solo mode
    path("solo", solo_api.StudyView.as_view(), name="api-solo"),
    path("solo/rubric", solo_api.RubricView.as_view(), name="api-solo-rubric"),
    path("solo/proposals", solo_api.ProposalView.as_view(), name="api-solo-proposals"),
    path("solo/disagreements", solo_api.DisagreementsView.as_view(), name="api-solo-disagreements"),
    path("solo/handoff", solo_api.HandoffView.as_view(), name="api-solo-handoff"),
    # Streams
    path("stream", stream_api.OneStream.as_view(), name="api-stream"),
    path("stream/items", stream_api.Items.as_view(), name="api-stream-items"),
    path("stream/rate", stream_api.Rate.as_view(), name="api-stream-rate"),
    path("stream/check", check_api.StreamCheck.as_view(), name="api-stream-check"),
    path("stream/days", stream_api.Days.as_view(), name="api-stream-days"),
    path("stream/values", stream_api.Values.as_view(), name="api-stream-values"),
    # Traces over OTLP. An SDK adds v1/traces to the address in OTEL_EXPORTER_OTLP_ENDPOINT.
    path("otlp/v1/traces", otlp_api.OtlpTraces.as_view(), name="api-otlp"),
    path("traces", otlp_api.ReceptionView.as_view(), name="api-traces"),
    path("traces/<str:trace_id>/spans", otlp_api.SpansView.as_view(), name="api-trace-spans"),
]
