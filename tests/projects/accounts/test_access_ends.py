"""Links, keys and addresses end with the membership or the change that made them void."""

import re
from datetime import timedelta
from importlib import import_module
from pathlib import Path

import pytest
from allauth.socialaccount.models import SocialAccount
from django.apps import apps
from django.core import mail
from django.test import Client

from projects import lifecycle, migrations
from projects.accounts import invitations, members
from projects.digests import digest
from projects.models import Invitation, User
from projects.options import Enrolment
from tests.cast import PASSWORD, join, with_key
from tests.forms import submit, text

pytestmark = pytest.mark.django_db
API = "/api/v1/projects/reviews"
NEW_PASSWORD = "quite another password"


def sign_up(link, name):
    return Client().post(link, {"username": name, "password1": PASSWORD, "password2": PASSWORD})


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def page_of(person, page):
    return f"/admin/projects/member/{person.member.pk}/{page}/"


@pytest.fixture
def operator(db):
    return signed_in(User.objects.create_superuser("operator"))


@pytest.fixture
def leaver(project, manager):
    return join(project, "leaver", "manager")


@pytest.fixture
def made(leaver):
    """A project key, and through it another key, a link and a webhook."""
    key = with_key(
        leaver.browser().post(f"{API}/keys", {"name": "script", "for_project": True}).json()["secret"]
    )
    second = with_key(key.post(f"{API}/keys", {"name": "second"}).json()["secret"])
    link = second.post(f"{API}/invitations", {"role": "manager"}).json()["url"]
    key.post(f"{API}/webhooks", {"url": "https://hooks.example/in"})
    return lambda: [key.get(API).status_code, second.get(API).status_code, Client().get(link).status_code]


@pytest.mark.parametrize("role", ["annotator", "manager"])
def test_a_removed_person_is_refused_until_invited_anew(project, manager, role):
    link, another = (invitations.to_project(manager.actor, role, uses=9) for _ in range(2))
    sign_up(link, "guest")
    Enrolment(open=True).save(project)
    client = signed_in(User.objects.get(username="guest"))
    members.remove(manager.actor, project.members.get(name="guest"))
    for url in (link, another, "/join/reviews"):
        assert client.post(url).status_code in (403, 409)
    assert client.get(API).status_code == 404
    assert "only a new invitation" in text(client.post(another))
    assert "only a new invitation" in text(client.get(another))

    client.post(invitations.to_project(manager.actor, role))
    assert client.get(API).status_code == 200


@pytest.mark.parametrize(("role", "status"), [("annotator", 302), ("reviewer", 409), ("manager", 409)])
def test_a_link_that_gave_a_removed_person_power_works_under_no_other_name(project, manager, role, status):
    link = invitations.to_project(manager.actor, role, uses=9)
    sign_up(link, "guest")
    members.remove(manager.actor, project.members.get(name="guest"))
    assert sign_up(link, "another").status_code == status


def test_an_older_link_does_not_give_a_lowered_role_back(manager, leaver):
    link = invitations.to_project(manager.actor, "manager", uses=9)
    submit(manager.browser(), page_of(leaver, "change"), role="annotator")
    assert signed_in(leaver.user).post(link).status_code == 403
    assert leaver.actor.role == "annotator"


@pytest.mark.parametrize(("page", "values"), [("delete", {}), ("change", {"role": "reviewer"})])
def test_what_a_manager_made_ends_with_their_role(project, manager, leaver, made, page, values):
    client = manager.browser()
    assert made() == [200, 200, 200]
    assert [key["maker"] for key in client.get(f"{API}/keys").json()["results"]] == ["leaver", "leaver"]
    assert "the project key “script”" in text(client.get(page_of(leaver, page)))
    submit(client, page_of(leaver, page), values)
    join(project, "leaver", "manager")  # coming back revives nothing
    assert made() == [401, 401, 409]
    assert not project.webhooks.exists()


def listed(person):
    return digest(members.grants_of(person.member))


@pytest.mark.parametrize("way", ["delete", "change"])
def test_a_key_that_was_made_after_the_page_listed_them_is_not_taken_over(manager, leaver, made, way):
    client, url, before = manager.browser(), page_of(leaver, way), listed(leaver)
    assert f'value="{before}"' in client.get(url).text
    leaver.browser().post(f"{API}/keys", {"name": "later", "for_project": True})
    refused = text(submit(client, url, role="reviewer", hand_over=before))
    assert "this list has changed" in refused and "“later”" in refused
    assert leaver.member.project.members.filter(role="manager", active=True).count() == 2


@pytest.mark.parametrize("way", ["delete", "change", "api"])
def test_what_a_manager_made_can_be_taken_over(project, manager, leaver, made, way):
    client = manager.browser()
    if way == "api":
        client.delete(f"{API}/members/{leaver.member.pk}?hand_over=true")
    else:
        submit(client, page_of(leaver, way), role="reviewer", hand_over=listed(leaver))
    assert project.members.filter(role="manager", active=True).count() == 1
    assert made() == [200, 200, 200]
    assert project.webhooks.get().maker == manager.member
    assert text(client.get("/admin/projects/apikey/")).count('field-made_by">manager<') == 2


def test_nobody_takes_over_from_themselves(leaver):
    leaver.browser().post(f"{API}/keys", {"name": "script", "for_project": True})
    assert "Only another manager" in text(
        submit(leaver.browser(), page_of(leaver, "delete"), hand_over=listed(leaver))
    )
    assert leaver.actor.member.active


