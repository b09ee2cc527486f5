"""Withdrawing items, undoing an import and correcting an item, in a project with no contract."""

import pytest

from annotation import aims, gate, ledger, progress, reports
from annotation.accidents import rejections, versions, withdrawals
from annotation.export.walk import walk
from annotation.models import Answer, Purpose
from judging import labellers, runs
from projects import jobs
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.importing import ItemSource, load_files
from tests.cast import add_items, join, make_project
from tests.fake_model import FakeModel, verdict
from tests.judging.helpers import connect

POS, API = {"sentiment": "pos"}, "/api/v1/projects/reviews"


def exported(project):
    project.refresh_from_db()
    return {item.id: item.fields["text"] for item in walk(project)}


def test_a_withdrawn_item_is_never_served_listed_or_exported(project, manager, annotator, colleague):
    done, on_screen = annotator.label(POS, limit=1)[0], annotator.next()
    ids = [done["item"]["id"], on_screen["item"]["id"]]
    withdrawals.withdraw(manager.actor, ids)
    for task, more in ((on_screen, {}), (done, {"revise": True})):
        with pytest.raises(Conflict, match="withdrawn"):
            annotator.answer(task, {"sentiment": "neg"}, **more)
    ledger.ask(
        project,
        Purpose.ASSIGNED,
        list(project.items.filter(external_id__in=ids).values_list("pk", flat=True)),
    )
    left = sorted(task["item"]["id"] for task in colleague.label(POS))
    listed = manager.browser().get(f"{API}/items").json()["results"]
    assert (
        left == list(exported(project)) == [each["id"] for each in listed] and len(left) == project.size == 4
    )
    assert not Answer.objects.filter(item__external_id__in=ids).exists()
    assert annotator.browser().get(f"{API}/history").json()["results"] == []


def test_undoing_a_rejection_leaves_out_the_answers_to_an_item_withdrawn_meanwhile(
    project, manager, annotator
):
    annotator.label(POS)
    rejections.reject(manager.actor, annotator.member)
    withdrawals.withdraw(manager.actor, ["0"])
    rejections.undo(manager.actor, annotator.member)
    assert Answer.objects.count() == 5


def test_no_model_reads_a_withdrawn_item_and_its_run_still_ends(db):
    project = make_project(items=60)
    withdrawals.withdraw(host := Actor.host(project), [str(number) for number in range(58)])
    with FakeModel(lambda call: verdict("pos")) as model:
        labeller = labellers.define(host.project, "judge", "llm", connection=connect(project, model))
        version = labellers.current_version(labeller, project.schemes.get())
        assert jobs.run_now(runs.start(version).job).status == "done"
    assert {call.item for call in model.calls if "text " in call.item} == {"text 58", "text 59"}
    assert runs.start(version) is None


@pytest.mark.parametrize("few", [2, 1000])
def test_the_preview_of_an_undoing_counts_only_what_is_left_of_its_import(
    project, annotator, few, monkeypatch
):
    monkeypatch.setattr(withdrawals, "MAX_ITEMS", few)
    add_items(project, [{"text": "later"}])
    annotator.label(POS)
    withdrawals.withdraw(host := Actor.host(project), ["0"])
    assert withdrawals.preview_undo(host, project.batches.first())[:2] == [
        "5 items will leave the queue, the search and exports, and 1 will stay.",
        "5 answers will leave the labels and agreement.",
    ]


def test_an_undone_import_frees_its_ids_and_a_withdrawn_item_stays_out(db, tmp_path, monkeypatch):
    monkeypatch.setattr(withdrawals, "MAX_ITEMS", 2)
    project, path = make_project(items=0), tmp_path / "items.csv"

    def load(word):
        path.write_text("id,text\n" + "".join(f"n{n},{word} {n}\n" for n in range(5)))
        return load_files(project, [ItemSource(path=str(path))])

    load("wrong")
    withdrawals.undo_import(Actor.host(project), project.batches.get())
    jobs.drain(project)
    assert exported(project) == {} and project.withdrawals.get().size == 5
    load("right")
    withdrawals.withdraw(Actor.host(project), ["n0"])
    assert load("right").added == 0
    assert exported(project) == {f"n{n}": f"right {n}" for n in range(1, 5)}
    assert [each.undone for each in withdrawals.imports(project)] == [True, False]


def test_somebody_whose_open_item_was_corrected_is_told_so(project, manager, annotator):
    task = annotator.next()
    versions.correct(manager.actor, project.items.get(external_id=task["item"]["id"]), {"text": "mended"})
    with pytest.raises(Conflict, match=r"has corrected this item.*Nothing was saved"):
        annotator.answer(task, POS)
    assert "corrected" in project.requests.get(pk=task["request"]).reason


def test_a_correction_is_a_new_item_that_inherits_who_has_seen_answers(project, manager, annotator):
    annotator.label(POS)
    old = project.items.get(external_id="2")
    gate.reveal(manager.actor, [old], "item page")
    for fields, fault in (
        ({"text": "text 2"}, "as it was"),
        ({"truth": "x"}, "what people read"),
        ({"text": " "}, "needs"),
    ):
        with pytest.raises(Invalid, match=fault):
            versions.correct(manager.actor, old, fields)
    versions.correct(manager.actor, old, {"text": "mended"})
    assert exported(project)["2"] == "mended" and project.size == 6
    assert [task["item"]["id"] for task in annotator.label(POS)] == ["2"]
    manager.label(POS)
    assert manager.member.answers.get(visibility="shown").item.external_id == "2"
    with pytest.raises(Conflict, match="already"):
        versions.correct(manager.actor, old, {"text": "from a second tab"})


