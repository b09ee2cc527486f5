"""Creating, archiving and deleting a project."""

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection

from annotation import answers, gate, queue
from annotation.gold import actions
from annotation.models import StoredSuggestion
from annotation.options import Assignment
from judging import labellers
from judging.runs import jobs as runs_jobs
from projects import jobs, lifecycle, storage
from projects.access import path_to_project
from projects.accounts import keys
from projects.models import Project, User
from tests.cast import add_column, join, make_project, with_key
from tests.certification.studies import Lab, reviews
from tests.forms import submit, text

pytestmark = pytest.mark.django_db
API = "/api/v1/projects"


def test_a_new_project_needs_only_an_aim_and_a_name(manager):
    client = manager.browser()
    assert submit(client, "/new", aim="team", name="Tweets 2").url == "/p/tweets-2/overview"
    project = Project.objects.get(slug="tweets-2")
    assert Assignment.of(project).labels_per_item == 1
    assert project.members.get().role == "manager"
    for name in ("Tweets 2", "???", "آراء"):
        assert client.get(submit(client, "/new", aim="team", name=name).url).status_code == 200
    assert Project.objects.count() == 5


def test_archiving_stops_work_until_it_is_undone(manager, annotator, project):
    change = f"/admin/projects/project/{project.pk}/change/"
    submit(manager.browser(), change, archived="on", name="Renamed")
    assert annotator.browser().post(f"{API}/reviews/next").status_code == 409
    assert Assignment(labels_per_item=2).save(project)
    submit(manager.browser(), change, archived=None)
    assert annotator.next()
    assert (annotator.actor.project.name, Assignment.of(annotator.actor.project).labels_per_item) == (
        "Renamed",
        2,
    )


def test_projects_in_the_api(manager, annotator, outsider):
    script = with_key(manager.key())
    assert [row["slug"] for row in script.get(API).json()["results"]] == ["reviews"]
    assert [row["slug"] for row in outsider.browser().get(API).json()["results"]] == ["other"]
    made = script.post(API, {"name": "Fresh"}).json()
    assert script.get(f"{API}/fresh").status_code == 404
    assert with_key(made["api_key"]).patch(f"{API}/fresh", {"archived": True}).json()["archived"]
    assert manager.browser().post(API, {"name": "Again", "slug": "fresh"}).status_code == 409
    actor = manager.actor
    lesser = [
        keys.create(actor, "project", member=None),
        keys.create(actor, "reader", member=actor.member, read_only=True),
        keys.create(actor, "labeller", member=actor.member, role="annotator"),
    ]
    for caller in (annotator.browser(), *(with_key(secret) for _, secret in lesser)):
        assert caller.post(API, {"name": "No"}).status_code == 403
    assert annotator.browser().patch(f"{API}/reviews", {"name": "No"}).status_code == 403


def busy_project(slug):
    project = make_project(slug, [{"text": f"text {n}", "model": "pos"} for n in range(12)])
    manager, coder1, coder2 = (
        join(project, "organiser", "manager"),
        join(project, "coder1"),
        join(project, "coder2"),
    )
    items, scheme = list(project.corpus().order_by("position")), project.schemes.get()
    actions.make_gold(manager.actor, [(items[0], {"sentiment": "pos"})])
    queue.flag(coder1.actor, coder1.label({"sentiment": "pos"}, limit=8)[0]["request"], "odd")
    coder2.label({"sentiment": "neg"}, limit=8)
    answers.decide(manager.actor, items[1], scheme, "pos")
    gate.reveal(manager.actor, items, "test")
    gate.seal(project, "look", [items[11].pk])
    StoredSuggestion.objects.create(item=items[2], values={})
    add_column(project, "model")
    labeller = labellers.define(project, "stored", "static", settings={"field": "model"}, schemes=[scheme])
    runs_jobs.start(labellers.current_version(labeller, scheme))
    manager.key()
    jobs.drain(project)
    (folder := storage.folder(project.pk, "export")).mkdir(parents=True)
    (folder / "labels.csv").write_text("id")
    default_storage.save(f"projects/{project.pk}/predictions/a.csv", ContentFile(b"id"))
    return manager


def census():
    owned = (
        model for model in apps.get_models(include_auto_created=True) if path_to_project(model) is not None
    )
    return {model._meta.label: model._base_manager.count() for model in owned}


def test_deleting_leaves_nothing_and_touches_nothing_else(settings, tmp_path, monkeypatch):
    settings.MEDIA_ROOT = tmp_path
    monkeypatch.setattr(lifecycle, "CHUNK", 5)
    busy_project("kept")
    before, files = census(), sorted(tmp_path.rglob("*"))
    manager = busy_project("doomed")
    client, project, script = manager.browser(), manager.actor.project, with_key(manager.key())
    assert census()["judging.Prediction"] == 24
    page = f"/admin/projects/project/{project.pk}/delete/"
    assert "Nothing was deleted" in text(submit(client, page, typed_slug="kept"))
    assert script.delete(f"{API}/doomed").status_code == 400

    assert submit(client, page, typed_slug="doomed").url == "/"
    assert client.get("/p/doomed/overview").status_code == client.get(page).status_code == 404
    assert script.get(f"{API}/doomed").status_code == 401
    monkeypatch.setattr(lifecycle, "TURN_SECONDS", 0)  # it starts afresh after every chunk, as after a crash
    with pytest.raises(Project.DoesNotExist):
        jobs.drain(project)
    connection.check_constraints()
    assert census() == before
    assert sorted(tmp_path.rglob("*")) == files


def test_a_project_being_deleted_frees_its_slug_and_cannot_be_reopened(manager, project, client):
    assert manager.browser().delete(f"{API}/reviews?confirm=reviews").status_code == 202
    assert lifecycle.create(manager.user, name="Reviews").project.slug == "reviews"
    client.force_login(User.objects.create_superuser("root"))
    assert "being deleted." in text(
        client.post(f"/admin/projects/project/{project.pk}/change/", {"name": "Back"})
    )


def test_a_certified_project_is_erased_whole():
    before, lab = census(), Lab.of(reviews(120, error=0))
    lab.contract(error=0.3)
    assert lab.finish()["certified"]
    jobs.run_now(lifecycle.delete(lab.host, typed_slug="reviews"))
    connection.check_constraints()
    assert census() == before
