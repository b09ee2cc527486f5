import io
import json

import pytest

from annotation import gate, labelling
from annotation.export.formats import Export
from annotation.models import Answer, Request
from annotation.options import Assignment
from benchmarks.solo_handoff import EXPERTS, simulate
from certification import contracts
from certification.bundle.writing import write_bundle
from certification.models import Draw, Look
from certification.solo import handoff, rubric
from projects.access import Actor
from projects.accounts import keys
from tests.cast import add_items, with_key
from tests.certification.solo.helpers import API, OTHER, said, text_of, texts, truth
from tests.fake_model import Fail

PAGE = "/p/reviews/solo"


def exported(project, **options):
    Export(**options).write(project, file := io.BytesIO())
    return file.getvalue().decode()


def origins(project):
    return [json.loads(line)["origin"]["sentiment"] for line in exported(project).splitlines()]


@pytest.mark.parametrize(
    ("agreed", "blind", "made"), [(19, 19, False), (18, 20, True), (17, 20, False), (63, 70, True)]
)
def test_the_offer_needs_the_minimum_and_the_target(agreed, blind, made):
    assert handoff.weigh_offer(agreed, blind, target=0.9, minimum=20).made == made


@pytest.mark.parametrize("expert", EXPERTS)
def test_an_85_percent_model_is_seldom_certified_and_a_97_percent_one_nearly_always(expert):
    poor, good = (
        [simulate(right, 1000, EXPERTS[expert], seed) for seed in range(30)] for right in (0.85, 0.97)
    )
    assert sum(run.offered for run in poor) >= 8, "the offer alone would let it through"
    assert sum(run.certified for run in poor) <= 3
    assert sum(run.certified for run in good) >= 27


def test_the_labels_are_counted_before_the_engines_first_pass(bench):
    solo = bench(200, display="after_label")
    solo.label(25)
    handoff.hand_over(Actor.host(solo.project), certified=True)
    labels = solo.client.get(PAGE).context["now"].labels
    assert (labels["human"], labels["none"]) == (25, 175)


def test_a_model_that_fails_after_the_handoff_says_why_on_the_solo_tab(bench):
    solo = bench(200, display="after_label")
    solo.label(25)
    solo.model.answer = lambda call: Fail(500, "The GPU is gone", headers={"Retry-After": "0"})
    solo.hand_over()
    card = solo.client.get(PAGE).text.partition('id="handoff"')[2]
    assert "The GPU is gone" in card and "Check the model" in card


def test_a_good_model_is_certified_on_a_fresh_sample(bench):
    solo = bench(400, accuracy=0.98, display="after_label")
    solo.label(19)
    assert solo.hand_over().status_code == 409
    solo.label(6)
    assert b"Hand over, with a test" in solo.client.get(PAGE).content
    earlier = set(Request.objects.values_list("item", flat=True))
    assert solo.hand_over().json()["phase"] == "testing"
    assert solo.hand_over().status_code == 200
    assert solo.project.contracts.get().options == {"error": 0.1}
    assert solo.client.put(f"{API}/rubric", {"rubric": "New."}, format="json").status_code == 409
    solo.label()
    look = Look.objects.get()
    assert look.plan["n_dev"] >= 25 and earlier.isdisjoint(
        Draw.objects.get(look=look).arrays["items"].tolist()
    )
    assert solo.now.phase == "certified" and b"Model-labelled, certified" in solo.client.get(PAGE).content
    assert origins(solo.project).count("machine_certified") == solo.now.labels["certified"] > 200
    assert solo.now.labels["none"] == 0


