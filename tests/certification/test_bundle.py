"""What a bundle holds, and how verification finds edits and forgeries."""

import csv
import hashlib
import json
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation import answers
from certification import exporting
from certification.bundle import writing
from certification.bundle.checking import check
from certification.documents import issuing, rendering
from certification.figures import Keeping
from certification.options import Humans
from projects.digests import digest
from tests.cast import join, make_project
from tests.certification.studies import EVERYTHING, OTHER, Lab, reviews

pytestmark = pytest.mark.django_db


@pytest.fixture
def bundle(met, tmp_path):
    writing.write_bundle(met.host.project, tmp_path / "bundle")
    return tmp_path / "bundle"


def edit_rows(path, change):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    change(rows)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def reseal(folder, change=lambda document: None):
    """What a careful forger does: every hash is made to fit again."""
    document = json.loads((folder / "certificate.json").read_text())
    change(document)
    document["files"] = {name: writing.file_digest(folder / name) for name in writing.DATA_FILES}
    document = issuing.with_digest(document)
    for name in writing.RENDERINGS:
        (folder / name).write_text(rendering.render(document, name.partition(".")[2]))
    document["renderings"] = {name: writing.file_digest(folder / name) for name in writing.RENDERINGS}
    (folder / "certificate.json").write_text(rendering.render(document, "json"))


