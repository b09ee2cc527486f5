"""Ordinary things that a manager does to a running study, and what they must not do to its certificates."""

import io
import math

import pytest

from annotation import answers, labelling
from annotation.codebook import labels
from annotation.export.formats import Export
from annotation.importing.answers import Imported, member_named, store
from annotation.options import Assignment
from certification import contracts, ledger_rows, status
from certification.bundle.checking import check
from certification.bundle.writing import write_bundle
from certification.cohorts import budget
from certification.models import Look
from certification.options import Humans, LabelBudget
from judging import labellers
from projects.errors import Invalid
from projects.importing import ImportReport
from tests.cast import join
from tests.certification.studies import OTHER, Lab, reviews

pytestmark = pytest.mark.django_db


def fail_the_audit(lab):
    lab.set(Humans(audit_rate=0.5))
    return lab.finish(
        purposes=("audit",), answer=lambda task: {"sentiment": OTHER[lab.truth(task)["sentiment"]]}
    )


def test_a_breach_is_shown_although_a_retest_was_asked_for_while_it_was_met(met):
    met.retest()
    assert fail_the_audit(met)["status"] == "violated"


def test_going_back_to_an_earlier_target_does_not_escape_a_breach(met):
    met.contract(error=0.25)
    assert met.finish()["look"] == 2
    assert fail_the_audit(met)["status"] == "violated"
    met.contract(error=0.3)
    assert met.status()["status"] == "violated"


def test_an_audit_is_read_where_the_dataset_allows_more_errors_than_there_are_machine_labels():
    rows = reviews(200, error=0)
    for row in rows[:165]:
        row["guess"] = None
    lab = Lab.of(rows, sections=[Humans(audit_rate=0.1)])
    lab.contract(error=0.2, scope="dataset")
    found = lab.finish(purposes=("calibrate", "certify", "audit"))
    assert (found["status"], found["audit"]["result"]["target"]) == ("met", 1)


def test_an_interval_that_came_out_too_wide_can_be_drawn_again():
    lab = Lab.of(reviews(200), sections=[LabelBudget(human_labels=15)])
    lab.contract("ppi", max_width=0.2)
    assert lab.finish()["status"] == "insufficient"
    lab.set(LabelBudget())
    lab.retest()
    found = lab.finish()
    assert (found["status"], found["look"]) == ("met", 2)


def test_labels_that_are_no_evidence_do_not_make_a_sample_look_paid_for():
    lab = Lab.of(
        reviews(60),
        people=("annotator", "colleague"),
        sections=[LabelBudget(human_labels=75), Humans(blind_share=0)],
    )
    lab.contract("threshold_legacy", "none", threshold=1)
    assert len(lab.work(purposes=("verify", "control"))) == 60
    lab.contract("ppi", items=40)
    assert budget.labels_spent(lab.project) == 75


def test_the_labels_that_a_budget_lacks_are_counted_again_as_it_is_spent():
    lab = Lab.of(reviews(300, error=0), sections=[LabelBudget(human_labels=20)])
    lab.contract(error=0.05)
    assert lab.finish()["status"] == "infeasible"
    found = lab.finish(purposes=("verify", "control"))
    assert found["headline"].startswith("The 0 labels left")
    lab.set(LabelBudget(human_labels=20 + found["budget_needed"]))
    assert lab.status()["status"] == "insufficient"


def test_trying_budgets_in_a_forecast_spends_no_look(lab):
    lab.contract("budget_first", human_labels=50)
    first = lab.finish()["projection"]
    lab.contract("budget_first", human_labels=50, error=0.1)
    assert lab.status()["projection"] == first


def test_the_rest_of_a_pilot_that_was_given_up_does_not_count_against_the_machine(lab):
    contract = lab.contract(error=0.3)
    lab.work(limit=2)
    contracts.stop_waiting(lab.host, contract)
    lab.advance()
    assert lab.finish()["status"] == "met"


def test_a_failed_look_tells_unanswered_items_from_wrong_ones(lab, look):
    contracts.stop_waiting(lab.host, lab.project.contracts.get())
    lab.advance()
    assert "wrong on 0 of" in ledger_rows.look_row(Look.objects.get(pk=look.pk))["statement"]


def test_stopping_one_sample_leaves_the_audit_of_another_cohort_alone(met):
    met.set(Humans(audit_rate=0.2))
    met.add(reviews(120, error=0, start=120))
    met.work(limit=1)
    met.advance()
    organiser, contract = join(met.project, "organiser", "manager").browser(), met.project.contracts.get()
    sample = met.status()["sample"]["id"]
    assert f'name="sample" value="{sample}"' in organiser.get(contract.get_absolute_url()).text
    for expected in (302, 409):  # the second press comes from a page that is out of date
        assert (
            organiser.post(
                f"{contract.get_absolute_url()}/stop-waiting", {"sample": sample}, format="multipart"
            ).status_code
            == expected
        )
        met.advance()
    contracts.stop_waiting(met.host, contract)
    met.advance()
    assert met.status()["cohorts"][0]["status"] == "met"


def test_a_met_contract_names_the_items_that_have_no_certificate(met):
    met.add(reviews(3, start=120))
    found = met.finish()
    assert found["status"] == "met"
    assert "Items 121 to 123: Left to people, as too few for a test." in found["statement"]


def test_an_export_never_calls_labels_certified_on_an_earlier_pass(met):
    def origins():
        file = io.BytesIO()
        Export(format="jsonl").write(met.host.project, file)
        return file.getvalue().count(b"machine_certified")

    assert origins() == met.status()["accepted"]
    met.source("guess", default_confidence=0.7)  # no worker is running
    assert origins() == 0


