import json
import zipfile

import pytest

from tests.faults import study
from tests.site import running


@pytest.fixture
def first(tmp_path):
    with running(tmp_path / "first") as site:
        yield site


def test_a_backup_under_load_restores_on_either_database(first, site, tmp_path):
    """From SQLite to this site's database, and from there back to SQLite."""
    study.write_project(first, 2000, labeling_engine=study.CONTRACT)
    key = first.key("expert", "config.yaml")
    first.serve()
    study.label_the_samples(first, key)
    with study.crowd(first, size=2, pause=0.15) as people:  # slow enough to leave work for the restored site
        acknowledged = set(people.acknowledged)
        first.run("backup", tmp_path / "one.zip")
    expected = study.outcome(first)
    first.stop()
    site.run("restore", tmp_path / "one.zip")
    assert "already has data" in site.run("restore", tmp_path / "one.zip", code=1)
    site.run("backup", tmp_path / "two.zip")
    with running(tmp_path / "last") as last:
        last.run("restore", tmp_path / "two.zip")
        for restored in (site, last):
            found = study.outcome(restored)  # which also verifies the certificate
            assert (found["kept"], found["certificate"]) == (expected["kept"], expected["certificate"])
            assert acknowledged <= {item for item, *_ in found["asked"]}
    site.serve("serve", "--no-worker")
    client = site.api("study", key)
    assert study.answer(client, study.next_task(client))  # keys work, and new rows get new ids


def test_the_blind_sample_is_the_same_after_a_restore(first, laptop, tmp_path):
    study.write_project(first, 60, pre_annotation={"enabled": True, "field": "guess"})
    key = first.key("person", "config.yaml")
    first.run("backup", tmp_path / "site.zip")
    laptop.run("restore", tmp_path / "site.zip")
    blind = []
    for each in (first, laptop):
        each.serve("serve", "--no-worker")
        client = each.api("study", key)
        tasks = [study.next_task(client)]
        while task := study.answer(client, tasks[-1]):
            tasks.append(task)
        blind.append([task["item"]["id"] for task in tasks if not task["suggestions"]])
    assert blind[0] == blind[1]
    assert 0 < len(blind[0]) < 60


def test_a_damaged_or_newer_backup_is_refused(laptop, tmp_path):
    laptop.run("backup", tmp_path / "site.zip")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "site.zip").read_bytes()[:-40])
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as newer:
        newer.writestr("manifest.json", json.dumps({"migrations": [["projects", "0999_future"]]}))
    assert "not a whole backup" in laptop.run("restore", tmp_path / "cut.zip", code=1)
    assert "later version" in laptop.run("restore", tmp_path / "newer.zip", code=1)