def test_a_change_to_any_byte_of_any_file_is_found(bundle, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert check(bundle).problems == []

    @settings(max_examples=60)
    @given(st.sampled_from(writing.FILES), st.floats(0, 1), st.binary(max_size=2))
    def edited(name, where, put):
        before = (bundle / name).read_bytes()
        at = int(where * len(before))
        after = before[:at] + put + before[at + 1 :]
        (bundle / name).write_bytes(after)
        problems = check(bundle).problems
        (bundle / name).write_bytes(before)
        assert bool(problems) == (after != before)

    edited()
    (bundle / "answers.jsonl").unlink()
    assert check(bundle).problems == ["answers.jsonl is missing."]


def test_a_forgery_with_fresh_hashes_is_found_by_working_the_certificate_out_again(bundle, tmp_path):
    def entry(document):
        return document["schemes"]["sentiment"]["contracts"]["c"]["cohorts"][0]

    def promote_a_label(rows):
        accepted = next(row for row in rows if row["label_origin"] == "auto")
        target = next(row for row in rows if row["label_origin"] == "human")
        target |= accepted | {"id": target["id"]}

    def flip_a_label(rows):
        row = next(row for row in rows if row["label_origin"] == "auto")
        row["label"] = "pos" if row["label"] == "neg" else "neg"

    def flip_an_answer(rows):
        rows[0]["answers"][0][0][2] = 3 - rows[0]["answers"][0][0][2]

    def pick_the_sample(rows):
        rows[0]["draw"]["positions"].reverse()

    def hide_a_shown_answer(rows):
        next(row for row in rows if row["purpose"] == "certify")["visibility"] = "shown"

    def claim_more(document):
        issued = entry(document)["certificate"]
        issued["terms"]["error"] = 0.01
        assert digest(issued)[:16] != entry(document)["certificate_id"]

    forgeries = [
        ("labels.jsonl", promote_a_label, "no certificate accepts"),
        ("labels.jsonl", flip_a_label, "no certificate accepts"),
        ("evidence.jsonl", flip_an_answer, "another result"),
        ("evidence.jsonl", pick_the_sample, "not the one that its seed"),
        ("answers.jsonl", hide_a_shown_answer, "lacks 1 of the blind answers"),
        (None, claim_more, "another target"),
    ]
    honest = json.loads((bundle / "certificate.json").read_text())["content_sha256"]
    for name, change, found in forgeries:
        copy = shutil.copytree(bundle, tmp_path / change.__name__)
        if name:
            edit_rows(copy / name, change)
        reseal(copy, *([] if name else [change]))
        assert found in " ".join(check(copy).problems), change.__name__
        assert f"not {honest}" in check(copy, honest).problems[0]


def test_each_label_says_where_it_came_from_and_no_secret_is_in_the_bundle(met, tmp_path):
    machine = met.project.items.filter(answers=None, requests=None).first()
    answers.decide(join(met.project, "rev", "reviewer").actor, machine, met.scheme, "neg")
    written = writing.write_bundle(met.host.project, tmp_path)
    rows = {row["id"]: row for row in csv.DictReader((tmp_path / "labels.csv").open())}
    assert (rows[machine.external_id]["label_origin"], rows[machine.external_id]["label"]) == (
        "adjudicated",
        "neg",
    )
    assert {row["visibility"] for row in rows.values() if row["label_origin"] == "human"} == {"blind"}
    assert {row["source"] for row in rows.values() if row["label_origin"] == "auto"} == {"guess"}
    assert sum(written["schemes"]["sentiment"]["delivered"].values()) == len(rows) == 120
    assert not any(met.project.seed in (tmp_path / name).read_text() for name in writing.FILES)
    text = (tmp_path / "certificate.md").read_text()
    assert all(
        part in text
        for part in ("What this does not promise", "For a methods section", "level 0.0608", "v\\_")
    )


def test_a_bundle_made_during_a_look_holds_none_of_its_plan(lab, look, tmp_path):
    writing.write_bundle(lab.host.project, tmp_path)
    assert (tmp_path / "evidence.jsonl").read_text() == ""
    assert '"certify"' not in (tmp_path / "draws.jsonl").read_text()
    assert (check(tmp_path).problems, lab.status()["look"]) == ([], 1)


def test_users_text_stays_text_in_the_certificate(lab):
    lab.contract("threshold_legacy", "<script>x</script> | *bold*", threshold=0)
    document = issuing.project_document(lab.project)
    assert "<script>x" not in rendering.render(document, "html")
    assert "\\<script\\>x\\</script\\> \\| \\*bold\\*" in rendering.render(document, "md")


def test_the_items_hash_is_of_sorted_compact_lines_and_reports_its_progress(db):
    project, told = make_project(items=[{"text": "é", "id": "a"}, {"z": [1.5, None], "text": "b"}]), []
    exporting.latest_document(project, lambda *progress: told.append(progress))
    lines = '["a",{"id":"a","text":"é"}]\n["1",{"text":"b","z":[1.5,null]}]\n'
    assert project.fingerprints.get().items_sha256 == hashlib.sha256(lines.encode()).hexdigest()
    assert told == [(2, 2)]


def test_the_page_the_paragraph_and_the_bundle_give_one_id_and_it_verifies(met, tmp_path):
    met.contract("ppi", "share", items=10)
    met.finish()
    cited = issuing.project_document(met.project)["certificate_id"]
    page = join(met.project, "manager", "manager").browser().get("/p/reviews/contracts/certificate").text
    assert set(re.findall(r"\b[0-9a-f]{16}\b", re.sub(r"<[^>]*>", " ", page))) == {cited}
    assert page.count(f"(Certificate {cited}.)") == 2
    assert writing.write_bundle(met.host.project, tmp_path)["certificate_id"] == cited
    assert check(tmp_path, cited).problems == []
    assert check(tmp_path, "0" * 16).problems == [f"This is certificate {cited}, not {'0' * 16}."]


def test_other_texts_with_the_same_ids_do_not_verify(met, bundle, tmp_path):
    rows = list(met.rows.values())

    def table(name, text=lambda row: row["text"], rows=rows):
        (tmp_path / name).write_text("id;text\n" + "".join(f"{row['id']};{text(row)}\n" for row in rows))
        return tmp_path / name

    halves = [table("first.csv", rows=rows[:60]), table("second.csv", rows=rows[60:])]
    assert check(bundle, items=halves).problems == []
    assert "lacks 60 items" in check(bundle, items=halves[:1]).problems[0]
    other = table("other.csv", lambda row: row["text"] + "!" * (row["id"] == "r7"))
    assert check(bundle, items=[other]).problems == ["The items' file has another text for 1 item: r7."]

    (bundle / "items.jsonl").write_bytes((bundle / "items.jsonl").read_bytes().replace(b'"r7"', b'"r7b"'))
    reseal(bundle)
    assert "does not hold the texts that were certified" in check(bundle).problems[0]


def test_claims_that_the_rows_do_not_bear_out_are_found(tmp_path, monkeypatch):
    lab = Lab.of(reviews(400, error=0.3), sections=[Humans(audit_rate=0)])
    lab.contract("ppi", "share", items=30)
    lab.contract(error=0.1, scope="dataset", own_labels=True)  # corrected ones may hold with no more labels
    with monkeypatch.context() as patch:  # an engine that does not wait for people's labels
        patch.setattr("certification.engine.standing._keeping", lambda *_: Keeping())
        lab.finish()
        writing.write_bundle(lab.host.project, tmp_path / "early")
    assert "does not hold for the labels" in " ".join(check(tmp_path / "early").problems)

    def narrow(scheme):
        scheme["contracts"]["share"]["combined"]["estimates"]["pos"]["hi"] -= 0.01

    def restate(scheme):
        scheme["contracts"]["share"]["estimates"]["pos"]["N"] = 4000

    def leave_out(scheme):
        scheme["contracts"]["share"]["cohorts"][0]["population"]["stop"] = 300

    def reword(scheme):
        scheme["meaning"] = "another"

    lab.finish(purposes=EVERYTHING)
    writing.write_bundle(lab.host.project, tmp_path / "honest")
    assert check(tmp_path / "honest").problems == []
    for change, found in [
        (narrow, "other estimates"),
        (restate, "says something that its figures do not"),
        (leave_out, "does not account for every item"),
        (reword, "another meaning"),
    ]:
        copy = shutil.copytree(tmp_path / "honest", tmp_path / change.__name__)
        reseal(copy, lambda document, change=change: change(document["schemes"]["sentiment"]))
        assert found in " ".join(check(copy).problems), change.__name__


def test_a_bundle_of_a_later_format_is_refused(bundle):
    reseal(bundle, lambda document: document.update(format=99))
    assert "Upgrade Potato Site" in check(bundle).problems[0]


def paragraphs(lab):
    return [
        each["quote"] for each in rendering.blocks(issuing.project_document(lab.project)) if "quote" in each
    ]


def test_the_methods_paragraph_says_what_was_done():
    rows = [row | {"guess": row["truth"], "half": number % 2} for number, row in enumerate(reviews(200))]
    lab = Lab.of(rows, people="abc")
    for name, options in {"plain": {}, "split": {"by": "half"}}.items():
        lab.contract("ppi", name, items=90, **options)
    for person in lab.people:
        lab.work(person, limit=30)
    lab.finish()
    plain, split = paragraphs(lab)
    assert "each by one of 3 people" in plain and "strata of predicted label (200" in plain
    assert "about 90% of such intervals" in plain
    assert ("“half”" in plain, "“half”" in split) == (False, True)
    assert "Open" not in rendering.render(issuing.project_document(lab.project), "md")


@pytest.mark.parametrize("manager_of_both", [True, False])
def test_a_certificate_lists_looks_at_the_same_texts_that_its_managers_can_see(met, manager_of_both):
    join(met.project, "manager", "manager")
    met.set(Humans(audit_rate=0.5))
    met.finish(purposes=("audit",), answer=lambda task: {"sentiment": OTHER[met.truth(task)["sentiment"]]})
    again = Lab.of(
        [row | {"id": f"r{500 + number}"} for number, row in enumerate(met.rows.values())], slug="again"
    )
    join(again.project, "manager" if manager_of_both else "stranger", "manager")
    again.contract(error=0.3)
    assert again.finish()["look"] == 1
    text = rendering.render(issuing.project_document(again.project), "md")
    assert ("| Reviews |" in text, "Passed, and since violated" in text) == (manager_of_both, manager_of_both)
