import csv
import json
import random

import pytest
from scipy.stats import kendalltau
from sklearn import metrics

from annotation import answers, gate
from annotation.gate import TOO_FEW
from annotation.models import Answer
from annotation.options import Assignment
from judging import predictions, runs
from judging.alignment import judges, reports, running
from judging.alignment.actions import set_options
from judging.alignment.store import JudgeScores
from judging.asking.prompts import Verdict
from projects import jobs
from tests.cast import join
from tests.fake_model import Fail, verdict
from tests.judging.alignment.bench import OTHER, Bench, number_in, truth, wrong_on_fifths
from tests.shared_data import shared

pytestmark = pytest.mark.django_db


def give_verdicts(bench, values):
    """Store them as a run would, with no call."""
    run = runs.start(bench.version)
    rows = bench.project.items.order_by("position").values_list("id", "position")
    predictions.save(run, [(pk, position, Verdict(values[position], 0.9)) for pk, position in rows])


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *[(name, "radio") for name in ("cebab_aspects", "framing", "lgbteen", "mtbench", "wax")],
        *[(name, "likert") for name in ("10k_prompts", "cebab_stars", "summeval")],
    ],
)
def test_kappa_equals_scikit_learns(model, name, kind):
    with shared(f"data/alt-test/{name}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    person = next(column for column in rows[0] if column.startswith("human_"))
    both = [(row[person], row["machine_gpt-4o"]) for row in rows if row[person] and row["machine_gpt-4o"]]
    human, said = map(list, zip(*both, strict=True))
    labels = sorted({*human, *said})
    bench = Bench.make(model, len(both), gold=0, scheme={"name": "q", "type": kind, "labels": labels})
    bench.answer("annotator", dict(enumerate(human)))
    give_verdicts(bench, said)

    whole = bench.report()["parts"]["all"]

    weights = "quadratic" if kind == "likert" else None
    assert whole["score"]["value"] == pytest.approx(
        metrics.cohen_kappa_score(human, said, weights=weights), abs=1e-12
    )
    cells = [[whole["confusion"].get(a, {}).get(b, 0) for b in labels] for a in labels]
    assert cells == metrics.confusion_matrix(human, said, labels=labels).tolist()
    recall = metrics.recall_score(human, said, labels=labels, average=None, zero_division=0)
    assert [each["recall"]["value"] or 0 for each in whole["classes"]] == pytest.approx(recall)


def test_the_reference_is_the_majority_of_blind_answers_and_the_rest_is_counted_apart(model):
    bench = Bench.make(model, items=12, gold=8)
    bench.answer("colleague", {1: "neg", 2: "pos"})
    bench.answer("third", {2: "pos"})
    bench.answer("di", {3: "neg", 8: "pos"}, "shown")
    bench.answer("ed", {9: "pos"}, "unknown")
    bench.run()
    gate.seal(bench.project, "look", bench.project.items.filter(position=7).values_list("id", flat=True))

    found = bench.report()

    counts = {name: found["gold"][name] for name in ("gold", "tie", "shown", "shown_answers", "unknown")}
    assert counts == {"gold": 6, "tie": 1, "shown": 1, "shown_answers": 2, "unknown": 1}
    assert found["parts"]["all"]["confusion"] == {"pos": {"pos": 1, "neg": 2}, "neg": {"pos": 1, "neg": 2}}
    assert found["in_sample"] and found["verdict"] == "insufficient_data"
    assert [[case["id"] for case in bench.listed(show=show)] for show in ("tie", "shown", "unknown")] == [
        ["1"],
        ["8"],
        ["9"],
    ]


def test_a_blind_answer_that_verified_an_item_is_not_called_imported(model):
    bench = Bench.make(model, items=12, gold=8)
    bench.answer("ed", {9: "pos"})
    bench.judge.scheme.answers.filter(item__position=9).update(purpose="verify", evidence=False)
    bench.run()
    counts = bench.report()["gold"]
    assert (counts["gold"], counts["verified"], counts["unknown"]) == (8, 1, 0)
    assert [case["id"] for case in bench.listed(show="verified")] == ["9"]


def test_failures_are_neither_scores_nor_lost(model):
    model.answer = lambda call: "maybe" if number_in(call) in (1, 2) else wrong_on_fifths(call)
    bench = Bench.make(model, items=10)
    bench.run()
    assert "6 of 8 agree; 2 of 10 failed" in bench.manager.browser().get(bench.page()).text
    assert {case["verdict"]["status"] for case in bench.listed(show="failed")} == {"error"}


def test_one_category_gives_no_kappa_and_says_why(model):
    model.answer = lambda call: verdict("pos")
    bench = Bench.make(model, items=5, gold=0)
    bench.answer("annotator", dict.fromkeys(range(4), "pos"))
    bench.run()
    score = bench.manager.browser().get(bench.api("/report")).json()["parts"]["all"]["score"]
    assert score["value"] is None and "one category" in score["reason"]
    bench.answer("annotator", {4: "neg"})
    bench.run()
    assert any("same label" in concern for concern in bench.report()["concerns"])


def test_people_who_accept_every_verdict_do_not_move_kappa(model):
    rng = random.Random(5)
    said = [truth(n) if rng.random() < 5 / 6 else OTHER[truth(n)] for n in range(400)]
    bench = Bench.make(model, items=400, gold=0)
    give_verdicts(bench, said)
    set_options(bench.host, bench.judge, inline=True)

    def rubber_stamp(task):
        offer = task["suggestions"].get("sentiment")
        return {"sentiment": offer["label"] if offer else truth(int(task["item"]["id"]))}

    tasks = join(bench.project, "annotator").label(rubber_stamp) + join(bench.project, "colleague").label(
        rubber_stamp, 50
    )

    blind = sorted({int(task["item"]["id"]) for task in tasks if not task["suggestions"]})
    true_kappa = metrics.cohen_kappa_score([truth(n) for n in range(400)], said)
    score = bench.report()["parts"]["all"]["score"]
    assert score["n"] == len(blind) and 60 < len(blind) < 100
    assert score["value"] == pytest.approx(
        metrics.cohen_kappa_score([truth(n) for n in blind], [said[n] for n in blind])
    )
    assert score["lo"] < true_kappa < score["hi"] < 0.9


def test_a_decision_prompted_by_the_judge_is_no_evidence(bench):
    bench.run()
    before, case = bench.report()["parts"], bench.listed()[0]
    item = bench.project.items.get(external_id=case["id"])
    answers.decide(bench.manager.actor, item, bench.judge.scheme, case["verdict"]["label"])
    assert bench.report()["parts"] == before
    assert bench.listed()[0]["decision"] == case["verdict"]["label"]


def test_a_revised_rubric_leads_with_the_held_out_part_and_each_version_is_one_read(bench):
    first = bench.run()
    assert [bench.report()[key] for key in ("lead", "in_sample", "held_out_reads")] == ["all", False, 1]
    second = bench.run(rubric="Be careful.")
    found = bench.report()
    assert [found[key] for key in ("lead", "held_out_reads")] == ["held_out", 2]
    assert found["parts"]["held_out"]["n"] == len(bench.held_out()) == 100 - found["parts"]["tuning"]["n"]
    assert "Held-out kappa" in bench.manager.browser().get(bench.page()).text

    held_out = reports.compare(bench.scores, first, second)["parts"]["held_out"]
    assert (held_out["fixed"], held_out["broken"]) == (sum(n % 5 == 0 for n in bench.held_out()), 0)
    assert held_out["finding"] == "better"
    assert reports.compare(bench.scores, first, first)["parts"]["tuning"]["finding"] == "unclear"

    calls = len(bench.model.calls)
    judges.go_to(bench.host, bench.judge, first)
    assert bench.run() == first and len(bench.model.calls) == calls
    assert bench.report()["held_out_reads"] == 2


def test_the_split_stays_as_the_reference_grows(model):
    bench = Bench.make(model, gold=50)
    early = bench.held_out()
    bench.answer("annotator", {n: truth(n) for n in range(50, 100)})
    assert {n for n in bench.held_out() if n < 50} == early and 15 < len(early) < 35


def test_a_reference_that_was_read_before_the_split_is_never_held_out(model):
    bench = Bench.make(model, gold=30)
    bench.run()
    assert len(bench.listed()) == 6
    bench.answer("annotator", {n: truth(n) for n in range(30, 100)})
    assert bench.scores.split and min(bench.held_out()) >= 30


def test_a_rename_changes_only_the_names(bench):
    bench.run()
    before, scheme = bench.report()["parts"]["all"], bench.judge.scheme
    scheme.labels[1] |= {"name": "negative", "aliases": ["neg"]}
    scheme.save()
    after = bench.report()["parts"]["all"]
    assert after["score"] == before["score"] and after["labels"] == ["pos", "negative"]


def test_answers_that_are_declared_blind_become_the_reference(model):
    bench = Bench.make(model, items=6, gold=0)
    bench.answer("annotator", {n: truth(n) for n in range(6)}, "unknown")
    bench.run()
    assert bench.report()["parts"]["all"]["n"] == 0
    bench.answer("colleague", {0: "pos"}, "shown")
    join(bench.project, "declarer", "manager").browser().post("/p/quiz/import/blind")
    bench.answer("latecomer", {0: "pos"}, "unknown")
    jobs.drain(bench.project)
    assert bench.report()["parts"]["all"]["n"] == Answer.objects.evidence().count() == 6


def test_the_report_points_to_an_earlier_versions_run_while_it_goes_on(bench):
    running.plan(bench.host, bench.scores).start()
    judges.revise(bench.host, bench.judge, rubric="Be careful.")
    client = bench.manager.browser()
    assert "Version 1 is still calling the model" in client.get(bench.page()).text
    jobs.drain(bench.project)
    assert "still calling" not in client.get(bench.page()).text


def test_a_judge_that_never_answered_has_nothing_to_count(bench):
    bench.model.answer = lambda call: "Nonsense"
    bench.run()
    assert bench.report()["parts"]["all"]["score"]["reason"] == "There is nothing to count yet."


def test_a_large_scheme_is_scored_by_a_worker(bench, monkeypatch):
    monkeypatch.setattr(JudgeScores, "instant_size", 10)
    client = bench.manager.browser()
    assert "Gathering people" in client.get(bench.page()).text
    assert bench.submit("/run").status_code == 409
    jobs.drain(bench.project)
    bench.submit("/run")
    jobs.drain(bench.project)
    bench.answer("colleague", {0: "pos"})
    found = client.get(bench.api("/report")).json()
    assert (found["current"], found["parts"]["all"]["n"]) == (False, 100)
    jobs.drain(bench.project)
    found = client.get(bench.api("/report")).json()
    assert (found["current"], found["parts"]["all"]["n"]) == (True, 99)


def test_a_run_takes_a_fixed_random_sample(bench):
    set_options(bench.host, bench.judge, sample_size=30)
    bench.run()
    bench.run(rubric="Be careful.")
    asked = [number_in(call) for call in bench.model.calls]
    assert len(asked) == 60 and set(asked[:30]) == set(asked[30:]) != set(range(30))


def test_a_run_that_cannot_call_says_why(bench):
    bench.model.answer = lambda call: Fail(401, "bad key")
    bench.run()
    assert running.last_run(bench.version).job.message in bench.manager.browser().get(
        bench.page()
    ).text.replace("&#x27;", "'")


def scored(model, scheme, items, reference, replies):
    model.answer = lambda call: json.dumps(replies[number_in(call)] | {"confidence": 0.8, "reasoning": "."})
    bench = Bench.make(model, items, gold=0, scheme={"name": "q", **scheme})
    bench.answer("annotator", dict(enumerate(reference)))
    first = bench.run()
    second = bench.run(rubric="Another.")
    assert reports.compare(bench.scores, first, second)["parts"]["all"]["difference"]["value"] == 0
    for page in ("", "/items", "/items?show=compared", "/rubric", "/versions", "/settings"):
        assert bench.manager.browser().get(bench.page(page)).status_code == 200
    assert bench.own_key().get("/admin/judge-alignment").json()["per_schema"]["q"]["n"] == len(reference)
    return bench, bench.report()["parts"]["all"]


def test_a_multiselect_judge_is_scored_by_f1(model):
    reference, said = [["a", "b"], ["a"], [], ["c"]], [["a"], ["a", "c"], [], ["c"]]
    scheme = {"type": "multiselect", "labels": ["a", "b", "c"]}
    bench, whole = scored(model, scheme, 4, reference, [{"labels": each} for each in said])
    ticks = [[[label in each for label in "abc"] for each in side] for side in (reference, said)]
    assert whole["score"]["value"] == pytest.approx(metrics.f1_score(*ticks, average="micro"))
    assert [each["precision"]["value"] for each in whole["classes"]] == [1, None, 0.5]
    assert [case["id"] for case in bench.listed(label="b")] == ["0"]


def test_a_ranking_judge_is_scored_by_kendalls_tau(model):
    reference, said = ["abcd", "dcba", "bacd"], ["abcd", "dbca", "dcab"]
    scheme = {"type": "ranking", "labels": list("abcd")}
    bench, whole = scored(
        model, scheme, 3, [*map(list, reference)], [{"labels": list(each)} for each in said]
    )
    places = [[[each.index(label) for label in "abcd"] for each in side] for side in (reference, said)]
    expected = sum(kendalltau(*pair).statistic for pair in zip(*places, strict=True)) / 3
    assert (whole["score"]["value"], whole["agreeing"]) == (pytest.approx(expected, abs=1e-6), 1)
    assert bench.report()["measure"] == "Kendall's tau"


def test_a_number_judge_is_scored_by_weighted_kappa(model):
    reference, said = [1, 2, 3, 9, 10], [1, 3, 3, 7, 10]
    scheme = {"type": "number", "options": {"min_value": 0, "max_value": 10}}
    _, whole = scored(model, scheme, 5, reference, [{"value": each} for each in said])
    expected = metrics.cohen_kappa_score(reference, said, labels=range(11), weights="quadratic")
    assert whole["score"]["value"] == pytest.approx(expected) and whole["agreeing"] == 3


def test_a_span_judge_quotes_and_is_scored_by_f1(model):
    items = [{"text": f"🙂 Lina Berg left Oslo {n}"} for n in range(2)]
    reference = [[{"start": 2, "end": 11, "label": "who"}, {"start": 17, "end": 21, "label": "where"}]] * 2
    replies = [
        {"spans": [{"text": who, "label": "who"}, {"text": "Oslo", "label": "where"}]}
        for who in ("Lina Berg", "Lina")
    ]
    _, whole = scored(model, {"type": "span", "labels": ["who", "where"]}, items, reference, replies)
    assert (whole["score"]["value"], whole["overlap_f1"]["value"]) == (0.75, 1)


def test_a_matrix_of_a_few_items_is_kept_from_somebody_who_may_still_label_them(model):
    bench = Bench.make(model, items=3, sections=[Assignment(labels_per_item=2)])
    bench.run()
    client = bench.manager.browser()
    bench.manager.next()
    found = client.get(bench.api("/report")).json()
    assert (found["parts"]["all"]["n"], found["concerns"][0]) == (3, TOO_FEW)
    assert not {"confusion", "classes"} & found["parts"]["all"].keys()
    assert "Confusion matrix" not in client.get(bench.page()).text
    assert (
        client.get("/admin/judge-alignment?project=quiz").json()["per_schema"]["sentiment"]["confusion"] == {}
    )
    bench.manager.label({"sentiment": "pos"})
    assert client.get(bench.api("/report")).json()["parts"]["all"]["confusion"]


def test_a_version_that_failed_on_every_item_does_not_read_as_not_run(bench, model):
    model.answer = lambda call: "Bananas."
    bench.run()
    page = bench.manager.browser().get(bench.page("/versions")).text
    assert ">Failed<" in page and "Not run" not in page
