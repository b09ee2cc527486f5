"""One judge answers several criteria in one call, and everything that rests on a judge works on each of them."""

import json

import pytest
import yaml

from annotation.codebook import schemes
from certification import contracts
from judging import labellers, runs
from judging.actions import remove_labeller
from judging.alignment import actions, judges, running
from judging.alignment.store import JudgeScores
from judging.kinds import asker_for
from judging.providers.base import Reply
from potato_site.project_file import loading
from projects import jobs
from projects.errors import Conflict
from tests.cast import join
from tests.fake_model import Fail, FakeModel
from tests.forms import text
from tests.judging.alignment.bench import number_in
from tests.judging.alignment.criteria import CRITERIA, GRID, GridBench, both, truth
from tests.potato_site.project_file.conftest import Folder


@pytest.fixture
def model():
    with FakeModel(both) as server:
        yield server


@pytest.fixture
def bench(db, model):
    return GridBench.make(model)


def test_one_call_answers_every_criterion_with_its_reasons_first(bench):
    started = [runs.start(version) for version in bench.version.together()]
    jobs.drain(bench.project)
    assert started[0] == started[1] and len(bench.model.calls) == 60
    assert bench.stored()["q.polite"] == {n: truth("q.polite", n) for n in range(60)}
    assert len({(each.digest, each.number, each.answered) for each in bench.version.together()}) == 1
    call = bench.model.calls[0]
    schema = call.body["response_format"]["json_schema"]["schema"]["properties"]
    assert {name: list(each["properties"]) for name, each in schema.items()} == {
        name: ["reasoning", "label", "confidence"] for name in CRITERIA
    }
    assert all(words in call.prompt for words in ("Be fair.", "Rate the agent.", "Was it solved?", "Polite"))

    client = bench.manager.browser()
    solved, polite = client.get("/api/v1/projects/quiz/judges/q/scorecard").json()["criteria"]
    assert (polite["score"]["value"], polite["score"]["n"]) == (1, 60)
    assert (solved["agreement"]["value"], solved["too_high"], solved["too_low"]) == (
        pytest.approx(2 / 3),
        20,
        0,
    )
    page = text(client.get(bench.page(), follow=True))
    assert "Scorecard" in page and "20 too high" in page and bench.version.digest in page
    reasons = {each["verdict"]["reasoning"] for each in bench.listed()}
    assert reasons == {"why-q.solved"}


@pytest.mark.parametrize(
    ("reply", "labels"),
    [
        ('Sure:\n```json\n{"q.solved": 2, "q.polite": "3."}\n```', ["2", "3"]),
        ('{"result": {"q.solved": {"label": "1"}, "q.polite": {"label": "9"}}}', ["1", None]),
        ('<think>{"q.solved": 1}</think>{"q.polite": {"label": 2}}', [None, "2"]),
        ('{"q.solved": {"label": 1, "label": 2}, "q.polite": 1}', [None, None]),
        ('{"label": "2"}', [None, None]),
        ("2", [None, None]),
        ('{"q.solved": ' * 5000, [None, None]),
    ],
    ids=range(7),
)
def test_a_criterion_that_cannot_be_read_fails_alone(db, model, reply, labels):
    verdict = asker_for(GridBench.make(model, 1).version).read({"text": "a"}, [Reply(reply)])
    assert [(each.value, bool(each.error)) for each in verdict.criteria.values()] == [
        (label, label is None) for label in labels
    ]


def test_failures_are_asked_again_once_for_all_criteria(bench):
    def flawed(call):
        number = number_in(call)
        return Fail(400, "flagged") if number == 1 else '{"q.solved": "2"}' if number == 2 else both(call)

    bench.model.answer = flawed
    assert [each.failed for each in bench.run().together()] == [1, 2]
    bench.model.answer, before = both, len(bench.model.calls)
    for _ in range(2):
        bench.submit("/run", {"retry_failed": "true"})
        jobs.drain(bench.project)
    assert [(each.answered, each.failed) for each in bench.version.together()] == [(60, 0)] * 2
    assert len(bench.model.calls) - before == 2
    assert bench.stored()["q.solved"][2] == "2"  # an answer is never replaced


def test_a_change_through_any_criterion_is_one_version_of_all(bench):
    first, polite = bench.run(), bench.project.judges.get(scheme__name="q.polite")
    second = judges.revise(bench.host, polite, rubric="Be careful.")
    assert (bench.version.digest, bench.version.number) == (second.digest, 2)
    judges.go_to(bench.host, bench.judge, first)
    assert judges.current(polite).digest == first.digest

    schemes.change(bench.host, polite.scheme, description="Was it kind?", meaning_changed=True)
    assert labellers.outdated(bench.version)
    assert bench.run().number == 3 and "Was it kind?" in bench.model.calls[-1].prompt


def test_an_example_shows_a_whole_reply(bench):
    bench.run()
    name = bench.listed()[0]["id"]
    actions.act(bench.host, bench.scores, name, example=True)
    bench.run()
    shown = {json.dumps(call.body["messages"][2:3]) for call in bench.model.calls[60:]} - {"[]"}
    assert [json.loads(json.loads(each)[0]["content"]) for each in shown] == [
        {criterion: {"label": truth(criterion, int(name))} for criterion in CRITERIA}
    ]
    other = bench.listed()[-1]["id"]
    bench.project.schemes.get(name="q.polite").answers.filter(item__external_id=other).delete()
    with pytest.raises(Conflict, match="every criterion"):
        actions.act(bench.host, bench.scores, other, example=True)
    assert len(bench.version.examples) == 1


