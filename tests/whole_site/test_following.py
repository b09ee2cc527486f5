"""Pages that follow changes by themselves."""

from django.urls import resolve

from annotation.models import Exposure
from potato_site.following import FOLLOWED
from tests.whole_site.addresses import ADDRESSES
from tests.whole_site.world import SLUG, markers_in

UNASKED = {"X-Following": "unasked"}


def test_following_a_page_reveals_nothing_that_its_reader_did_not_ask_for(world):
    ids, browser = world.ids | {"slug": SLUG}, world.people["manager"].browser()
    urls = [each.url(ids) for each in ADDRESSES if each.method == "GET" and each.names() <= ids.keys()]
    names = {
        url: resolve(url.partition("?")[0]).view_name
        for url in urls
        if url == "/" or url.startswith(("/p/", "/admin/"))
    }
    assert set(names.values()) >= FOLLOWED

    before, held = Exposure.objects.count(), []
    for url in (url for url, name in names.items() if name in FOLLOWED):
        reply = browser.get(url, headers=UNASKED)
        assert not markers_in(reply.text), url
        held += [url] * (reply.status_code == 204)
    assert Exposure.objects.count() == before

    review = f"/p/{SLUG}/review"
    assert review in held and "data-follow" in browser.get(review).text
    assert browser.get(review, headers=UNASKED).status_code == 200


def test_the_reply_to_a_form_is_not_followed_and_a_message_waits_for_its_own_tab(world):
    browser, worker = world.people["manager"].browser(), f"/p/{SLUG}/settings/workers/{world.ids['worker']}"
    shown_once = browser.post(worker, {"return_code": ""}, format="multipart").text
    assert 'id="return-code"' in shown_once and "data-follow" not in shown_once
    browser.post(worker, {"readmit": ""}, format="multipart")
    assert "They can go on" not in browser.get(worker, headers=UNASKED).text
    assert "They can go on" in browser.get(worker).text
