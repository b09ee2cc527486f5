"""A large import and export on a real site, with a worker that dies."""

import json
import time

import pytest

from tests.services import wait_until
from tests.site import kill, running

ROWS = 200_000
CONFIG = """
annotation_task_name: Notes
data_files: [first.csv]
item_properties: {id_key: id, text_key: text}
annotation_schemes: [{annotation_type: radio, name: tone, description: "Tone?", labels: [pos, neg]}]
"""


def test_i5_a_big_import_survives_kill_9_and_keeps_nobody_waiting(tmp_path):
    with running(tmp_path, POTATO_JOB_LEASE_SECONDS="1") as site:
        (tmp_path / "config.yaml").write_text(CONFIG)
        (tmp_path / "first.csv").write_text("id,text\n" + "".join(f"first{n},a\n" for n in range(2000)))
        content = (
            "id,text\nlong," + "x" * 200_000 + "\n" + "".join(f"{n},note {n}\n" for n in range(ROWS - 1))
        )
        manager = site.api("notes", site.key("organiser", "config.yaml", "manager"))
        colleague = site.api("notes", site.key("coder1", "notes"))
        site.serve("serve", "--no-worker")
        address = f"jobs/{manager.post('imports', files={'file': ('big.csv', content)}).json()['id']}"

        worker = site.spawn("worker")
        wait_until(lambda: manager.get(address).json()["done"] >= 10, pause=0.02)
        early = worker.memory_info().rss
        kill(worker)
        assert manager.get(address).json()["status"] == "running"

        worker, task, saved = site.spawn("worker"), colleague.post("next").json(), 0
        while (job := manager.get(address).json())["status"] == "running":
            reply = colleague.post("answers", json={"request": task["request"], "values": {"tone": "pos"}})
            assert reply.status_code == 200, reply.text
            task, saved = reply.json()["next"], saved + 1
            time.sleep(0.05)
        assert (job["result"]["added"], job["result"]["repeated"]) == (ROWS, 0)

        export = manager.post("exports", json={}).json()["id"]
        wait_until(lambda: manager.get(f"jobs/{export}").json()["status"] == "done")
        assert worker.memory_info().rss == pytest.approx(early, abs=90 * 2**20)  # mostly SQLite's own caches
        lines = manager.get(f"exports/{export}/file").content.splitlines()
        assert len(lines) == 2000 + ROWS and len(json.loads(lines[2000])["fields"]["text"]) == 200_000
        assert sum(b'"labels":{"tone":"pos"}' in line for line in lines) == saved > 0
