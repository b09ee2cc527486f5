"""The verdict rests on a random sample of the project, which the judge draws itself."""

import numpy as np
import pytest

from annotation import gate, labelling
from annotation.models import Purpose, Request
from annotation.options import Assignment
from benchmarks.judge_verdict import SCENES, simulate
from certification.contracts import put_under_contract
from judging.alignment import judges, reference
from judging.alignment.actions import set_options
from judging.models.alignment import Score
from labelstats.agreement.kappa import cohen_kappa
from projects import jobs, signals
from tests.cast import SENTIMENT, add_items, edit_scheme, join, make_project
from tests.fake_model import FakeModel, verdict
from tests.judging.alignment.bench import OTHER, Bench, number_in, truth
from tests.judging.helpers import connect

EASY = 100  # the first items, on which the judge is always right


def said(number):
    return truth(number) if number < EASY or number // 2 % 2 else OTHER[truth(number)]


def true_kappa(count):
    return cohen_kappa([truth(n) for n in range(count)], [said(n) for n in range(count)]).value


def honestly(task):
    return {"sentiment": truth(int(task["item"]["id"]))}


@pytest.fixture
def study(db):
    with FakeModel(
        lambda call: verdict(said(number_in(call)), 0.99 if number_in(call) < EASY else 0.6)
    ) as model:

        def make(items, size=60, schemes=(SENTIMENT,), sections=()):
            project = make_project("quiz", items, schemes, sections)
            bench = Bench(project.slug, model)
            bench.manager, bench.person = join(project, "manager", "manager"), join(project, "annotator")
            scheme = project.schemes.get(name="sentiment")
            judges.create(bench.host, scheme, connect(project, model), reference_size=size)
            return bench

        yield make


def asked(bench):
    return bench.project.requests.filter(purpose=Purpose.REFERENCE, status=Request.Status.OPEN)


def settle(bench, choose=honestly):
    """Label what is asked for, and the ordinary item that may be on the screen before it."""
    held = bench.project.requests.filter(status=Request.Status.OPEN, purpose=Purpose.ASSIGNED)
    done = bench.person.label(choose, asked(bench).count() + held.count())
    bench.run()
    return done


def covers(found, value):
    return found["score"]["lo"] <= value <= found["score"]["hi"]


def test_easy_items_at_the_start_of_the_file_do_not_make_a_judge_trustworthy(study):
    bench = study(400)
    assert {(each.inclusion_probability, each.blind) for each in asked(bench)} == {(60 / 400, True)}
    bench.person.label(honestly, 59)
    bench.run()
    early = bench.report()
    assert (early["verdict"], early["sample"]["waiting"], early["sample"]["score"]) == (
        "insufficient_data",
        1,
        None,
    )
    assert "no random sample" in early["concerns"][0]

    settle(bench)
    found = bench.report()
    assert found["verdict"] != "trustworthy" and covers(found["sample"], true_kappa(400))
    assert "the project's 400 items" in found["sample"]["statement"]
    bench.person.label(honestly, 70)  # ordinary work, in the file's order
    bench.run()
    assert bench.report()["sample"] == found["sample"]


def test_every_surface_gives_the_one_verdict(study):
    bench = study(EASY)
    settle(bench)
    found, client = bench.report(), bench.manager.browser()
    sample = found["sample"]
    assert found["verdict"] == "trustworthy" and found["parts"][found["lead"]]["score"] == sample["score"]
    assert client.get(bench.api("/report")).json()["sample"] == sample
    card = bench.own_key().get("/admin/judge-alignment").json()["eval_cards"]["sentiment"]
    assert (card["verdict"], card["sample"]) == ("trustworthy", sample)
    for page in (bench.page(), bench.page("/contract"), "/admin/judge-alignment?project=quiz&format=html"):
        assert sample["statement"] in client.get(page).content.decode().replace("&#x27;", "'")
    assert sample["statement"] in Score.objects.get().note


def test_a_contracts_samples_leave_the_verdict_as_it_was(study):
    bench = study(400)
    settle(bench)
    before = bench.report()["sample"]
    put_under_contract(
        bench.host, bench.judge, "selective_risk", {"error": 0.2}, name="keep", only_requests=True
    )
    for _ in range(7):  # the riskiest items come first, in rounds
        jobs.drain(bench.project)
        assert bench.report()["sample"] == before
        bench.person.label(honestly, 120)
    assert bench.project.requests.filter(purpose=Purpose.CERTIFY, status=Request.Status.DONE).exists()