def test_a_misspelt_column_is_refused_before_anybody_labels(lab):
    with pytest.raises(Invalid, match=r"no column 'Truth'.*truth"):
        lab.contract("ppi", by="Truth")


def test_a_comparison_with_people_never_uses_the_items_that_shaped_the_labeller():
    lab = Lab.of(reviews(24, error=0.4), people="abc")
    labeller = lab.project.labellers.get()
    lab.contract("no_worse_than_human", items=8, min_items_per_annotator=8)
    lab.finish()
    first = set(lab.ids(lab.draws()[0]))
    examples = lab.project.items.exclude(external_id__in=first)[:8]
    labellers.revise(
        labeller, lab.scheme, examples=[labellers.example(lab.scheme, each.pk, "pos") for each in examples]
    )
    lab.retest()
    assert set(lab.ids(lab.draws()[1])) == set(lab.rows) - first - {each.external_id for each in examples}


def test_a_jurys_comparison_never_uses_its_members_examples():
    lab = Lab.of(reviews(12), people="abc")
    examples = [
        labellers.example(lab.scheme, each.pk, "pos") for each in lab.project.items.filter(position__lt=4)
    ]
    labellers.revise(lab.source("guess", "taught"), lab.scheme, examples=examples)
    labellers.define(lab.project, "jury", "jury", settings={"members": ["guess", "taught"]})
    lab.contract("no_worse_than_human", tier="jury", items=12, min_items_per_annotator=8)
    assert set(lab.ids(lab.draws()[0])) == {f"r{n}" for n in range(4, 12)}


def test_every_kind_that_tests_continues_one_count_and_an_estimate_does_not(tmp_path):
    lab = Lab.of(reviews(150, error=0), people="abc", sections=[Humans(audit_rate=0, distribution_k=3)])
    for kind, options in [
        ("ppi", {"items": 10}),
        ("distributional", {"items": 20}),
        ("distributional", {"items": 20, "max_distance": 0.9}),
        ("no_worse_than_human", {"items": 8, "min_items_per_annotator": 8}),
        ("selective_risk", {"error": 0.4}),
    ]:
        contract = lab.contract(kind, **options)
        lab.finish()
    looks = list(Look.objects.all())
    assert [look.number for look in looks] == [1, 1, 1, 2, 3]
    levels = [0.1 * 6 / (math.pi * number) ** 2 for number in (1, 2, 3)]
    assert [look.alpha for look in looks] == pytest.approx([None, None, *levels])
    assert lab.ids(looks[1].draw) != lab.ids(looks[2].draw), "a limit chosen from a result needs a new sample"
    earlier = looks[-1].certificates.get().document["earlier_looks"]
    assert [each["kind"] for each in earlier] == ["distributional", "no_worse_than_human"]
    page = join(lab.project, "manager", "manager").browser().get(contract.get_absolute_url())
    assert len(page.context["looks"]) == 3
    write_bundle(lab.host.project, tmp_path)
    assert check(tmp_path).problems == []


def test_a_tie_is_no_label_until_a_reviewer_decides(tmp_path):
    lab = Lab.of(reviews(12), people=())
    lab.contract("threshold_legacy", threshold=0)
    items = list(lab.project.items.values_list("pk", flat=True)[:3])
    for name, values in {"first": ["pos", "pos", "pos"], "second": ["neg", "neg", "pos"]}.items():
        member = member_named(lab.project, name)
        given = [
            Imported(item, member, lab.scheme, value, "blind")
            for item, value in zip(items, values, strict=True)
        ]
        store(lab.project, given, ImportReport())
    answers.decide(
        join(lab.project, "reviewer", "reviewer").actor, lab.project.items.get(pk=items[0]), lab.scheme, "pos"
    )
    lab.advance()
    counts = {
        "auto:accepted_uncertified": 9,
        "human:accepted": 1,
        "adjudicated:accepted": 1,
        "none:pending": 1,
    }
    assert status.of_project(lab.project)["schemes"]["sentiment"]["delivered"] == counts
    assert write_bundle(lab.host.project, tmp_path)["schemes"]["sentiment"]["delivered"] == counts
    assert "Label › Review" in lab.status()["next_step"]


def test_answers_to_an_earlier_question_are_no_evidence_for_a_first_contract():
    lab = Lab.of(reviews(20), people=("annotator", "colleague"))
    labels.describe(lab.host, lab.scheme, "pos", tooltip="Pleased.")
    Assignment(order="fixed").save(lab.host.project)
    annotator = lab.people[0]
    while task := labelling.next_task(annotator.actor):
        annotator.answer(task, lab.truth(task))
    labels.add(lab.host, lab.scheme, [{"name": "mixed"}])
    lab.contract("ppi", items=10)
    assert lab.open("certify").count() == 10


def test_the_overview_says_where_a_contract_stands(met):
    page = join(met.project, "maria", "manager").browser().get(f"/p/{met.project.slug}/overview")
    assert "machine labels accepted" in page.text


def test_errors_on_a_few_labelled_items_are_not_shown_by_label(lab):
    given = [
        Imported(
            lab.project.items.first().pk, member_named(lab.project, "colleague"), lab.scheme, "pos", "blind"
        )
    ]
    store(lab.project, given, ImportReport())
    lab.contract(error=0.3)
    assert lab.project.studies.get().diagnostics["tables"] == []
    lab.until_look()
    assert lab.project.studies.get().diagnostics["tables"][0]["title"] == "Error by predicted label"