def test_keeping_new_items_uncertified_leaves_the_certified_ones_certified(bench):
    solo = bench(150, display="after_label")
    solo.label(25)
    solo.hand_over()
    solo.label()
    certified = solo.now.labels["certified"]
    add_items(solo.project, texts(60, seed=1))
    assert "No sample is open yet" in solo.client.get(PAGE).text
    solo.work()
    assert f"{certified} machine labels accepted" in solo.now.contract["headline"]
    assert solo.hand_over(certified=False).json()["phase"] == "uncertified"
    found = origins(solo.project)
    assert (found.count("machine_certified"), found.count("machine_uncertified")) == (certified, 60)
    assert certified > 50 and b"Model-labelled, certified" in solo.client.get(PAGE).content


def test_a_poor_model_gets_no_certificate_from_an_expert_who_peeks_reloads_skips_and_retries(bench):
    solo = bench(200, accuracy=0.85, display="after_label")
    expert = solo.expert
    while not solo.now.offer.made:  # the expert skips whatever the model would get wrong
        for _ in range(10):
            task = expert.next()
            expert.answer(task, truth(task)) if "easy" in text_of(task) else labelling.skip(
                expert.actor, task["request"], ""
            )
        solo.work()
    for attempt in range(2):
        solo.hand_over()
        while solo.now.phase == "testing":
            while task := expert.next():
                assert expert.next()["request"] == task["request"] and not task["suggestions"]
                item = solo.project.items.get(external_id=task["item"]["id"])
                assert not gate.reveal(expert.actor, [item], "a peek")
                expert.answer(task, truth(task)) if "easy" in text_of(task) else labelling.skip(
                    expert.actor, task["request"], ""
                )
            solo.work()
        assert solo.now.phase == "not_certified" and b"Not certified" in solo.client.get(PAGE).content
        assert solo.client.delete(f"{API}/handoff").json()["phase"] == "labelling"
        rubric.save(expert.actor, f"Judge the tone, try {attempt}.")
        solo.work()
    assert list(Look.objects.order_by("id").values_list("number", flat=True)) == list(
        range(1, Look.objects.count() + 1)
    )
    assert "machine_certified" not in origins(solo.project)


def test_a_look_that_is_walked_out_of_stays_counted(bench):
    solo = bench(300, display="after_label")
    solo.label(30)
    for number in (1, 2):
        solo.hand_over()
        assert Look.objects.latest("id").number == number
        solo.client.post(f"{PAGE}/take-back")
        solo.work()
        assert not solo.project.seals.exists() and Assignment.of(solo.project).order == "random"
    (task,) = solo.label(1)
    assert Request.objects.get(pk=task["request"]).purpose == "assigned"


def test_labels_made_with_the_suggestion_in_view_never_bring_the_offer(bench):
    solo = bench(30, display="before_label")
    solo.label(25)
    status = solo.client.get(API).json()
    assert (status["handoff"]["offered"], status["anchoring"]["handoff_basis"]) == (False, "none")


def test_a_corpus_with_too_few_blind_items_is_never_judged_on_them(bench):
    solo = bench(30)
    solo.label()
    assert (solo.now.basis, solo.now.offer.made, solo.now.offer.agreement.value) == ("blind_short", False, 1)


def test_labels_handed_over_at_once_are_marked_uncertified_everywhere(bench, tmp_path):
    solo = bench(20, accuracy=0.8)
    solo.label(5)
    asked = solo.client.post(f"{PAGE}/hand-over", {"at_once": 1}, format="multipart")
    assert asked.status_code == 409 and not solo.project.contracts.exists()
    solo.client.post(f"{PAGE}/hand-over", {"at_once": 1, "confirm": "true"}, format="multipart")
    solo.work()
    project = solo.project
    for path in (PAGE, "/p/reviews/contracts", "/p/reviews/contracts/certificate"):
        assert b"ncertified" in solo.client.get(path).content
    assert sorted(origins(project)) == ["machine_uncertified"] * 15 + ["single"] * 5
    assert exported(project, format="csv").count("machine_uncertified") == 15
    assert "| A model, uncertified: nothing was tested | 15 |" in exported(project, format="card")
    write_bundle(project, tmp_path)
    assert (tmp_path / "labels.csv").read_text().count("accepted_uncertified") == 15
    assert "machine labels kept uncertified" in (tmp_path / "README.md").read_text()
    labels = solo.client.get("/solo/api/export?confirm=true").json()["annotations"]["llm_labels"]
    assert [each["sentiment"]["status"] for each in labels.values()] == ["accepted_uncertified"] * 15
    solo.client.delete(f"{API}/handoff")
    solo.work()
    assert origins(project).count(None) == 15


