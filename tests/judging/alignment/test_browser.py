import numpy as np
import pytest

from annotation import gate
from annotation.models import Exposure
from certification import contracts
from certification.models import Draw, Phase
from judging.alignment import examples, improving, judges
from judging.alignment.actions import set_options
from judging.models.alignment import Judge
from projects import jobs
from projects.options import Layout
from tests.cast import add_items, edit_scheme, join, make_project
from tests.fake_model import Fail
from tests.judging.alignment.bench import Bench, number_in, truth, wrong_on_fifths
from tests.judging.helpers import connect

pytestmark = pytest.mark.django_db
PAGES = ("", "/items", "/items?show=compared", "/rubric", "/versions", "/settings", "/contract")


def numbers(cases):
    return [int(case["id"]) for case in cases]


def mark(bench, name, **what):
    return bench.manager.browser().post(bench.api("/marks"), {"id": str(name), **what}, format="json")


def test_a_cell_lists_its_items_and_never_a_held_out_one(bench):
    bench.run()
    tuning = set(range(100)) - bench.held_out()
    assert set(numbers(bench.listed(show="compared"))) == tuning
    cell = bench.listed(show="compared", human="neg", judge="pos")
    assert set(numbers(cell)) == {n for n in tuning if n % 10 == 0}
    assert len(cell) == bench.report()["parts"]["tuning"]["confusion"]["neg"]["pos"]
    assert cell[0]["answers"] == [{"annotator": "annotator", "value": "neg", "visibility": "blind"}]
    sureness = [case["verdict"]["confidence"] for case in bench.listed()]
    assert sureness == sorted(sureness, reverse=True)
    hidden = min(bench.held_out())
    assert bench.listed(show="compared", search=f"reason-{hidden}.") == []
    assert mark(bench, hidden, example=True).status_code == mark(bench, hidden, wrong=True).status_code == 409


def test_marks_notes_and_review(bench):
    bench.run()
    first, second, *rest = numbers(bench.listed())
    assert mark(bench, first, wrong=True, note="It missed the Sarcasm").status_code == 204
    mark(bench, second, review=True)
    assert numbers(bench.listed(mark="wrong")) == numbers(bench.listed(search="sarcasm")) == [first]
    assert numbers(bench.listed(mark="none")) == [second, *rest]
    assert numbers(bench.listed(search=f"REASON-{second}.")) == [second]
    assert bench.project.disputes.get(sent=True).item.position == second
    assert mark(bench, "no such item", wrong=True).status_code == 404


def test_nothing_leaks_to_a_manager_who_is_labelling_blind(model):
    bench = Bench.make(model, items=10)
    bench.run()
    task = bench.manager.next()
    assert task["item"]["id"] == "0"
    client = bench.manager.browser()
    addresses = [*map(bench.page, PAGES), bench.api("/disagreements"), "/admin/judge-alignment"]
    seen = "".join(client.get(address).text for address in [*addresses, "/admin/judge-alignment?format=html"])
    seen += client.post(bench.api("/verdicts"), {"ids": ["0"]}, format="json").text
    assert "reason-5." in seen and "reason-0." not in seen
    assert client.get(bench.api("/disagreements")).json()["count"] == 1
    assert (
        client.post(bench.api("/verdicts"), {"items": [{"text": "text 0"}]}, format="json").status_code == 409
    )
    assert mark(bench, 0, example=True).status_code == 404
    assert not Exposure.objects.filter(item__position=0).exists()
    assert Exposure.objects.filter(item__position=5, member=bench.manager.member).exists()


def test_only_this_projects_managers_get_in(bench, outsider):
    annotator = join(bench.project, "colleague").browser()
    for address in [*map(bench.page, PAGES), bench.api("/report"), bench.api("/disagreements")]:
        assert annotator.get(address).status_code == 403
        assert outsider.browser().get(address).status_code == 404


def test_examples_are_agreed_tuning_items_and_never_shown_for_themselves(bench):
    bench.answer("colleague", {n: truth(n) for n in range(60)})
    bench.answer("third", {n: truth(n + (n < 30)) for n in range(60)})
    set_options(bench.host, bench.judge, few_shot=True, max_examples=4, min_agreement=0.8)
    version = bench.run()
    picked = [item.position for item, _ in examples.shown_to(bench.host, version)]
    assert len(picked) == 4 and sum(n % 2 for n in picked) == 2
    assert all(30 <= n < 60 for n in picked) and not bench.held_out() & set(picked)
    for call in bench.model.calls:
        assert len(call.body["messages"]) == (8 if number_in(call) in picked else 10)
        assert call.prompt.count(f"text {number_in(call)}\n") == 1

    bench.answer("di", {n: truth(n) for n in range(100)})
    assert bench.run() == version and len(bench.model.calls) == 100
    chosen = next(n for n in numbers(bench.listed()) if n not in picked)
    mark(bench, chosen, example=True)
    set_options(bench.host, bench.judge, few_shot=False)
    assert [(item.position, label) for item, label in examples.shown_to(bench.host, bench.version)] == [
        (chosen, truth(chosen))
    ]


