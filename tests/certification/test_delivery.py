"""`met` means that the promise holds for the labels that an export gives now."""

import json

import pytest

from annotation.models import Answer
from certification import contracts, notices
from certification.bundle.checking import check
from certification.bundle.writing import write_bundle
from certification.documents import issuing, rendering
from certification.models import Certificate, Look
from certification.options import Humans, LabelBudget
from judging.models import Connection
from projects.models import User
from tests.cast import SENTIMENT, edit_scheme, join
from tests.certification.studies import EVERYTHING, OTHER, Lab, reviews
from tests.forms import submit

pytestmark = pytest.mark.django_db

ONLY_IF_NEGATIVE = {"show_when": [{"schema": "sentiment", "operator": "equals", "value": "neg"}]}
WHY = {
    "name": "why",
    "type": "radio",
    "labels": ["food", "service"],
    "options": {"display_logic": ONLY_IF_NEGATIVE},
}


def exported(lab, folder, scheme="sentiment"):
    write_bundle(lab.host.project, folder)
    assert check(folder).problems == []
    rows = map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
    return [row for row in rows if row["schema"] == scheme]


def certified(rows):
    return [row for row in rows if (row["label_origin"], row["status"]) == ("auto", "accepted")]


def test_two_schemes_are_each_asked_only_where_their_own_labels_are_lacking(tmp_path):
    rows = reviews(400, error=0)
    for number, row in enumerate(rows):
        hard = "sentiment" if number % 3 == 0 else "topic" if number % 3 == 1 else None
        row["truth"] = {"sentiment": row["truth"], "topic": OTHER[row["truth"]]}
        row["guess"] = {
            name: {
                "label": OTHER[label] if name == hard and number % 2 else label,
                "confidence": 0.55 if name == hard else 0.95,
            }
            for name, label in row["truth"].items()
        }
    lab = Lab.of(rows, schemes=[SENTIMENT, SENTIMENT | {"name": "topic"}])
    for name in ("sentiment", "topic"):
        lab.contract(name=name, scheme=name, error=0.1)
    lab.finish(purposes=EVERYTHING)
    for name in ("sentiment", "topic"):
        kept, found = certified(exported(lab, tmp_path, name)), lab.status(name, scheme=name)
        assert (found["status"], found["accepted"]) == ("met", len(kept))
        assert sum(row["label"] != lab.rows[row["id"]]["truth"][name] for row in kept) <= 0.1 * len(kept)
        assert Answer.objects.filter(scheme__name=name).count() == 400 - len(kept) < 250
        assert not Answer.objects.filter(scheme__name=name).exclude(
            request__schemes__icontains=lab.project.schemes.get(name=name).pk
        )


def partly_certified():
    lab = Lab.of(reviews(700, error=0.25, seed=2), sections=[Humans(audit_rate=0)])
    lab.contract(error=0.1)
    assert lab.finish()["status"] == "met"
    look, accepted = Look.objects.last(), Certificate.objects.get().arrays["tier"] >= 0
    safest = [f"r{position}" for position in look.arrays["pool"] if accepted[position]]
    return lab, [name for name in safest if lab.rows[name]["guess"]["label"] == lab.rows[name]["truth"]]


