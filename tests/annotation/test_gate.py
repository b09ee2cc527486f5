import pytest

from annotation import gate, labelling, ledger
from annotation.export import formats
from annotation.models import Answer, Exposure, Purpose
from annotation.options import Assignment, PreAnnotation, Suggestions
from projects import jobs
from projects.access import Actor
from projects.errors import Conflict, Invalid, NeedsConfirmation
from tests.cast import add_items, join, make_project

POS, NEG = {"sentiment": "pos"}, {"sentiment": "neg"}


def suggesting(display, items=4, **options):
    rows = [{"text": f"text {n}", "predictions": POS, "secret": "x"} for n in range(items)]
    return make_project(
        items=rows, sections=[PreAnnotation(enabled=True, **options), Suggestions(display=display)]
    )


def first_item(project):
    return project.corpus().get(position=0)


def test_an_annotator_gets_only_displayed_fields(db):
    assert join(suggesting("before_label"), "a").next()["item"]["fields"] == {"text": "text 0"}


def test_a_shown_suggestion_is_recorded_and_its_answer_is_no_evidence(db):
    person = join(suggesting("before_label"), "a")
    task = person.next()
    assert task["suggestions"]["sentiment"]["label"] == "pos"
    assert Exposure.objects.count() == 1
    person.answer(task, POS, accepted=["sentiment"])
    answer = Answer.objects.get()
    assert (answer.visibility, answer.evidence, answer.accepted, answer.randomised) == (
        "shown",
        False,
        True,
        False,
    )


def test_the_blind_sample_is_fixed_and_randomised(db):
    project = suggesting("blind_sample", items=100)
    first = join(project, "a").label(POS)
    add_items(project, 20)
    second = join(project, "b").label(POS, limit=100)
    blind = [[task["item"]["id"] for task in tasks if not task["suggestions"]] for tasks in (first, second)]
    assert blind[0] == blind[1]
    assert 10 <= len(blind[0]) <= 32
    assert Answer.objects.evidence().count() == 2 * len(blind[0])
    assert not Answer.objects.filter(randomised=False).exists()


def test_after_label_keeps_the_first_answer_as_the_evidence(db):
    person = join(suggesting("after_label"), "a")
    task = person.next()
    assert task["suggestions"] == {}
    assert person.answer(task, NEG)["feedback"]["sentiment"]["label"] == "pos"
    person.answer(task, POS, revise=True)
    assert (Answer.objects.evidence().get().value, Answer.objects.labels().get().value) == ("neg", "pos")


def test_a_blind_revision_replaces_the_evidence_and_keeps_history(annotator):
    task = annotator.next()
    annotator.answer(task, NEG)
    annotator.answer(task, POS, revise=True)
    assert (Answer.objects.evidence().get().value, Answer.objects.count()) == ("pos", 2)
    assert labelling.revisit(annotator.actor, task["request"])["values"] == POS


def test_a_drawn_item_stays_blind_on_the_page_and_opens_in_reports_when_its_look_ends(db):
    project = suggesting("before_label")
    person, item = join(project, "a", "manager"), first_item(project)
    ledger.ask(project, Purpose.CERTIFY, [item.pk])
    gate.seal(project, "look", [item.pk])
    task = person.next()
    person.answer(task, POS)
    assert (
        gate.reveal(person.actor, [item], "report")
        == gate.reveal(Actor.host(project), [item], "report")
        == set()
    )
    gate.unseal(project, "look")
    assert gate.reveal(person.actor, [item], "report") == {item.pk}
    assert task["suggestions"] == labelling.revisit(person.actor, task["request"])["suggestions"] == {}


@pytest.mark.parametrize(("blind", "visibility"), [(False, "shown"), (True, "blind")])
def test_a_verify_answer_is_never_evidence(project, annotator, blind, visibility):
    item, scheme = first_item(project), project.schemes.get()
    ledger.ask(
        project,
        Purpose.VERIFY,
        [item.pk],
        blind=blind,
        machine={item.pk: {scheme.pk: scheme.question.store("neg")}},
    )
    task = annotator.next()
    assert task["suggestions"].get("sentiment", {}).get("label") == (None if blind else "neg")
    annotator.answer(task, POS)
    answer = Answer.objects.get()
    assert (answer.visibility, answer.evidence, scheme.question.read(answer.machine)) == (
        visibility,
        False,
        "neg",
    )


def test_seeing_a_colleagues_answer_ends_blindness(project, reviewer, annotator):
    annotator.label(POS, limit=1)
    gate.reveal(reviewer.actor, [first_item(project)], "review", machine=False)
    reviewer.label(POS, limit=2)
    assert list(reviewer.member.answers.order_by("id").values_list("visibility", flat=True)) == [
        "shown",
        "blind",
    ]


def test_someone_who_has_seen_an_item_is_not_asked_for_it_blind(project, manager, annotator):
    Assignment(order="engine").save(project)
    item = first_item(project)
    gate.reveal(manager.actor, [item], "report")
    ledger.ask(project, Purpose.CERTIFY, [item.pk])
    assert manager.next() is None
    assert not ledger.out_of_reach(project, project.corpus()).exists()
    gate.reveal_all(annotator.actor, "export", confirmed=True)
    assert list(ledger.out_of_reach(project, project.corpus())) == [item]


def test_a_bulk_reveal_asks_first_and_is_one_record(project, manager, annotator):
    ledger.ask(project, Purpose.CERTIFY, [first_item(project).pk])
    task = manager.next()
    with pytest.raises(NeedsConfirmation):
        gate.reveal_all(manager.actor, "export")
    assert not Exposure.objects.exists()
    gate.reveal_all(manager.actor, "export", confirmed=True)
    assert Exposure.objects.count() == 1
    with pytest.raises(Conflict):
        manager.answer(task, POS)
    assert annotator.next()["request"] == task["request"]
    manager.label(POS, limit=1)
    assert Answer.objects.get().visibility == "shown"


def test_an_earlier_export_shows_nothing_of_later_items(db):
    project = make_project(items=1)
    manager = join(project, "boss", "manager")
    job = jobs.run_now(formats.start(manager.actor, formats.Export()))
    add_items(project, [{"id": "later", "text": "Imported after the export"}])
    formats.download(manager.actor, job, confirmed=True).file_to_stream.close()
    manager.label(POS)
    assert dict(Answer.objects.values_list("item__external_id", "visibility")) == {
        "0": "shown",
        "later": "blind",
    }


def test_a_locked_suggestion_cannot_be_changed(db):
    person = join(suggesting("before_label", allow_modification=False), "a")
    with pytest.raises(Invalid, match="does not allow changing"):
        person.answer(person.next(), NEG)


def test_no_label_remains_when_its_record_cannot_be_written(annotator, monkeypatch):
    task = annotator.next()
    monkeypatch.setattr("annotation.signals.answered.send", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        annotator.answer(task, POS)
    assert not Answer.objects.exists()
    assert annotator.next()["request"] == task["request"]
