"""Two managers on one form, and one form sent twice."""

import pytest
from django.core.cache import cache
from django.urls import reverse

from annotation.options import Assignment
from judging import connections, labellers
from judging.options import ModelBudget
from projects import middleware
from projects.edits import CONFLICT
from projects.models import Project, User
from tests.cast import join
from tests.forms import send, submit, text

pytestmark = pytest.mark.django_db


@pytest.fixture
def first(manager):
    return manager.browser()


@pytest.fixture
def second(project):
    return join(project, "second", "manager").browser()


def test_changes_to_different_fields_are_both_kept(project, first, second):
    url = f"/admin/projects/project/{project.pk}/change/"
    stale = first.get(url)
    submit(second, url, instructions="Read twice.\r\nThen choose.", archived="on")
    assert send(first, url, stale, name="Renamed").status_code == 302
    project.refresh_from_db()
    assert (project.name, project.archived) == ("Renamed", True)
    assert project.instructions.splitlines() == ["Read twice.", "Then choose."]


def test_changes_to_one_field_are_asked_about_with_what_was_typed_kept(project, first, second):
    url = f"/admin/projects/project/{project.pk}/change/"
    stale = first.get(url)
    submit(second, url, instructions="Theirs", name="Their name")
    asked = send(first, url, stale, instructions="Mine")
    assert CONFLICT in text(asked)
    assert "It now says: Theirs" in text(asked)
    assert Project.objects.get().instructions == "Theirs"

    assert send(first, url, asked).status_code == 302
    assert Project.objects.values_list("name", "instructions").get() == ("Their name", "Mine")


def test_the_same_change_by_both_is_no_conflict(project, first, second):
    url = f"/admin/projects/project/{project.pk}/change/"
    stale = first.get(url)
    submit(second, url, name="Agreed")
    assert send(first, url, stale, name="Agreed").status_code == 302


def test_a_stale_settings_panel_undoes_nothing(project, first, second):
    url = f"/admin/projects/project/{project.pk}/settings/assignment/"
    stale = first.get(url)
    submit(second, url, labels_per_item=5)
    assert send(first, url, stale, hold_minutes=7).status_code == 302
    stored = Assignment.of(Project.objects.get())
    assert (stored.labels_per_item, stored.hold_minutes) == (5, 7)
    assert "It now says: 5" in text(send(first, url, stale, labels_per_item=4))


def test_a_stale_member_form_gives_no_role_back_and_drops_no_attribute(reviewer, first, second):
    url = f"/admin/projects/member/{reviewer.member.pk}/change/"
    stale = first.get(url)
    submit(second, url, role="annotator")
    send(first, url, stale, {"details-0-name": "language", "details-0-value": "Arabic"})
    send(second, url, stale)
    reviewer.member.refresh_from_db()
    assert (reviewer.member.role, reviewer.member.attributes) == ("annotator", {"language": "Arabic"})


def test_a_stale_label_form_keeps_a_colleagues_tooltip(project, first, second):
    url = f"/admin/projects/scheme/{project.schemes.get().pk}/labels/1/"
    stale = first.get(url)
    submit(second, url, tooltip="The writer is pleased")
    send(first, url, stale, name="positive")
    label = project.schemes.get().question.labels[0]
    assert (label.name, label.tooltip) == ("positive", "The writer is pleased")


def test_a_stale_labeller_form_keeps_a_colleagues_instructions(project, first, second):
    model = connections.save_connection(project, "small", provider="ollama", model="small")
    labeller = labellers.define(project, "reader", "llm", connection=model)
    url = reverse("labeller-edit", args=[project.slug, labeller.pk])
    stale = first.get(url)
    submit(second, url, rubric="Theirs")
    assert "It now says: Theirs" in text(send(first, url, stale, rubric="Mine"))
    assert send(first, url, stale, reasoning="on").status_code == 302
    version = labellers.current_version(project.labellers.get(), project.schemes.get())
    assert (version.rubric, version.settings["reasoning"]) == ("Theirs", True)