def test_potatos_status_and_export_keep_their_shapes(bench):
    solo = bench(60, accuracy=0.7, blind_rate=0.5)
    tasks = solo.label(
        40, lambda task: {"sentiment": said(text_of(task))} if task["suggestions"] else truth(task)
    )
    blind = [text_of(task) for task in tasks if not task["suggestions"]]
    agreed = sum("easy" in text for text in blind)
    script = with_key(keys.create(Actor.host(solo.project), "script", member=None)[1])
    found = script.get("/solo/api/status").json()["anchoring"]
    assert found["blind"].items() >= {"compared": len(blind), "agreements": agreed}.items()
    assert found["gap"] == pytest.approx(1 - agreed / len(blind))
    assert found["gap_interval"]["lo"] < found["gap"] < found["gap_interval"]["hi"]
    assert (found["min_for_gap"], found["accepted_with_button"], found["accept_rate"]) == (5, 0, 0)
    assert 0 < found["blind_items_left"] < 20

    assert solo.client.get("/solo/api/export").status_code == 409, "it would spoil the expert's blind items"
    whole = script.get("/solo/api/export").json()
    assert len(whole["annotations"]["human_labels"]) == Answer.objects.count() == 40
    marks = [each["sentiment"]["visibility"] for each in whole["llm_predictions"].values()]
    assert (marks.count("blind"), len(whole["disagreements"])) == (len(blind), len(blind) - agreed)
    assert (whole["prompt_history"][-1]["prompt_text"], whole["next"]) == ("Judge the tone.", None)
    assert solo.client.get("/solo/prompt").url == f"{PAGE}/rubric"


def test_no_test_is_offered_to_an_expert_who_has_exported_the_models_answers(bench):
    solo = bench(30, display="after_label", minimum_blind_sample=3)
    solo.label(3)
    assert solo.now.offer.made
    solo.client.get("/solo/api/export?confirm=true")
    assert "An export has shown you" in solo.hand_over().content.decode()


def test_deleting_the_contract_elsewhere_leaves_a_way_back_to_labelling(bench):
    solo = bench(5)
    solo.hand_over(certified=False)
    contracts.remove(solo.expert.actor, solo.project.contracts.get())
    assert b"Hand them out at random" in solo.client.get(PAGE).content
    solo.client.post(f"{PAGE}/take-back")
    assert len(solo.label()) == 5


def test_the_labels_of_a_test_that_did_not_pass_count_in_blind_agreement(bench):
    solo = bench(300, display="after_label")
    solo.label(25)
    solo.hand_over()
    contrary = solo.label(11, lambda task: {"sentiment": OTHER[truth(task)["sentiment"]]})
    agreeing = solo.label(10)
    assert (len(contrary), len(agreeing)) == (11, 10)
    solo.client.delete(f"{API}/handoff")
    assert not solo.now.offer.made, "not even before the test's labels are unsealed"
    solo.work()
    found = solo.client.get(API).json()
    blind, handoff = found["agreement_metrics"]["blind"], found["handoff"]
    assert (blind["n"], blind["value"], handoff["offered"]) == (46, pytest.approx(35 / 46), False)
    assert [test["number"] for test in handoff["unpassed_tests"]] == [1]
    page = solo.client.get(PAGE).content.decode()
    assert handoff["in_tests"] == {"compared": 20, "agreed": 10}, "the first was already on the screen"
    assert "Test 1, of version 2" in page and "10 of the 20 labels" in page and "has reached" not in page
