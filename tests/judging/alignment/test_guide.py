"""The guide's YAML and its curl calls, against a real server and its worker."""

import json
import re
import shlex

import httpx

from tests.fake_model import verdict
from tests.judging.alignment.bench import number_in
from tests.shared_data import shared
from tests.site import running

KEY = "the-admin-key-of-this-test"
PROJECT = f"""annotation_task_name: Quiz
admin_api_key: {KEY}
data_files: [items.jsonl]
item_properties: {{id_key: id, text_key: text}}
annotation_schemes:
  - {{name: correctness, annotation_type: radio, description: Is it right, labels: [correct, incorrect]}}
"""


def grade(number):
    return "correct" if number % 2 else "incorrect"


def test_the_guide_works_as_written(tmp_path, model):
    guide = shared("guides/judge-alignment.ar.txt").read_text(encoding="utf-8")
    block = re.search(r"^ai_support:\n(?:(?:[a-z_]+:.*|[ #].*)\n)+", guide, re.M)[0]
    block = block.replace("  ai_config:\n", f"  ai_config:\n    base_url: {model.url}\n")
    (tmp_path / "config.yaml").write_text(PROJECT + block)
    (tmp_path / "items.jsonl").write_text(
        "".join(f'{{"id": {n}, "text": "answer {n}"}}\n' for n in range(12))
    )
    model.answer = lambda call: verdict(
        grade(number_in(call) + (number_in(call) < 2 and "Stricter" not in call.prompt))
    )

    with (
        running(tmp_path) as site,
        httpx.Client(headers={"X-API-Key": KEY}, timeout=60, trust_env=False) as admin,
    ):
        site.serve("start", "config.yaml")
        with site.api("quiz", site.key("annotator", "quiz")) as person:
            task = person.post("next").json()
            while task:
                sent = {"request": task["request"], "values": {"correctness": grade(int(task["item"]["id"]))}}
                task = person.post("answers", json=sent).json()["next"]
        for call in re.findall(r"^curl (?:.*\\\n)*.*", guide, re.M):
            words = shlex.split(call.replace("\\\n", ""))
            reply = admin.post(words[3].replace("localhost:8000", site.url), json=json.loads(words[-1]))
            assert (reply.status_code, reply.json()["judged"]) == (200, 12)
        report = admin.get(f"{site.url}/admin/judge-alignment").json()
        assert "Confusion matrix" in admin.get(f"{site.url}/admin/judge-alignment?format=html").text
    assert [each["mean_kappa"] for each in report["prompt_versions"]] == [0.667, 1]