def test_a_second_import_is_sampled_before_the_verdict_covers_it(study):
    bench = study(EASY)
    first = {task["item"]["id"] for task in settle(bench)}
    assert bench.report()["verdict"] == "trustworthy"
    add_items(bench.project, 300)
    assert bench.report()["verdict"] == "insufficient_data"
    assert all(each.item.position >= EASY and each.inclusion_probability == 60 / 400 for each in asked(bench))
    second = settle(bench)
    found = bench.report()["sample"]
    assert len(first) > len(second) and (found["population"], found["score"]["n"]) == (400, 60)
    assert found["verdict"] != "trustworthy" and covers(found, true_kappa(400))


def test_skipping_the_items_that_the_judge_gets_wrong_widens_the_interval(study):
    bench = study(300, size=120)
    for _ in range(120):
        task = bench.person.next()
        number = int(task["item"]["id"])
        if said(number) == truth(number):
            bench.person.answer(task, honestly(task))
        else:
            labelling.skip(bench.person.actor, task["request"], "")
    bench.run()
    found = bench.report()
    assert (found["sample"]["score"]["value"], found["verdict"]) == (1, "uncertain")
    assert covers(found["sample"], true_kappa(300)) and "skipped" in found["concerns"][0]
    signals.upkeep.send(None, project=bench.project)
    assert not asked(bench).exists()
    join(bench.project, "colleague")
    jobs.drain(bench.project)
    assert asked(bench).count() == bench.report()["sample"]["waiting"] == found["sample"]["unlabelled"]


def test_imported_labels_give_figures_and_no_verdict(study):
    bench = study(EASY)
    bench.answer("earlier", {n: truth(n) for n in range(EASY)})
    bench.run()
    found = bench.report()
    assert (found["parts"]["all"]["score"]["value"], found["verdict"]) == (1, "insufficient_data")
    assert found["sample"]["waiting"] == 60


def test_the_sample_is_kept_from_those_who_may_label_it_and_what_all_have_seen_is_unknown(study):
    bench = study(EASY)
    items = list(bench.project.items.all())
    assert len(gate.withheld(bench.person.actor, items)) == 60
    assert not gate.withheld(bench.manager.actor, items)
    bench.person.label(honestly, 10)
    gate.reveal_all(bench.person.actor, "export", confirmed=True)
    bench.run()
    found = bench.report()["sample"]
    assert (found["unlabelled"], found["verdict"], asked(bench).count()) == (50, "insufficient_data", 0)


def test_a_revised_version_is_judged_on_the_half_that_nobody_read(study):
    bench = study(400, size=150)
    settle(bench)
    read = {case["id"] for case in bench.listed(show="compared")}
    bench.run(rubric="Revised.")
    found = bench.report()["sample"]
    assert found["held_out"] and found["score"]["n"] == found["size"] == 150 - len(read)

    bench.own_key().get("/admin/judge-alignment")  # lists the held-out disagreements too
    assert bench.report()["sample"] == found
    bench.run(rubric="Revised from the script's list.")
    assert (bench.report()["sample"]["seen"], bench.report()["verdict"]) == (
        found["size"],
        "insufficient_data",
    )

    assert bench.submit("/sample").status_code == 302
    assert bench.manager.browser().post(bench.api("/samples")).status_code == 409, "not while it is labelled"
    settle(bench)
    fresh = bench.report()["sample"]
    assert (fresh["number"], fresh["seen"], fresh["score"]["level"]) == (2, 0, pytest.approx(0.9875))


def test_a_changed_meaning_has_the_sample_labelled_again(study):
    bench = study(EASY)
    settle(bench)
    edit_scheme(bench.judge.scheme, meaning_changed=False, description="Which is it??")
    jobs.drain(bench.project)
    assert (bench.report()["verdict"], asked(bench).count()) == ("trustworthy", 0)
    edit_scheme(bench.judge.scheme, meaning_changed=True, description="Which is it not?")
    jobs.drain(bench.project)
    assert (bench.report()["verdict"], asked(bench).count()) == ("insufficient_data", 60)


def test_items_of_which_the_question_is_not_asked_are_no_part_of_the_population(study):
    logic = {"show_when": [{"schema": "kind", "operator": "equals", "value": "review"}]}
    schemes = [
        {"name": "kind", "type": "radio", "labels": ["review", "spam"]},
        SENTIMENT | {"options": {"display_logic": logic}},
    ]
    bench = study(EASY, size=EASY, schemes=schemes)
    settle(
        bench,
        lambda task: (
            {"kind": "review", **honestly(task)} if int(task["item"]["id"]) % 5 else {"kind": "spam"}
        ),
    )
    found = bench.report()["sample"]
    assert (found["not_asked"], found["unlabelled"], found["verdict"]) == (20, 0, "trustworthy")
    assert "that are asked this question" in found["statement"]


