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
