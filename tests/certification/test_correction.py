"""A corrected labeller in a project: what is tested is what is delivered, and every output says so."""

import json

import numpy as np
import pytest

from annotation.accidents import erasure, rejections, withdrawals
from annotation.codebook import labels
from annotation.export.walk import label_reader, walk, with_machine_labels
from annotation.importing.answers import Imported, member_named, store
from certification import delivered
from certification.bundle.checking import check
from certification.bundle.writing import write_bundle
from certification.cohorts.development import open_panels
from certification.kinds import selective_words
from certification.models import Draw, Look, Study
from certification.options import Humans, LabelBudget
from projects import jobs
from projects.errors import Conflict
from projects.importing import ImportReport
from tests.cast import SENTIMENT, join
from tests.certification.studies import EVERYTHING, Lab
from tests.certification.test_bundle import edit_rows, reseal

pytestmark = pytest.mark.django_db


def one_answer(count, start=0):
    """The model says `neg` to everything, but is less sure of it where people say `pos`."""
    rng, rows = np.random.default_rng(0), []
    for number in range(start, start + count):
        truth = ("neg", "pos")[number % 2]
        guess = {"label": "neg", "confidence": round(rng.normal(0.8 if truth == "neg" else 0.6, 0.03), 4)}
        rows.append({"id": f"r{number}", "text": f"review {number}", "truth": truth, "guess": guess})
    return rows


@pytest.fixture
def leaning():
    lab = Lab.of(one_answer(160), sections=[Humans(audit_rate=0)])
    lab.contract(error=0.2)
    return lab


def exported(lab):
    labels_of = label_reader(project := lab.host.project)
    return {item.id: labels_of(item)[lab.scheme_name] for item in with_machine_labels(project, walk(project))}


def corrected(lab):
    return {name: each.value for name, each in exported(lab).items() if each.origin == "machine_corrected"}


def bundled(lab, folder, **how):
    write_bundle(lab.host.project, folder, **how)
    assert check(folder).problems == []
    rows = map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
    return [row for row in rows if row["label_origin"] == "auto"]


def test_corrected_labels_are_delivered_audited_and_named_everywhere(leaning, tmp_path):
    found, kept = leaning.finish(), corrected(leaning)
    assert found["status"] == "met"
    assert len(kept) == found["accepted"] > 90
    assert sum(value != leaning.rows[name]["truth"] for name, value in kept.items()) <= 0.2 * len(kept)
    assert "A corrector, fitted to people's labels" in found["statement"] and "stricter" not in str(
        found["notes"]
    )

    rows = bundled(leaning, tmp_path)
    assert {row["id"]: row["label"] for row in rows if row["corrected"]} == kept
    assert "were corrected by a logistic regression" in (tmp_path / "certificate.md").read_text()
    version = Look.objects.get().versions[0]
    assert delivered.certificates_for(version, list(leaning.project.items.all())) == {}

    # The audit comes last, since its sample differs from run to run and may withhold the labels.
    leaning.set(Humans(audit_rate=0.1))
    leaning.advance()
    audited = leaning.draws(purpose="audit")[0]
    read = leaning.scheme.question.read
    assert [read(each) for each in audited.machine] == [kept[name] for name in leaning.ids(audited)]


@pytest.mark.parametrize("change", [{"corrected": False}, {"label": "neg"}])
def test_verify_finds_a_corrected_label_that_is_passed_off_as_the_models(leaning, tmp_path, change):
    leaning.finish()
    write_bundle(leaning.host.project, tmp_path)
    changed = lambda rows: next(row for row in rows if row["corrected"] and row["label"] == "pos")  # noqa: E731
    edit_rows(tmp_path / "labels.jsonl", lambda rows: changed(rows).update(change))
    reseal(tmp_path)
    assert "no certificate accepts" in " ".join(check(tmp_path).problems)


def test_the_labels_are_frozen_before_the_sample_and_its_answers_teach_nothing(leaning):
    look = leaning.until_look()
    taught = sum(draw.size for draw in leaning.draws(look=None))
    assert look.terms["corrected"] and look.plan["corrector"]["comparisons"][0]["n"] == taught
    leaning.work(limit=look.draw.size - 1, answer=lambda task: {leaning.scheme_name: "neg"})
    leaning.advance()
    assert Study.objects.get().diagnostics["forecast"]["risk_coverage"]["n"] == taught
    leaning.work(answer=lambda task: {leaning.scheme_name: "neg"})
    leaning.advance()
    ended = Look.objects.get(pk=look.pk)
    assert (ended.outcome, ended.plan, ended.machine) == ("failed", look.plan, look.machine)


def test_a_second_answer_to_a_pilots_item_teaches_nothing_while_it_is_sealed(leaning):
    leaning.work()
    leaning.advance()
    project, ended = leaning.host.project, Draw.objects.exclude(ended_at=None)
    item, other = project.items.get(external_id=leaning.ids(ended[0])[0]), member_named(project, "other")
    project.seals.create(item=item, holder="another sample")
    store(project, [Imported(item.pk, other, leaning.scheme, "pos", "blind")], ImportReport())
    panel = lambda: open_panels(leaning.scheme, range(160), ended, set())[item.position]  # noqa: E731
    assert list(panel()) == [leaning.people[0].member.pk]
    item.seals.all().delete()
    assert other.pk in panel()


def test_asking_for_the_models_own_labels_withholds_corrected_ones(leaning):
    leaning.finish()
    leaning.contract(error=0.2, own_labels=True)
    assert "machine_corrected" not in {each.origin for each in exported(leaning).values()}


