import json

import httpx
import pytest
import yaml

from tests.faults import study
from tests.site import ROOT

PUBLIC = {"POTATO_URL": "https://labels.example.org"}


def test_the_deployment_checks_are_clean_behind_an_https_proxy(laptop):
    laptop.environment |= PUBLIC
    assert "no issues" in laptop.run("check", "--deploy", "--fail-level", "WARNING")


@pytest.mark.services
def test_the_compose_files_commands_run_natively(cluster):
    """The image itself is not built here. Only the address to listen on is changed, to loopback."""
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    cluster.environment |= PUBLIC | {"POTATO_METRICS_TOKEN": "token", "POTATO_LOG_LEVEL": "INFO"}
    cluster.spawn(*services["worker"]["command"][1:])  # together, as Compose starts them
    cluster.serve(*(word.replace("0.0.0.0", "127.0.0.1") for word in services["web"]["command"][1:]))
    study.write_project(cluster, 3)
    key = cluster.key("person", "config.yaml")
    proxied = {"Host": "labels.example.org", "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"}
    with cluster.api("study", key) as client, httpx.Client(base_url=cluster.url, trust_env=False) as plain:
        assert client.post("next").status_code == 301
        client.headers.update(proxied)
        study.answer(client, study.next_task(client))
        job = client.post("exports", json={}, headers={"X-API-Key": study.OWNER}).json()["id"]
        study.wait_until(
            lambda: client.get(f"jobs/{job}", headers={"X-API-Key": study.OWNER}).json()["status"] == "done"
        )
        assert "Secure" in plain.get("/accounts/login/", headers=proxied).headers["Set-Cookie"]
        plain.get("/invite/a-secret-token", headers=proxied)
        assert plain.get("/readyz").json() == {"database": True, "worker": True}
        assert plain.get("/metrics").status_code == 404
        metrics = plain.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert "potato_labelled 1.0" in metrics
    assert (
        'potato_request_seconds_count{method="POST",route="/api/v1/projects/<str:slug>/answers",status="200"} 1.0'
        in metrics
    )
    logged = [json.loads(line) for line in cluster.log().splitlines() if line.startswith("{")]
    assert any(line.get("route") == "/invite/<str:token>" for line in logged)
    assert not any(secret in str(logged) for secret in (key, "a-secret-token", "Text 0"))
