from django.urls import path

from certification.api import contracts, engine

api = [
    path("contracts", contracts.Contracts.as_view(), name="api-contracts"),
    path("contracts/<int:contract_id>", contracts.OneContract.as_view(), name="api-contract"),
    path("contracts/<int:contract_id>/retest", contracts.Retest.as_view(), name="api-contract-retest"),
    path(
        "contracts/<int:contract_id>/stop-waiting",
        contracts.StopWaiting.as_view(),
        name="api-contract-stop-waiting",
    ),
    path("certificate", engine.CertificateView.as_view(), name="api-certificate"),
    path("engine/status", engine.EngineStatus.as_view(), name="api-engine-status"),
    path("engine/certify", engine.Certify.as_view(), name="api-engine-certify"),
    path("engine/requests", engine.Requests.as_view(), name="api-engine-requests"),
    path("engine/looks", engine.Looks.as_view(), name="api-engine-looks"),
    path("engine/draws", engine.Draws.as_view(), name="api-engine-draws"),
    path("bundles", engine.Bundles.as_view(), name="api-bundles"),
    path("bundles/<int:job_id>/file", engine.BundleFile.as_view(), name="api-bundle-file"),
]
_POTATO = {
    "status": engine.EngineStatus.as_view(),
    "requests": engine.Requests.as_view(),
    "calls": engine.Calls.as_view(),
    "certificate": engine.CertificateView.as_view(),
    "certify": engine.Certify.as_view(),
    "plan": engine.Certify.as_view(),
    "schemes/<path:scheme>/contracts": engine.SchemeContracts.as_view(),
    "schemes/<path:scheme>/risk_coverage": engine.SchemeFigure.as_view(figure="risk_coverage"),
    "schemes/<path:scheme>/reliability": engine.SchemeFigure.as_view(figure="reliability"),
}
root = [
    path(f"api/engine/v1/{route}", view, name=f"potato-engine-{route.rpartition('/')[2]}")
    for route, view in _POTATO.items()
]