def test_the_size_is_fixed_once_people_have_begun_and_stopping_withdraws_the_rest(study):
    bench = study(400)
    set_options(bench.host, bench.judge, reference_size=80)
    assert asked(bench).count() == 80
    bench.person.label(honestly, 55)
    set_options(bench.host, bench.judge, reference_size=55)
    assert reference.sample_of(bench.judge).size == 80
    set_options(bench.host, bench.judge, reference_size=0)
    bench.run()
    assert asked(bench).filter(member=None).count() == 0 and bench.report()["sample"]["unlabelled"] == 25


def test_sampled_items_are_not_labelled_twice_where_one_label_is_enough(study):
    bench = study(70, sections=[Assignment(labels_per_item=1)])
    assert (
        len(bench.person.label(honestly, 30)) + len(join(bench.project, "colleague").label(honestly)) == 69
    ), "one is on a screen"


def test_the_samples_pages_ask_for_critiques_and_nobody_reads_an_item_again_for_one(study):
    why = {"name": "why", "type": "text", "options": {"required": False}}
    bench = study(55, size=50, schemes=[SENTIMENT, why], sections=[Assignment(labels_per_item=1)])
    labelling.skip(bench.person.actor, bench.person.next()["request"], "unclear")
    tasks = bench.person.label(lambda task: honestly(task) | {"why": "Curt."}, 20)
    tasks += [bench.person.next()]
    bench.person.answer(tasks[-1], honestly(tasks[-1]))
    bench.person.label(honestly)
    (skipped,) = join(bench.project, "colleague").label(honestly)
    assert {tuple(task["schemes"]) for task in [*tasks, skipped]} == {("sentiment", "why")}
    assert bench.project.schemes.get(name="why").answers.count() == 20 and not asked(bench)

    edit_scheme(bench.judge.scheme, meaning_changed=True, description="Which is it not?")
    jobs.drain(bench.project)
    again = bench.person.label(honestly)
    assert sum(task["earlier_values"] == {"why": "Curt."} for task in again) == 20
    assert bench.project.schemes.get(name="why").answers.present().count() == 20


def test_a_verdict_that_is_read_on_the_items_page_counts_as_read(study):
    bench = study(60, size=50)
    settle(bench)
    judges.show_inline(bench.host, bench.judge, shown=True)
    item = bench.project.items.get(position=min(bench.held_out()))
    bench.manager.browser().get(f"/p/quiz/items/{item.position}?more")
    assert list(bench.judge.verdicts_seen) == [str(item.pk)]


@pytest.mark.parametrize(
    ("scheme", "value", "reply"),
    [
        (
            {"type": "likert", "labels": ["1", "2", "3"]},
            lambda n: str(n % 3 + 1),
            lambda n: verdict(str(n % 3 + 1)),
        ),
        ({"type": "number"}, lambda n: n % 7, lambda n: f'{{"value": {n % 7}}}'),
        ({"type": "ranking", "labels": ["a", "b"]}, lambda n: ["b", "a"], lambda n: "b > a"),
        ({"type": "multiselect", "labels": ["a", "b"]}, lambda n: ["a"], lambda n: '{"labels": ["a"]}'),
        (
            {"type": "span", "labels": ["a"]},
            lambda n: [{"start": 0, "end": 4, "label": "a"}],
            lambda n: '{"spans": [{"text": "text", "label": "a"}]}',
        ),
    ],
)
def test_failed_calls_count_against_a_judge_on_any_shape_of_answer(study, scheme, value, reply):
    bench = study(80, size=80, schemes=[scheme | {"name": "sentiment"}])
    bench.model.answer = lambda call: reply(number_in(call)) if number_in(call) % 3 else "No idea."
    settle(bench, lambda task: {"sentiment": value(int(task["item"]["id"]))})
    found = bench.report()["sample"]
    assert (found["failed"], found["score"]["value"], found["verdict"]) == (27, 1, "uncertain")


@pytest.mark.parametrize("scene", SCENES)
def test_the_interval_covers_the_projects_kappa(scene):
    runs = [simulate(scene, seed) for seed in range(100)]
    assert np.mean([run.covered for run in runs]) >= 0.95 - 2 * (0.95 * 0.05 / len(runs)) ** 0.5
    assert sum(run.verdict == "trustworthy" and run.kappa < 0.6 for run in runs) <= 5
