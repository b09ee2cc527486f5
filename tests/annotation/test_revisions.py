from annotation.models import Answer
from tests.cast import SENTIMENT, edit_scheme, join, make_project

API = "/api/v1/projects/reviews"


def test_a_revision_that_names_an_old_version_is_refused_and_one_that_names_none_is_not(annotator):
    client, task = annotator.browser(), annotator.next()
    assert task["version"] is None

    def send(value, **more):
        return client.post(
            f"{API}/answers", {"request": task["request"], "values": {"sentiment": value}, **more}
        )

    version = send("pos").json()["version"]
    assert client.get(f"{API}/requests/{task['request']}").json()["version"] == version
    for _ in range(2):
        assert send("pos", notes={"sentiment": "sure"}, revise=True, version=version).status_code == 200
    assert send("neg", revise=True, version=version).status_code == 409
    assert Answer.objects.labels().get().note == "sure"
    assert send("neg", revise=True).status_code == 200


def test_revising_one_question_does_not_answer_another_under_its_new_meaning(db):
    project = make_project(schemes=[SENTIMENT, {"name": "comment", "type": "text"}])
    person, scheme = join(project, "coder"), project.schemes.get(name="sentiment")
    person.answer(task := person.next(), {"sentiment": "pos", "comment": "first"})
    edit_scheme(scheme, meaning_changed=True, description="Is the writer glad?")
    for sentiment, present in (("pos", {"comment"}), ("neg", {"comment", "sentiment"})):
        person.answer(
            task, {"sentiment": sentiment, "comment": "second"}, revise=True, codebook={"sentiment": 2}
        )
        assert set(Answer.objects.labels().present().values_list("scheme__name", flat=True)) == present