def test_replacing_the_safest_labels_makes_the_certificate_stale_and_a_few_do_not(tmp_path):
    lab, safest = partly_certified()
    lab.import_labels(safest[:2])
    assert lab.status()["status"] == "met"
    assert len(certified(exported(lab, tmp_path))) == lab.status()["accepted"]

    lab.import_labels(safest[2 : len(safest) * 3 // 4])
    found = lab.status()
    assert (found["status"], found["accepted"]) == ("stale", 0)
    assert "replaced outside any random sample" in found["headline"]
    assert certified(exported(lab, tmp_path)) == []


def test_mending_the_machines_errors_leaves_the_certificate_standing():
    lab, _ = partly_certified()
    accepted = Certificate.objects.get().arrays["tier"] >= 0
    wrong = [
        name
        for name, row in lab.rows.items()
        if accepted[int(name[1:])] and row["guess"]["label"] != row["truth"]
    ]
    lab.import_labels(wrong)
    assert (len(wrong) > 5, lab.status()["status"], Look.objects.filter(outcome="margin").count()) == (
        True,
        "met",
        0,
    )


def test_a_promise_about_the_dataset_is_met_only_once_enough_items_have_a_label(tmp_path):
    lab = Lab.of(reviews(400, error=0.3), sections=[Humans(audit_rate=0)])
    lab.contract(error=0.1, scope="dataset")
    found = lab.finish()
    assert (found["status"], found["accepted"], found["labels_needed"] > 0) == ("insufficient", 0, True)
    assert "Export" not in found["next_step"]
    assert certified(exported(lab, tmp_path)) == []

    assert lab.finish(purposes=EVERYTHING)["status"] == "met"
    rows = exported(lab, tmp_path)
    assert sum(row["label"] != lab.rows[row["id"]]["truth"] for row in rows) <= 0.1 * len(rows)
    assert len(certified(rows)) == lab.status()["accepted"] > 100


def test_one_item_that_nobody_will_label_does_not_hold_up_the_dataset(tmp_path):
    lab = Lab.of(reviews(400, error=0.3), sections=[Humans(audit_rate=0)])
    lab.contract(error=0.1, scope="dataset")
    lab.finish()
    hard = lab.open("verify").first().item.external_id
    assert lab.finish(purposes=EVERYTHING, skip=lambda task: task["item"]["id"] == hard)["status"] == "met"
    assert [row["id"] for row in exported(lab, tmp_path) if row["status"] == "pending"] == [hard]


def test_loosening_a_met_contract_withholds_nothing(met, tmp_path):
    before, asked = met.status(), met.project.requests.count()
    met.contract(error=0.4, confidence=0.8)
    found = met.status()
    assert (found["status"], found["accepted"], met.project.requests.count()) == (
        "met",
        before["accepted"],
        asked,
    )
    assert (found["certificate_id"], found["can_test_anew"]) == (before["certificate_id"], True)
    assert len(certified(exported(met, tmp_path))) == before["accepted"]

    contracts.retest(met.host, list(met.project.contracts.all()), anew=True)
    met.advance()
    assert (met.finish()["look"], met.status()["can_test_anew"]) == (2, False)


def test_a_form_says_first_that_an_edit_will_withhold_labels(met):
    browser, accepted = join(met.project, "manager", "manager").browser(), met.status()["accepted"]
    address = f"/admin/certification/contract/{met.project.contracts.get().pk}/change/"
    assert submit(browser, address, error=0.35).status_code == 302
    assert f"withholds {accepted} certified labels" in submit(browser, address, error=0.1).text
    assert met.project.contracts.get().options["error"] == 0.35
    assert f"its {accepted} machine labels are withheld" in notices.at_stake(met.scheme)[0]

    labeller = f"{met.project.labellers.get().get_absolute_url()}/edit"
    assert f"its {accepted} machine labels are withheld" in browser.get(labeller).text

    assert submit(browser, address, error=0.1, withhold=True).status_code == 302
    assert met.status()["status"] == "insufficient"  # even before a pass


def test_a_connections_form_names_the_certificates_that_rest_on_it(met, client):
    used, spare = (Connection.objects.create(name=name, provider="vllm", model="m") for name in "ab")
    met.project.labellers.update(connection=used)
    client.force_login(User.objects.create_superuser("operator"))
    pages = [client.get(f"/admin/judging/connection/{each.pk}/change/").text for each in (used, spare)]
    assert f"{met.project}: {notices.at_stake(met.scheme)[0]}" in pages[0] and "goes stale" not in pages[1]


def test_new_instructions_void_the_evidence_and_a_corrected_tooltip_is_printed(met, tmp_path):
    labels = [met.scheme.labels[0] | {"tooltip": "Praise is present."}, met.scheme.labels[1]]
    edit_scheme(met.scheme, meaning_changed=False, labels=labels)
    met.advance()
    assert met.status()["status"] == "met"
    text = rendering.render(issuing.project_document(met.project), "md")
    assert "Edit that keeps the meaning" in text and "Praise is present" in text

    met.instruct("Answer with the opposite.")
    met.contract("ppi", "share", items=20)
    assert (met.status("c")["status"], met.status("share")["labels_needed"]) == ("stale", 20)
    assert certified(exported(met, tmp_path)) == []
    assert "opposite" not in (tmp_path / "certificate.md").read_text()


def reasons(count, *, foresees=True):
    """A perfect model, and a question that is asked only of the negative quarter."""
    rows = reviews(count, error=0, positive=0.75)
    for number, row in enumerate(rows):
        why = {"why": ("food", "service")[number % 2]}
        row["guess"] = {"why": {"label": why["why"], "confidence": 0.9}} | (
            {"sentiment": row["guess"]} if foresees else {}
        )
        row["truth"] = {"sentiment": row["truth"]} | (why if row["truth"] == "neg" else {})
    return Lab.of(rows, schemes=[SENTIMENT, WHY], sections=[Humans(audit_rate=0)])


def test_a_question_that_is_mostly_hidden_is_certified_where_it_is_asked(tmp_path):
    lab = reasons(400)
    lab.contract(scheme="why", error=0.2)
    found = lab.finish(scheme="why")
    kept = certified(exported(lab, tmp_path, "why"))
    assert (found["status"], found["sample_errors"], found["accepted"]) == ("met", 0, len(kept))
    assert all(row["label"] == lab.rows[row["id"]]["truth"]["why"] for row in kept) and len(kept) > 40


def test_a_model_is_not_blamed_for_a_question_that_people_were_not_asked():
    lab = reasons(200, foresees=False)
    lab.contract(scheme="why", error=0.1)
    found = lab.finish(scheme="why")
    assert "people were not asked this question" in found["headline"]
    assert "also labels sentiment" in found["next_step"]


@pytest.mark.parametrize("foresees", [True, False])
def test_shares_of_a_hidden_question_say_which_items_they_are_of(foresees, tmp_path):
    lab = reasons(400, foresees=foresees)
    lab.contract("ppi", scheme="why", items=150)
    found, truths = lab.finish(scheme="why"), [row["truth"].get("why") for row in lab.rows.values()]
    asked = len(truths) - truths.count(None)
    for figure, truth in [
        (found["estimates"]["food"], truths.count("food") / 400),
        (found["asked"], asked / 400),
        (found["where_asked"]["food"], truths.count("food") / asked),
    ]:
        assert figure["lo"] <= truth <= figure["hi"] < figure["lo"] + 0.35
    assert "The question is asked of" in found["headline"]
    assert "not_asked" in {row["status"] for row in exported(lab, tmp_path, "why")}


def test_the_page_and_the_certificate_say_when_reviewers_overrule_the_evidence(met, look):
    for name in met.ids(look.draw)[: look.draw.size // 2]:
        met.decide(met.project.items.get(external_id=name), OTHER[met.rows[name]["truth"]])
    met.advance()
    found, overruled = met.status(), look.draw.size // 2
    said = f"overruled {overruled} of the {look.draw.size} blind answers"
    assert (found["status"], said in found["notes"][0], "accepted nothing" in found["notes"][0]) == (
        "met",
        True,
        True,
    )
    assert said in rendering.render(issuing.project_document(met.project), "md")


def test_each_page_says_that_the_budget_is_spent():
    lab = Lab.of(reviews(200, error=0.5, flat=True), sections=[LabelBudget(human_labels=30)])
    lab.contract(error=0.05)
    found = lab.finish(purposes=EVERYTHING)
    assert "budget of labels is spent, so 170 items have no label" in found["next_step"]
    assert notices.why_no_work(lab.people[0].actor) == "The project's budget of labels is spent."


def test_a_page_that_is_met_goes_on_following_its_contract(met):
    browser, address = (
        join(met.project, "manager", "manager").browser(),
        met.project.contracts.get().get_absolute_url(),
    )
    before = browser.get(address)
    assert 'data-status="met"' in before.text and "data-follow" in before.text
    assert "no more labels" in notices.why_no_work(met.people[0].actor)
    edit_scheme(met.scheme, description="Another question?")
    assert 'data-status="met"' not in browser.get(address, headers={"X-Following": "unasked"}).text