def test_a_stale_budget_form_lifts_no_limit(project, first, second):
    url = "/p/reviews/models/costs"
    stale = first.get(url)
    submit(second, url, model_usd="5")
    assert send(first, url, stale).status_code == 302
    asked = send(first, url, stale, model_usd="50")
    assert "It now says: 5" in text(asked)
    assert ModelBudget.of(Project.objects.get()).model_usd == 5
    send(first, url, asked)
    assert ModelBudget.of(Project.objects.get()).model_usd == 50


def test_a_stale_account_form_lets_nobody_back_in(annotator, client):
    client.force_login(User.objects.create_superuser("operator"))
    url = f"/admin/projects/user/{annotator.user.pk}/change/"
    stale = client.get(url)
    submit(client, url, is_active=None)
    send(client, url, stale, email="annotator@example.org")
    assert (annotator.user.email, annotator.user.is_active) == ("annotator@example.org", False)


def test_every_settings_form_says_what_it_saw(project, first):
    pages = [first.get(entry.url) for entry in first.get("/p/reviews/settings").context["entries"]]
    pages.append(first.get(f"/admin/projects/scheme/{project.schemes.get().pk}/change/"))
    with_forms = [page for page in pages if "adminform" in page.context]
    assert len(with_forms) > 8
    assert {text(page).count('name="seen"') for page in with_forms} == {1}


@pytest.mark.parametrize(
    ("url", "values", "made"),
    [
        ("/new", {"name": "New", "aim": "team"}, lambda _: Project.objects.filter(name="New")),
        ("/p/reviews/settings/keys", {"name": "script"}, lambda project: project.keys),
        ("/admin/projects/apikey/add/?project={}", {"name": "script"}, lambda project: project.keys),
        ("/admin/projects/invitation/add/?project={}", {}, lambda project: project.invitations),
    ],
)
def test_a_form_sent_twice_creates_once(project, first, url, values, made):
    url = url.format(project.pk)
    page = first.get(url)
    send(first, url, page, values)
    again = send(first, url, page, values)
    assert made(project).count() == 1
    assert "sent twice. It was carried out once" in text(first.get(again.url))

    submit(first, url, values)  # from a fresh page, the same values are meant
    assert made(project).count() == 2


def test_a_repeat_does_nothing_while_the_first_is_under_way(first, monkeypatch):
    monkeypatch.setattr(middleware, "_key", lambda request: "form")
    cache.add("form", middleware.UNDER_WAY)
    first.cookies["unconfirmed_first_1"] = "%2Fnew"
    again = first.post(
        "/new", {"name": "New", "aim": "team", "csrfmiddlewaretoken": "first"}, format="multipart"
    )
    assert (
        "unconfirmed_first_1" not in again.cookies
    )  # the browser keeps the form, in case the first try died
    assert "the first try has not reported back" in text(first.get(again.url))
    assert not Project.objects.filter(name="New").exists()


def test_a_reply_confirms_only_the_form_that_was_sent_to_its_path(first):
    first.cookies.load({"unconfirmed_page_1": "%2Fnew", "unconfirmed_page_2": "%2Fother"})
    reply = first.post("/new", {"name": "New", "aim": "team", "csrfmiddlewaretoken": "page"}, "multipart")
    assert [name for name in reply.cookies if name.startswith("unconfirmed")] == ["unconfirmed_page_1"]


def test_a_refused_form_can_be_sent_again(first):
    page = first.get("/new")
    for _ in range(2):
        assert "Nothing was saved" in text(send(first, "/new", page, name=""))


def test_the_browser_keeps_a_form_whose_page_has_gone(first):
    first.cookies["unconfirmed_page_1"] = "%2Fp%2Freviews%2Fmonitor%2Fchange"
    reply = first.post("/p/reviews/monitor/change", {"csrfmiddlewaretoken": "page"}, "multipart")
    assert reply.status_code == 404 and "unconfirmed_page_1" not in reply.cookies