def test_what_an_account_made_stops_while_it_is_shut_out(operator, leaver, made):
    submit(operator, f"/admin/projects/user/{leaver.user.pk}/change/", is_active=None)
    assert made() == [401, 401, 409]


def test_a_former_operator_keeps_only_their_own_roles_and_no_password_link(operator, annotator, outsider):
    User.objects.filter(pk=annotator.user.pk).update(is_superuser=True, is_staff=True)
    client = signed_in(annotator.user)
    assert [client.get(f"/p/{slug}/settings").status_code for slug in ("reviews", "other")] == [200, 200]
    link = client.post(f"/admin/projects/user/{outsider.user.pk}/reset/").context["secret"]
    submit(operator, f"/admin/projects/user/{annotator.user.pk}/change/", is_superuser=None)
    assert list(annotator.user.memberships.values_list("project__slug", "role")) == [("reviews", "annotator")]
    assert Client().get(link).status_code == 409


def test_a_member_does_not_use_up_an_invitation(manager, annotator):
    link = invitations.to_project(manager.actor, "annotator")
    for person in (manager, annotator):
        assert signed_in(person.user).post(link).status_code == 302
    assert sign_up(link, "guest").status_code == 302


def test_an_archived_project_takes_no_new_members(manager, operator):
    link = invitations.to_project(manager.actor, "annotator")
    lifecycle.change(manager.actor, archived=True)
    assert "is archived" in text(sign_up(link, "guest"))
    assert manager.browser().post(f"{API}/invitations", {}).status_code == 409
    assert not User.objects.filter(username="guest").exists()
    assert operator.get("/p/reviews/settings").status_code == 200
    lifecycle.change(manager.actor, archived=False)
    assert sign_up(link, "guest").status_code == 302


def reset_links(address):
    mail.outbox.clear()
    Client().post("/accounts/password/reset/", {"email": address})
    return [re.search(r"/accounts/password/reset/key/\S+", each.body)[0] for each in mail.outbox]


def test_a_former_address_resets_no_password(operator, annotator):
    page = f"/admin/projects/user/{annotator.user.pk}/change/"
    submit(operator, page, email="old@example.org")
    (mailed,) = reset_links("old@example.org")
    submit(operator, page, email="New@example.org")
    assert reset_links("old@example.org") == []
    assert Client().get(mailed, follow=True).context["token_fail"]
    assert len(reset_links("new@example.org")) == 1


@pytest.mark.parametrize("change", ["password", "address", "shut out"])
def test_an_operators_password_link_ends_when_the_account_changes(operator, annotator, change):
    account = f"/admin/projects/user/{annotator.user.pk}"
    link = operator.post(f"{account}/reset/").context["secret"]
    assert Client().get(link).status_code == 200
    if change == "password":
        sent = {"oldpassword": PASSWORD, "password1": NEW_PASSWORD, "password2": NEW_PASSWORD}
        signed_in(annotator.user).post("/accounts/password/change/", sent)
    else:
        submit(
            operator,
            f"{account}/change/",
            {"email": "a@example.org"} if change == "address" else {"is_active": None},
        )
    assert "has changed since" in text(Client().get(link))


def test_an_account_from_single_sign_on_cannot_give_itself_a_password():
    user = User.objects.create_user("visitor", "visitor@example.org")
    (mailed,) = reset_links(user.email)
    SocialAccount.objects.create(user=user, provider="sso", uid="42")
    sent, stranger = {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD}, Client()
    assert stranger.post(stranger.get(mailed).url, sent).status_code == 409
    assert "single sign-on" in text(signed_in(user).post("/accounts/password/set/", sent))
    assert reset_links(user.email) == []
    assert not User.objects.get().has_usable_password()


def test_a_name_that_is_taken_is_refused_in_plain_words(operator, annotator):
    for page in (
        submit(operator, "/admin/projects/user/add/", username="Annotator"),
        sign_up(invitations.to_project(annotator.actor, "annotator"), "Annotator"),
    ):
        assert "one_user_a_name" not in text(page)
        assert 'aria-invalid="true"' in text(page)


def test_rows_from_the_first_release_learn_their_makers_from_the_log(project, manager, leaver, annotator):
    secrets = [
        person.browser().post(f"{API}/keys", {"name": "script", "for_project": True}).json()["secret"]
        for person in (manager, leaver)
    ]
    links = [invitations.to_project(person.actor, "manager", uses=9) for person in (manager, leaver)]
    password_link, removed = invitations.to_account(annotator.user), signed_in(leaver.user)
    # The first link's request is slow: it ends just as the second one is logged.
    first, second = project.events.filter(action="invitation.created").order_by("id")
    Invitation.objects.filter(maker=first.member).update(
        created_at=second.created_at - timedelta(microseconds=1)
    )
    project.keys.update(maker=None)
    Invitation.objects.update(maker=None, account_digest="")
    members.remove(manager.actor, leaver.member)
    project.members.update(lowered_at=None)

    (name,) = (each.stem for each in Path(migrations.__path__[0]).glob("*_read_makers_from_log.py"))
    for step in import_module(f"projects.migrations.{name}").Migration.operations:
        step.code(apps, None)
    assert [with_key(secret).get(API).status_code for secret in secrets] == [200, 401]
    assert [Client().get(link).status_code for link in (*links, password_link)] == [200, 409, 200]
    assert removed.post(links[0]).status_code == 403