def test_the_models_own_labels_are_tested_where_the_manager_asks(tmp_path):
    lab = Lab.of(one_answer(160), sections=[Humans(audit_rate=0)])
    lab.contract(error=0.3, own_labels=True)
    assert lab.finish()["status"] == "met"
    assert {(row["label"], row["corrected"]) for row in bundled(lab, tmp_path)} == {("neg", False)}
    assert not lab.status()["can_test_anew"]
    lab.contract(error=0.3)
    assert lab.status()["can_test_anew"]


def test_a_judge_is_tested_on_its_own_verdicts_though_its_contract_does_not_say_so(leaning):
    leaning.project.judges.create(scheme=leaning.scheme, labeller=leaning.project.labellers.get())
    assert "corrected" not in leaning.until_look().terms


def test_people_who_verify_see_the_corrected_label():
    rows = one_answer(300)
    for row in rows[:120]:  # a toss-up that leans to the label which the model never gives
        row["guess"]["confidence"], row["truth"] = 0.7, ("neg", "pos", "pos")[int(row["id"][1:]) % 3]
    lab = Lab.of(rows, sections=[Humans(audit_rate=0, calibration_rate=0.5)])
    lab.contract(error=0.1)
    assert lab.finish()["status"] == "met"
    shown = [lab.scheme.question.read(*each.machine.values()) for each in lab.open("verify")]
    assert shown.count("pos") > 0


def test_a_look_at_the_models_own_labels_serves_a_contract_that_comes_to_ask_for_them(met):
    before = met.status()["certificate_id"]
    met.contract(error=0.3, own_labels=True)
    assert (met.status()["status"], met.status()["certificate_id"]) == ("met", before)


@pytest.mark.django_db(transaction=True)
def test_erasing_an_item_that_taught_keeps_the_labels_and_the_bundle(leaning, tmp_path):
    leaning.finish()
    before, [taught, *_] = bundled(leaning, tmp_path), leaning.ids(leaning.draws(look=None)[0])
    jobs.run_now(erasure.erase(leaning.host, [taught]))
    leaning.advance()
    assert bundled(leaning, tmp_path) == before


def test_rejected_work_teaches_no_later_corrector(leaning):
    [careless], careful = leaning.people, join(leaning.project, "careful")
    leaning.work(careless, answer=lambda task: {leaning.scheme_name: "pos"})
    leaning.advance()
    rejections.reject(leaning.host, careless.member)
    leaning.people = [careful]
    leaning.advance()
    assert leaning.finish()["status"] == "met"
    [compared] = Look.objects.get(outcome="passed").plan["corrector"]["comparisons"]
    assert compared["corrected_errors"] <= 2


def test_a_budget_that_the_models_own_labels_would_overrun_labels_every_item():
    lab = Lab.of(one_answer(160), sections=[LabelBudget(human_labels=70)])
    lab.contract(error=0.2)
    lab.finish(purposes=EVERYTHING)
    assert all(each.value for each in exported(lab).values())


def test_corrected_labels_follow_a_second_import_a_withdrawal_a_rename_and_a_merge(leaning, tmp_path):
    leaning.finish(purposes=EVERYTHING)
    leaning.add(one_answer(120, start=160))
    leaning.finish()
    withdrawals.withdraw(leaning.host, [max(corrected(leaning))])
    with labels.editing(leaning.host, leaning.scheme) as edit:
        edit.rename("pos", "good")  # which now sorts first
    leaning.advance()
    later = {name: label for name, label in corrected(leaning).items() if int(name[1:]) >= 160}
    right = sum(label == ("neg", "good")[int(name[1:]) % 2] for name, label in later.items())
    assert right >= 0.9 * len(later) > 60
    rows = bundled(leaning, tmp_path, without_texts=True)
    assert {row["id"]: row["label"] for row in rows} == corrected(leaning)
    assert "review 1" not in "".join(path.read_text() for path in tmp_path.iterdir())

    with labels.editing(leaning.host, leaning.scheme) as edit:
        edit.add([{"name": "mixed"}])
        edit.merge("good", "neg")
    leaning.advance()
    assert {(row["label"], row["withheld_label"]) for row in bundled(leaning, tmp_path)} == {(None, "neg")}


def test_a_label_that_only_a_corrector_gave_cannot_be_deleted():
    scheme = {"name": "sentiment", "type": "likert", "labels": ["neg", "mixed", "pos", "best"]}
    lab = Lab.of(one_answer(160), scheme=scheme)
    lab.contract(error=0.2, tolerance=0.34)
    lab.finish()
    assert "mixed" in corrected(lab).values()
    with pytest.raises(Conflict, match="corrected labels"), labels.editing(lab.host, lab.scheme) as edit:
        edit.remove("mixed")


def test_no_answer_is_corrected_to_a_retired_label():
    lab = Lab.of(one_answer(160), scheme=SENTIMENT | {"labels": ["pos", "neg", "good"]})
    lab.contract(error=0.2)
    lab.work()
    with labels.editing(lab.host, lab.scheme, meaning_changed=False) as edit:
        edit.retire("pos")
    lab.advance()
    lab.until_look(answer=lambda task: {"sentiment": lab.truth(task)["sentiment"].replace("pos", "good")})
    assert lab.scheme.question.store("pos") not in delivered.corrected_in_use(lab.scheme)


@pytest.mark.parametrize(
    ("of_large", "said"),
    [
        (30, "30 of the 100 labels that passed. It changed 3 of the model's answers."),
        (5, "5 of the 100 labels that passed. It changed none of the model's answers."),
        (0, ""),
    ],
)
def test_a_cascade_calls_only_its_corrected_tiers_labels_corrected(of_large, said):
    result = {
        "accepted": 100,
        "accepted_by_source": {"small": 100 - of_large, "large": of_large},
        "corrector": {"sources": ["large"], "changed": of_large // 10},
    }
    assert selective_words._corrected([result]).partition("went over ")[2] == said
