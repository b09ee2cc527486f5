"""Annotators' pages follow the person's language, and nothing else does."""

import re

import pytest
from django.test import Client
from django.utils import translation

from annotation.models import Request
from projects.access import Actor
from projects.accounts import invitations
from tests.annotation.crowd.study import Visitor, link_for, make_study
from tests.cast import join, make_project, with_key

pytestmark = pytest.mark.django_db
API = "/api/v1/projects/reviews"
RUSSIAN, ARABIC = ({"Accept-Language": code} for code in ("ru-RU,en;q=0.5", "ar-EG"))
# What these tests' people wrote, and names that are the same in every language.
THEIR_OWN = re.compile(
    r"Potato Site|Reviews|English|Español|JavaScript|API|coder|sentiment|Which is it|radio|pos|neg|Praise is Pos"
    r"|We keep|your answers|for research"
)


def english_in(reply):
    shown = re.sub(r"<(script|code|kbd)\b.*?</\1>", "", reply.text, flags=re.S)
    read_out = re.findall(r'(?:aria-label|title|data-confirm|placeholder)="([^"]*)"', shown)
    return re.findall(
        "[A-Za-z]{2,}", THEIR_OWN.sub("", " ".join([re.sub("<[^>]*>|&\\w+;", " ", shown), *read_out]))
    )


@pytest.mark.parametrize(("headers", "start"), [(RUSSIAN, '"ru" dir="ltr"'), (ARABIC, '"ar" dir="rtl"')])
def test_annotators_pages_are_translated_whole(headers, start):
    project = make_project()
    coder, visitor = join(project, "coder").browser(), Client()
    own = [
        "/",
        *(f"/p/reviews/{page}" for page in ("annotate", "settings", "annotate/codebook", "annotate/rounds")),
    ]
    replies = [coder.get(page, headers=headers, follow=True) for page in [*own, "/accounts/password/change/"]]
    link = invitations.to_project(Actor.host(project), "annotator")
    replies += [visitor.get(page, headers=headers) for page in ("/accounts/login/", link)]
    assert {each.status_code for each in replies} == {200}
    replies += [
        coder.get(page, headers=headers) for page in ("/nowhere", "/p/reviews/items", "/invite/spent")
    ]
    for reply in replies:
        assert f"<html lang={start}>" in reply.text
        assert not english_in(reply), reply.request["PATH_INFO"]
        assert "Accept-Language" in reply["Vary"]


def test_a_crowd_worker_chooses_a_language_and_keeps_it_to_the_end():
    worker = Visitor(make_study())
    assert not english_in(worker.client.get(link_for(worker.project, "w1"), headers=ARABIC))
    worker.begin()
    chosen = worker.client.post("/language", {"language": "ru", "next": "/"}, format="multipart")
    assert chosen.url == "/"
    for step in ("consent", "practice", "end"):
        page = worker.go_to(step).client.get("/", headers=ARABIC, follow=True)
        assert '<html lang="ru"' in page.text and english_in(page) == ["DONE"] * (step == "end")
    script = worker.client.get(re.search(r'src="(/language/ru\.js\?v=\w+)"', page.text)[1])
    assert "immutable" in script["Cache-Control"] and "Stop trying" in script.text


def test_managers_pages_stay_english_with_their_numbers():
    manager = join(make_project(), "boss", "manager")
    manager.label({"sentiment": "pos"}, limit=2)
    browser = manager.browser()
    for page in ("/p/reviews/overview", "/p/reviews/settings", "/p/reviews/preview", "/admin/"):
        text = browser.get(page, headers=RUSSIAN, follow=True).text
        assert re.search('<html lang="en', text) and not re.search("[а-я]", text), page
    assert "Разметка" in browser.get("/p/reviews/annotate", headers=RUSSIAN).text
    assert translation.get_language() == "en-gb"


def test_only_a_pages_own_calls_are_answered_in_its_language():
    coder = join(make_project(), "coder")
    task = coder.label({"sentiment": "pos"}, limit=1)[0]
    program = with_key(coder.key())

    def refusal(headers):
        return program.post(f"{API}/skips", {"request": task["request"]}, headers=headers).json()["error"]

    assert refusal(RUSSIAN) == {"code": "conflict", "message": "You have already answered this item."}
    assert refusal({"X-Page-Language": "ru"}) == {
        "code": "conflict",
        "message": "Вы уже ответили на этот элемент.",
    }
    assert refusal({"X-Page-Language": "../de"}) == refusal({})
    assert not Request.objects.exclude(reason="")


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("ru", {1: "1 элемент", 3: "3 элемента", 11: "11 элементов", 21: "21 элемент", 112: "112 элементов"}),
        ("ar", {1: "عنصر واحد", 2: "عنصران", 7: "7 عناصر", 11: "11 عنصرًا", 100: "100 عنصر"}),
        ("es", {1: "1 elemento", 2: "2 elementos"}),
    ],
)
def test_a_count_has_its_languages_plural(language, forms):
    with translation.override(language):
        said = {n: translation.ngettext("%(count)s item", "%(count)s items", n) % {"count": n} for n in forms}
    assert said == forms
