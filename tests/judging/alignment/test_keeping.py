"""What a judge rests on cannot be deleted from under it, and what it holds out is not read by the way."""

import pytest
from django.db.models import RestrictedError

from judging import connections
from judging.alignment import judges
from judging.models import Connection
from projects import jobs
from projects.errors import Conflict
from projects.lifecycle import erase_project
from projects.models import Project
from tests.forms import send, text
from tests.judging.helpers import connect, run, version_of


def test_a_judges_labeller_is_not_deleted_even_once_it_is_retired(bench):
    bench.run(rubric="Second.")
    labeller, client = bench.judge.labeller, bench.manager.browser()
    assert ">Delete<" not in text(client.get(labeller.get_absolute_url()))
    for _ in range(2):
        refusal = client.delete(f"/api/v1/projects/quiz/labellers/{labeller.pk}")
        assert refusal.status_code == 409 and "retire it" in text(refusal)
        judges.retire(bench.host, bench.judge)
    with pytest.raises(RestrictedError):
        labeller.delete()
    assert labeller.versions.count() == 2
    jobs.run_now(erase_project.enqueue(bench.project))
    assert not Project.objects.exists()


def test_the_question_before_deleting_a_labeller_lists_what_goes(bench):
    version = version_of(bench.project, connection=bench.version.connection)
    run(version, positions=range(3))
    page = text(bench.manager.browser().get(version.labeller.get_absolute_url()))
    assert "Its 1 version," in page and "its 3 answers" in page


def test_the_connection_that_a_judge_left_can_go_and_the_one_that_it_uses_cannot(bench):
    first, other = bench.run(), connect(bench.project, bench.model, name="other", model="other")
    second = judges.revise(bench.host, bench.judge, connection=other)
    with pytest.raises(Conflict, match="uses this connection"):
        connections.delete(other)
    with pytest.raises(RestrictedError):
        other.delete()
    connections.delete(first.connection)
    assert list(Connection.objects.all()) == [other] and bench.run() == second
    assert first.predictions.count() == 100


def test_the_models_tab_leaves_out_held_out_answers_and_says_so(bench):
    version = bench.run()
    page = bench.manager.browser().get(f"/p/quiz/models/versions/{version.pk}/answers")
    shown = {row.position for row in page.context["rows"]}
    assert shown and shown.isdisjoint(bench.held_out()) and "holds out from tuning" in text(page)


def test_two_managers_on_the_rubric_form_or_on_a_note_lose_nothing(bench):
    client, url = bench.manager.browser(), bench.page("/rubric")
    page = client.get(url)
    judges.revise(bench.host, bench.judge, rubric="A colleague's.")
    assert send(client, url, page, temperature="0.5").status_code == 302
    assert (bench.version.rubric, bench.version.settings["temperature"]) == ("A colleague's.", 0.5)
    assert (
        "Mine." in text(send(client, url, page, rubric="Mine.")) and bench.version.rubric == "A colleague's."
    )

    bench.run()
    url = bench.page("/items")
    page = client.get(url)
    assert send(client, url, page, note="First.").status_code == 302
    assert 'value="Second."' in text(send(client, url, page, note="Second."))
    refused = text(send(client, f"{url}?mark=none", page, note="Third."))
    assert "Nothing was saved" in refused and 'value="Third."' in refused
    assert bench.judge.marks.get().note == "First."


def test_a_form_from_before_a_judge_was_retired_or_set_up_is_refused(bench):
    client, url = bench.manager.browser(), bench.page("/rubric")
    editing = client.get(url)
    bench.submit("/retire")
    assert "may have been retired" in text(send(client, url, editing, rubric="Mine."))
    setting_up = client.get(bench.page())
    assert send(client, bench.page(), setting_up, rubric="First.").status_code == 302
    assert "has got a judge since" in text(send(client, bench.page(), setting_up, rubric="Second."))
    assert bench.version.rubric == "First."