def writing(rubrics):
    """A model that judges as usual, and writes these rubrics in turn."""
    left = list(rubrics)
    return lambda call: left.pop(0) if "You write rubrics" in call.prompt else wrong_on_fifths(call)


def test_proposals_learn_from_the_tuning_part_and_only_the_best_meets_the_held_out_part(bench):
    base = bench.run()
    noted, doubted, sealed, *_ = numbers(bench.listed())
    mark(bench, noted, note="Mind the sarcasm")
    mark(bench, doubted, review=True)
    gate.seal(bench.project, "look", [bench.project.items.get(position=sealed).pk])
    bench.model.answer = writing(["Try harder.", "Be careful.", "Try less."])
    client = bench.manager.browser()
    bench.submit("/improve", {"connection": base.connection_id})
    assert client.post(bench.api("/improvements")).status_code == 409
    jobs.drain(bench.project)

    asked = "".join(call.prompt for call in bench.model.calls if "You write rubrics" in call.prompt)
    assert "Mind the sarcasm" in asked
    assert not any(f"text {n}\n" in asked for n in {doubted, sealed, *bench.held_out()})
    losers = {number_in(call) for call in bench.model.calls if "Try " in call.prompt}
    assert losers and not losers & bench.held_out()
    best = judges.version_named(bench.judge, bench.judge.writing.result["best"])
    assert (best.rubric, bench.version) == ("Be careful.", base)
    page = client.get(bench.page("/rubric")).text
    assert '<ins dir="auto">Be careful.</ins>' in page and "has been read for 2 versions" in page
    bench.submit("/choose", {"version": best.digest})
    assert bench.report()["parts"]["held_out"]["score"]["value"] == 1


def test_a_proposal_that_fails_on_the_hard_items_does_not_win(bench):
    write = writing(["Dodge.", "Same.", "Same."])
    bench.model.answer = lambda call: (
        "?"
        if "Dodge" in call.prompt and "You write" not in call.prompt and number_in(call) % 5 == 0
        else write(call)
    )
    improving.start(bench.host, bench.judge, rounds=3)
    jobs.drain(bench.project)
    assert bench.judge.writing.result["best"] is None
    assert (
        not {number_in(call) for call in bench.model.calls if call.body.get("response_format")}
        & bench.held_out()
    )
    assert "No proposal was better" in bench.manager.browser().get(bench.page("/rubric")).text


def test_a_manager_makes_a_judge_from_a_description(model):
    project = make_project()
    client = join(project, "manager", "manager").browser()
    assert "No model is connected" in client.get("/p/reviews/judge").text
    model.answer = writing(["Praise is pos."])
    sent = {
        "rubric": "Find happy customers",
        "connection": connect(project, model).pk,
        "confidence": "verbalized",
    }
    client.post(
        "/p/reviews/judge",
        sent | {"reasoning": "on", "temperature": 0, "draft": "", "setting_up": ""},
        format="multipart",
    )
    jobs.drain(project)
    assert [each.rubric for each in judges.versions_of(Judge.objects.get())] == [
        "Find happy customers",
        "Praise is pos.",
    ]
    assert all(client.get(f"/p/reviews/judge{page}").status_code == 200 for page in PAGES)


def test_another_projects_connection_is_refused(bench, outsider):
    theirs = connect(outsider.actor.project, bench.model, name="theirs")
    client, before = bench.manager.browser(), bench.version
    bench.submit("/rubric", {"rubric": "x", "connection": theirs.pk, "confidence": "verbalized"})
    assert client.post(bench.api("/versions"), {"connection": "theirs"}, format="json").status_code == 400
    assert bench.submit("/improve", {"connection": theirs.pk}).status_code == 400
    assert bench.version == before


def test_the_api_revises_runs_compares_and_retires(bench):
    client, first = bench.own_key(), bench.run()
    second = client.post(bench.api("/versions"), {"rubric": "Be careful."}, format="json").json()
    assert client.post(bench.api("/runs")).status_code == 202
    jobs.drain(bench.project)
    assert client.post(bench.api("/runs")).json() == {"version": second["version"], "job": None}
    fixed = client.get(bench.api("/comparison"), {"before": first.digest}).json()["parts"]["tuning"]["fixed"]
    assert fixed == len(bench.listed(show="fixed", since=first.digest)) > 0
    assert client.post(bench.api(f"/versions/{first.digest}/choose")).json()["number"] == 1
    assert client.post(bench.api("/versions"), {"settings": {"heat": 1}}, format="json").status_code == 400
    assert client.patch(bench.api(), {"inline": True}, format="json").json()["inline"]
    assert client.delete(bench.api()).status_code == 204
    assert client.get(bench.api()).status_code == 404
    again = {"scheme": "sentiment", "connection": "fake", "rubric": "Be careful."}
    assert (
        client.post("/api/v1/projects/quiz/judges", again, format="json").json()["version"]
        == second["version"]
    )