def test_people_read_each_sampled_item_once_and_every_criterion_gets_a_verdict(db, model):
    bench = GridBench.make(model, labelled=0, reference_size=50)
    tasks = join(bench.project, "coder").label(
        lambda task: {name: truth(name, int(task["item"]["id"])) for name in task["schemes"]}, limit=50
    )
    assert {tuple(task["schemes"]) for task in tasks} == {tuple(CRITERIA)}
    bench.run()
    card = bench.manager.browser().get(bench.api("/scorecard")).json()
    assert [(each["part"], each["verdict"] == "trustworthy") for each in card["criteria"]] == [
        ("sample", False),
        ("sample", True),
    ]
    assert len(model.calls) == 50

    # A judge of its own that follows may be fitted to these results, so only the held-out half counts for it.
    judges.retire(bench.host, bench.judge)
    assert not judges.judges_of(bench.project).exists()
    alone = judges.create(bench.host, bench.judge.scheme, bench.version.connection)
    model.answer = lambda call: "2"
    assert JudgeScores(alone).up_to_date().trust(bench.run()).held_out
    with pytest.raises(Conflict):
        remove_labeller(bench.project.labellers.get(name="Judge of q"))


def test_a_script_gets_every_criterion_and_a_contract_pays_for_nothing_twice(bench, worker):
    key = bench.own_key()
    for sent in ({"items": [{"text": "new 4"}]}, {"ids": ["4"]}):
        [found] = key.post("/api/v1/projects/quiz/judges/q/verdicts", sent).json()["results"]
        assert {name: each["label"] for name, each in found["criteria"].items()} == dict.fromkeys(
            CRITERIA, "2"
        )
    for scheme in bench.project.schemes.all():
        every_item = {"items": 60}  # a smaller sample's interval may miss by chance
        contracts.save(
            bench.host, scheme, "ppi", every_item, name=scheme.name, cascade=[bench.judge.labeller.name]
        )
    jobs.drain(bench.project)
    assert len(bench.model.calls) == 61 and bench.project.studies.count() == 2
    assert running.RunPlan(bench.version.together()[1], None).start() is None
    join(bench.project, "coder").label(
        lambda task: {name: truth(name, int(task["item"]["id"])) for name in task["schemes"]}
    )
    jobs.drain(bench.project)
    for contract in key.get("/api/v1/projects/quiz/contracts").json()["results"]:
        best = contract["standing"]["estimates"]["3"]
        share = sum(truth(contract["name"], n) == "3" for n in range(60)) / 60
        assert best["lo"] - 1e-9 <= share <= best["hi"] + 1e-9


def test_the_page_offers_a_grids_other_criteria(bench):
    connection = bench.version.connection
    judges.retire(bench.host, bench.judge)
    form = bench.manager.browser().get(bench.page()).context["form"]
    assert form["together_with"].value() == [bench.project.schemes.get(name="q.polite").pk]
    sent = {
        "connection": connection.pk,
        "confidence": "verbalized",
        "together_with": form["together_with"].value(),
        "setting_up": "",
    }
    assert "scorecard" in bench.submit("", sent)["Location"]
    assert bench.project.labellers.count() == 1 and bench.judge.together().count() == 2


def test_a_file_names_the_grid_and_may_add_a_criterion(db, tmp_path):
    folder, grid = (
        Folder(tmp_path),
        {"annotation_type": "rubric_eval", "name": "q", "description": "?", **GRID},
    )
    keys = {
        "ai_support": {"enabled": True, "endpoint_type": "ollama", "ai_config": {"model": "m"}},
        "judge_alignment": {"enabled": True, "schemas": {"q": {"rubric": "Be fair."}}},
    }
    project = folder.load(annotation_schemes=[grid], **keys)
    judges.revise(join(project, "manager", "manager").actor, project.judges.first(), rubric="Edited.")
    folder.load(annotation_schemes=[grid | {"show_overall": True}], **keys)

    def state():
        versions = [judges.current(judge) for judge in judges.judges_of(project)]
        return [
            (each.labeller.name, each.number, each.rubric, len(each.pins["criteria"])) for each in versions
        ]

    assert state() == [("Judge of q", 3, "Edited.", 3)] * 3
    dumped = yaml.safe_load(loading.as_yaml(project))
    folder.load(
        **{key: dumped[key] for key in ("annotation_schemes", "judge_alignment")},
        ai_support=keys["ai_support"],
    )
    assert state() == [("Judge of q", 3, "Edited.", 3)] * 3
    copy = folder.load(**dumped | {"annotation_task_name": "Copy", "data_files": ["items.jsonl"]})
    assert [(each.labeller.kind, each.together().count()) for each in copy.judges.all()] == [
        ("criteria", 3)
    ] * 3
    assert copy != project and copy.labellers.count() == 1
    twice = {"enabled": True, "schemas": {"q": {}, "q.polite": {}}}
    assert "two judges" in str(
        folder.check(annotation_schemes=[grid], **keys | {"judge_alignment": twice}).errors
    )