def test_the_pages_say_first_what_will_change(project, manager, annotator):
    annotator.label(POS)
    browser, items = manager.browser(), "/p/reviews/items"
    assert "There is no item &#x27;9&#x27;" in browser.post(f"{items}/withdraw?ids=0%0D%0A9").text
    assert (
        "2 answers will leave" in browser.get(f"{items}/withdraw?ids=0%0D%0A1").text
        and len(exported(project)) == 6
    )
    asked = browser.post(f"{items}/withdraw", {"ids": "0\r\n1", "preview": ""}, "multipart")
    assert "2 answers will leave" in asked.text and len(exported(project)) == 6
    assert "2 withdrawn so far" in browser.post(f"{items}/withdraw?ids=0%0D%0A1", follow=True).text
    assert (
        "corrected version"
        in browser.post(f"{items}/2/correct", {"field-0": "a\r\nb"}, "multipart", follow=True).text
    )
    assert exported(project)["2"] == "a\nb" and "A corrected version" in browser.get(f"{items}/2").text
    late = browser.post(f"{items}/2/correct", {"field-0": "from a second tab"}, "multipart")
    assert late.status_code == 409 and "corrected already" in late.text and "from a second tab" in late.text
    assert "4 items will leave" in browser.get(f"{items}/imports/{project.batches.first().pk}/undo").text


def test_counts_leave_out_a_withdrawn_item(project, manager, annotator, tmp_path):
    first = annotator.label(POS, limit=2)[0]["item"]["id"]
    assert reports.progress(manager.actor)["labels"] == 2
    withdrawals.withdraw(manager.actor, [first])
    found = reports.progress(manager.actor)
    assert (found["labels"], sum(found["by_day"]), found["items_labelled"]) == (1, 1, 1)
    for page in ("/", "/p/reviews/annotate"):
        assert "Withdrawn items in your count: 1" in annotator.browser().get(page, follow=True).text
    (own,) = progress.of_user(annotator.actor.person.user)
    assert (own.mine, own.my_withdrawn, own.team) == (2, 1, 1)
    project.refresh_from_db()
    assert aims._labels_given_and_wanted(project) == (1, project.size)
    (again := tmp_path / "again.csv").write_text(f"id,text\n{first},any text\n")
    project.refresh_from_db()
    report = load_files(project, [ItemSource(path=str(again))])
    assert (report.summary, report.warnings) == ("0 items added, 1 left out as withdrawn or erased.", [])


def test_the_api_asks_first(project, manager):
    browser = manager.browser()
    [batch] = browser.get(f"{API}/batches").json()["results"]
    for address, body in (
        ("withdrawals", {"items": ["0"]}),
        ("returns", {"items": ["0"]}),
        ("withdrawals", {"items": ["0"]}),
        ("corrections", {"item": "1", "values": {"text": "mended"}}),
        (f"batches/{batch['id']}/undo", None),
    ):
        before = exported(project)
        assert (
            "needs_confirmation" in browser.post(f"{API}/{address}", body).text
            and exported(project) == before
        )
        assert browser.post(f"{API}/{address}?confirm=true", body).status_code in (201, 202)
        jobs.drain(project)
    assert exported(project) == {}
    assert sorted(each["size"] for each in browser.get(f"{API}/withdrawals").json()["results"]) == [
        1,
        1,
        1,
        5,
    ]


def test_an_item_comes_back_as_a_new_one_unless_it_was_replaced(project, manager, annotator):
    annotator.label(POS)
    withdrawals.withdraw(manager.actor, ["0", "1"])
    browser, page = manager.browser(), "/p/reviews/items/bring-back?ids="
    assert (
        "is in the project" in browser.post(f"{page}0%0A2").text
        and "Bring back" in browser.get(f"{page}0").text
    )
    assert "Brought back 2 items" in browser.post(f"{page}0%0A1", follow=True).text
    assert list(exported(project)) == list("234501")
    assert sorted(task["item"]["id"] for task in annotator.label(POS)) == ["0", "1"]
    assert "cannot come back" in browser.post(f"{page}0 (withdrawn as item 1)").text


def test_importing_the_same_text_again_makes_nobody_blind_again(db, tmp_path):
    project, path = make_project(items=0), tmp_path / "items.csv"
    reader, exporter = (join(project, name, "manager") for name in ("reader", "exporter"))
    path.write_text("id,text\n1,same\n2,wrong\n3,unread\n")
    load_files(project, [ItemSource(path=str(path))])
    gate.reveal(reader.actor, list(project.items.filter(position__lt=2)), "item page")
    gate.reveal_all(exporter.actor, "export", confirmed=True)
    withdrawals.undo_import(Actor.host(project), project.batches.get())
    jobs.drain(project)
    path.write_text("id,text\n1,same\n2,right\n3,unread\n")
    load_files(project, [ItemSource(path=str(path))])
    for person, seen in ((reader, {"1"}), (exporter, {"1", "3"})):
        person.label(POS)
        assert {each.item.external_id for each in person.member.answers.filter(visibility="shown")} == seen