def test_a_script_gets_verdicts_on_new_items(bench, worker):
    client = bench.own_key()
    sent = {"items": [{"id": "a", "text": "fresh 7", "secret": "kept back"}, {"text": "fresh 8"}]}
    reply = client.post(bench.api("/verdicts"), sent, format="json").json()
    assert [(each["id"], each["label"]) for each in reply["results"]] == [("a", "pos"), (1, "neg")]
    assert client.get(reply["url"]).json() == reply
    assert bench.project.item_count == 100 and bench.project.calls.count() == 2
    assert not any("kept back" in call.prompt for call in bench.model.calls)

    add_items(bench.project, [{"id": "new", "text": "text 101"}])
    assert (
        client.post(bench.api("/verdicts"), {"ids": ["new"]}, format="json").json()["results"][0]["label"]
        == "pos"
    )
    for bad in ({}, {"ids": ["nobody"]}, {"items": [{"body": "x"}]}, {"ids": ["1"] * 201}):
        assert client.post(bench.api("/verdicts"), bad, format="json").status_code == 400

    bench.model.answer = lambda call: Fail(401, "bad key")
    reply = client.post(bench.api("/verdicts"), sent, format="json").json()
    assert (reply["job"]["status"], reply["results"]) == ("failed", [])


def test_a_script_pins_a_version_until_its_question_changes(bench, worker):
    client, sent = bench.own_key(), {"items": [{"text": "fresh 7"}]}

    def ask(**more):
        return client.post(bench.api("/verdicts"), sent | more, format="json")

    pinned = ask().json()["version"]
    client.post(bench.api("/versions"), {"rubric": "A later rubric."}, format="json")
    assert ask(version=pinned).json()["version"] == pinned
    assert ask().json()["version"] != pinned
    assert ["A later rubric." in call.prompt for call in bench.model.calls] == [False, False, True]
    assert ask(version="v_0000000000").status_code == 404

    edit_scheme(bench.project.schemes.get(), description="Another question?")
    assert (ask(version=pinned).status_code, ask().status_code) == (409, 200)


def test_a_new_items_verdict_has_the_id_from_the_projects_own_column(bench, worker):
    Layout(id_key="trace").save(bench.project)
    sent = {"items": [{"trace": "t7", "text": "fresh 7"}]}
    reply = bench.own_key().post(bench.api("/verdicts"), sent, format="json").json()
    assert reply["results"][0]["id"] == "t7"


def test_one_action_puts_the_judge_under_a_contract(model):
    bench = Bench.make(model, items=300, gold=50)
    bench.run(rubric="Be careful.")
    sent = {"error": 10, "confidence": 90, "only_requests": "on"}
    reply = bench.submit("/contract", sent)
    jobs.drain(bench.project)
    contract = bench.project.contracts.get()
    assert reply.url == f"/p/quiz/contracts/{contract.pk}" and contract.options["error"] == 0.1
    assert bench.version.answered == len(model.calls) == 300
    assert bench.project.requests.filter(status="open", blind=True).exists()
    bench.project.contracts.update(name="renamed")
    assert bench.submit("/contract", sent).url == reply.url


def test_a_verdict_says_whether_a_certificate_accepts_it(model, worker):
    bench = Bench.make(model, items=150, gold=30)
    first = bench.version
    bench.run(rubric="Be careful.")
    bench.submit("/contract", {"error": 30, "confidence": 90, "only_requests": "on"})
    person, study = join(bench.project, "annotator"), bench.project.studies
    jobs.drain(bench.project)
    while Phase(study.get().phase).status == "insufficient":
        waiting = bench.project.requests.filter(status="open").count()
        assert person.label(lambda task: {"sentiment": truth(int(task["item"]["id"]))}, waiting)
        jobs.drain(bench.project)
    certificate = study.get().certificate

    def certificates(**sent):
        results = bench.own_key().post(bench.api("/verdicts"), sent, format="json").json()["results"]
        assert all(each["certified"] == bool(each["certificate_id"]) for each in results)
        return [each["certificate_id"] for each in results]

    ids = [str(position) for position in np.flatnonzero(certificate.arrays["tier"] == 0).tolist()]
    assert set(certificates(ids=ids)) == {certificate.short_id, None}  # None: sealed for the audit
    assert certificates(ids=["0"]) == certificates(items=[{"text": "fresh 7"}]) == [None]
    assert set(certificates(ids=ids[:5], version=first.digest)) == {None}
    bench.run(rubric="Be more careful.")
    assert set(certificates(ids=ids[:5], version=certificate.look.versions[0].digest)) == {None}


def test_a_comparison_with_people_leaves_out_the_labels_that_a_rubric_was_revised_on(bench):
    bench.run()
    bench.run(rubric="Be careful.")
    contracts.save(bench.host, bench.judge.scheme, "no_worse_than_human", {"items": 100})
    held_out = bench.held_out()
    jobs.drain(bench.project)
    assert set(Draw.objects.get().arrays["positions"].tolist()) == held_out
