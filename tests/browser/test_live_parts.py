import pytest
from django.http import HttpResponse
from django.template import engines
from django.urls import path
from playwright.sync_api import expect

from projects import charts

pytestmark = [pytest.mark.browser, pytest.mark.urls(__name__)]

PAGE = """{% extends "base.html" %}{% load ui %}{% block content %}
<div id="part" {% if running %}data-refresh="0.05"{% endif %}>
  <details><summary>More</summary></details>{% if not running %}{% chart figure "Errors" %}{% endif %}
</div>{% endblock %}"""
state = {"running": True}


def job_page(request):
    figure = charts.figure([charts.bars("Errors", ["<b>a</b>"], [1], colour=charts.GOOD)])
    return HttpResponse(engines["django"].from_string(PAGE).render({**state, "figure": figure}))


urlpatterns = [path("", job_page)]


def test_a_part_refreshes_into_a_chart_that_follows_the_theme(visit, monkeypatch):
    page = visit(None, "/", color_scheme="light")
    page.get_by_text("More").click()
    monkeypatch.setitem(state, "running", False)
    bar = page.locator("plotly-chart .point path")
    expect(bar).to_have_css("fill", "rgb(23, 107, 62)")
    expect(page.locator("plotly-chart .xtick")).to_have_text("<b>a</b>")
    expect(page.locator("details")).to_have_attribute("open", "")
    page.emulate_media(color_scheme="dark")
    expect(bar).to_have_css("fill", "rgb(115, 214, 160)")


FOLLOWED = """{% extends "base.html" %}{% load ui %}{% block content %}
<p data-refresh="0.05">Count {{ count }}</p>
{% for name in names %}<section class="card"><h2>{{ name }}</h2>
  <details><summary>More on {{ name }}</summary></details>
  <div class="table-scroll" id="{{ name }}"><p class="nowrap">{{ count }}{% lorem 60 w %}</p></div>
  <form><input name="note" aria-label="Note on {{ name }}"><input type="hidden" name="seen" value="{{ count }}"></form>
</section>{% endfor %}{% chart figure "Errors" %}{% endblock %}"""
followed = {"count": 1, "names": ["first", "second"], "status": 200}


def followed_page(request):
    figure = charts.figure([charts.bars("Errors", [f"bar {followed['count']}"], [1], colour=charts.GOOD)])
    page = engines["django"].from_string(FOLLOWED).render({**followed, "figure": figure, "request": request})
    return HttpResponse(page, status=followed["status"])


urlpatterns.append(path("followed", followed_page, name="contracts"))


def test_a_followed_page_changes_around_what_the_person_is_doing(visit, monkeypatch):
    page = visit(None, "/followed")
    page.get_by_text("More on first").click()
    page.evaluate("document.getElementById('first').scrollLeft = 40")
    note = page.get_by_label("Note on second")
    note.fill("half a thought")
    monkeypatch.setitem(followed, "names", ["new", "first", "second"])
    monkeypatch.setitem(followed, "count", 2)

    expect(page.locator("h2")).to_have_text(["new", "first", "second"])
    expect(page.locator("plotly-chart .xtick")).to_have_text("bar 2")
    expect(page.locator("details[open]")).to_have_text("More on first")
    expect(page.locator("#first")).to_have_js_property("scrollLeft", 40)
    expect(note).to_have_value("half a thought")
    expect(note).to_be_focused()
    # A form in use goes on naming the values that the person saw, so a clash with another's edit is still caught.
    assert page.eval_on_selector_all("[name=seen]", "(all) => all.map((each) => each.value)") == [
        "2",
        "2",
        "1",
    ]

    page.evaluate("Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
    page.wait_for_timeout(500)  # for a reading that is under way
    readings = []
    page.on("request", lambda request: readings.append(request))
    page.wait_for_timeout(500)
    assert not readings

    monkeypatch.setitem(followed, "status", 204)
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("#held-back")).to_be_visible()
    expect(page.get_by_text("Count 2")).to_be_visible()


def test_a_followed_page_says_so_while_it_cannot_be_read(visit):
    page = visit(None, "/followed")
    page.context.set_offline(True)
    expect(page.locator("#out-of-date")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator("#out-of-date")).to_be_hidden()


TABLES = """{% extends "base.html" %}{% block content %}{% for kind in "ab" %}
<div class="table-scroll"><table{% if kind == "b" %} class="matrix"{% endif %}>
  <thead><tr>{% for column in "123456789" %}<th>Column{{ column }}</th>{% endfor %}</tr></thead>
  <tbody><tr>{% for column in "123456789" %}<td>{{ kind }}{{ column }}</td>{% endfor %}</tr></tbody>
</table></div>{% endfor %}{% endblock %}"""
urlpatterns.append(
    path("tables", lambda request: HttpResponse(engines["django"].from_string(TABLES).render()))
)


def test_on_a_phone_a_wide_table_stacks_and_a_matrix_scrolls(visit):
    page = visit(None, "/tables", viewport={"width": 390, "height": 800})
    expect(page.get_by_text("a9")).to_be_in_viewport(ratio=1)
    heading = page.get_by_text("a9").evaluate("(cell) => getComputedStyle(cell, '::before').content")
    assert heading.startswith('"Column9"')
    expect(page.locator(".table-scroll:has(.matrix)")).to_have_attribute("tabindex", "0")
