"""The client against a live server. Every call and reply is also checked against the OpenAPI document."""

import inspect
import re
import shlex
import time
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest

import potato_client
from certification.bundle.archive import opened
from certification.bundle.checking import check
from potato_client import Project, command
from projects import jobs
from projects.access import Actor
from projects.accounts import keys
from tests.api_document import check_exchange
from tests.cast import SENTIMENT, join, make_project
from tests.certification.studies import Lab, reviews
from tests.certification.test_release_check import versions
from tests.fake_model import FakeModel
from tests.judging.alignment.criteria import CRITERIA, GRID, both
from tests.judging.helpers import connect
from tests.site import ROOT

MANUAL = (ROOT / "docs/client.md").read_text(encoding="utf-8")


@pytest.fixture
def site(live_server, monkeypatch, tmp_path):
    """An empty project, whose jobs run whenever the client pauses. `operations` are those that it has called."""
    project, operations = make_project(items=0, schemes=()), set()
    hooks = {"response": [lambda reply: operations.add(check_exchange(reply))]}
    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, event_hooks=hooks, trust_env=False))
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: jobs.drain(project))
    for module in ("jobs", "transport", "project"):
        monkeypatch.setattr(f"potato_client.{module}.time", clock)
    monkeypatch.setenv("POTATO_URL", live_server.url)
    monkeypatch.setenv("POTATO_API_KEY", keys.create(Actor.host(project), "notebook", member=None)[1])
    monkeypatch.chdir(tmp_path)
    return SimpleNamespace(project=project, operations=operations, clock=clock)


def test_the_manuals_notebook_and_build(site, monkeypatch, tmp_path, capsys):
    rows = reviews(240)
    frame = pd.DataFrame(
        {"id": row["id"], "text": row["text"], "shop": "ab"[n % 2]}
        | {"guess": row["guess"]["label"], "confidence": row["guess"]["confidence"]}
        for n, row in enumerate(rows)
    )
    before, after = re.findall(r"```python\n(.*?)```", MANUAL, re.S)[:2]
    notebook = {"reviews": frame}
    exec(before, notebook)
    project, lab = notebook["project"], Lab(site.project, {row["id"]: row for row in rows})
    lab.people = [join(site.project, "annotator")]
    project.run("llm")
    lab.advance()
    assert project.estimates("shares").empty
    assert command.main(["shares", "--label=pos", "--floor=0.1"]) == 3

    reader = keys.create(lab.host, "ci", member=None, read_only=True)[1]
    line = re.search(r"^potato-check (.*)", MANUAL, re.M)[1].replace("$GITHUB_STEP_SUMMARY", "summary.md")
    with monkeypatch.context() as patch:
        patch.setenv("POTATO_API_KEY", reader)
        patch.setattr(site.clock, "sleep", lambda _: lab.finish())  # people label while the build waits
        assert command.main(shlex.split(line)) == 0
        assert [command.main(["shares", "--label=pos", f"--floor={each}"]) for each in (0.6, 0.9, 80)] == [
            3,
            4,
            1,
        ]
    assert "So it is at least 40%." in " ".join((tmp_path / "summary.md").read_text().split())

    exec(after, notebook)
    assert "with 90% intervals from 60 blind items" in capsys.readouterr().out
    estimates, table = notebook["estimates"], notebook["table"]
    drawn = table[table.sampled]
    overall = estimates[estimates.name.isna()].set_index("label").estimate
    assert ((drawn.human == "pos") / drawn.inclusion_probability).sum() / 240 == pytest.approx(overall["pos"])
    assert set(estimates.name.dropna()) == {"a", "b"}
    pd.testing.assert_frame_equal(table[list(frame)], frame)
    assert project.labels().sentiment.count() == len(project.answers()) == 60
    with opened(tmp_path / "bundle.zip") as folder:
        assert check(folder).problems == []
    monkeypatch.setattr("potato_client.transport.PAGE", 100)
    assert [item["id"] for item in project.pages("items")] == frame.id.tolist()
    assert "GET /api/v1/projects/{slug}/contracts/{contract_id}/check" in site.operations


def test_a_difference_blocks_a_release_and_its_figures_come_as_a_frame(site, capsys):
    rows = list(versions(300, {"A": 9, "B": 3, "C": 9}))
    project, lab = Project(progress=False), Lab(site.project, {row["id"]: row for row in rows})
    project.add_items(rows)
    project.add_scheme("sentiment", ["pos", "neg"])
    project.add_predictions("llm", "guess")
    terms = {"by": "version", "group": "B", "baseline": "A", "label": "pos", "better": "higher", "items": 40}
    project.add_contract("b-against-a", "difference", "sentiment", **terms)
    lab.people = [join(site.project, "annotator")]
    lab.advance()
    lab.finish()
    assert command.main(shlex.split(re.search(r"^potato-check (b-against-a.*)", MANUAL, re.M)[1])) == 4
    assert capsys.readouterr().out.startswith("Failed: For the project's 300 items and more like them")
    found = project.estimates("b-against-a").set_index("name").estimate
    assert found["(difference)"] == pytest.approx(found["B"] - found["A"]) == pytest.approx(-0.6)


def test_frames_go_to_a_stream_and_its_days_come_back(site, monkeypatch):
    monkeypatch.setattr("potato_client.project.ITEMS_A_POST", 25)
    project, frame = Project(), pd.DataFrame(versions(60, {"A": 9, "B": 3, "C": 9}))
    project.add_scheme("sentiment", ["good", "bad"])
    project.add_predictions("llm", "guess")
    project.call("POST", "stream", {"scheme": "sentiment", "labeller": "llm", "columns": ["version"]})
    frame["guess"] = frame.guess.map({"pos": "good", "neg": "bad"})
    assert project.send(frame[:30])["added"] == 30
    assert project.send(frame) == {
        "added": 30,
        "already_present": 30,
        "withdrawn": 0,
        "ids": frame.id.tolist(),
    }
    jobs.drain(site.project)
    assert project.days("good", column="version", value="B")[["items", "raw"]].values.tolist() == [[20, 0.3]]
    assert command.main(shlex.split(re.search(r"^potato-check (--stream.*)", MANUAL, re.M)[1])) == 3


def test_a_judges_scorecard_verdicts_and_file_name_one_version(site):
    project = Project(progress=False)
    project.add_items([{"id": n, "text": f"text {n}"} for n in range(3)])
    project.add_scheme("q", type="rubric_eval", options=GRID)
    with FakeModel(both) as model:
        connection = connect(site.project, model).name
        version = project.call("POST", "judges", {"scheme": "q", "connection": connection})["version"]
        project.run("Judge of q")
        assert project.save_judge("q", "judge.json", version) == version and len(model.calls) == 3
        with potato_client.Judge("judge.json", http=httpx.Client(event_hooks={})) as judge:
            said = [judge({"text": f"text {n}"})["q.solved"].label for n in range(3)]
    assert project.labels(version=version)["q.solved.judge"].tolist() == said == ["1", "3", "3"]
    assert project.scorecard("q")[["scheme", "version"]].values.tolist() == [
        [name, version] for name in CRITERIA
    ]


def test_a_lost_reply_imports_once(site):
    sent = []

    class Lossy(httpx.HTTPTransport):
        def handle_request(self, request):
            reply = super().handle_request(request)
            if request.method == "POST":
                sent.append(reply.headers.get("Idempotent-Replayed"))
                if len(sent) == 1:
                    reply.close()
                    raise httpx.ReadError("The connection was reset.")
            return reply

    frame = pd.DataFrame(
        {"post": ["Très bon 👍", "=1+1"], "stars": [0.1 + 0.2, None]}, index=pd.Index([7, 8], name="id")
    )
    with httpx.Client(transport=Lossy()) as http:
        assert Project(http=http).add_items(frame, text_column="post")["added"] == 2
    assert sent == [None, "true"] and site.project.jobs.filter(kind="import").count() == 1
    stored = dict(site.project.items.values_list("external_id", "fields"))
    assert (stored["7"]["post"], stored["7"]["stars"], stored["8"]["post"]) == (
        "Très bon 👍",
        0.1 + 0.2,
        "=1+1",
    )


def test_each_refusal_has_its_own_error(site):
    project = Project(progress=False)
    project.add_items(reviews(30))
    project.add_scheme(SENTIMENT["name"], SENTIMENT["labels"])
    with pytest.warns(potato_client.PotatoWarning, match="no random sample"):
        project.analysis_table()
    project.add_predictions("llm", "guess")
    project.add_contract("c", "ppi", "sentiment")
    own = Project(key=join(site.project, "boss", "manager").key())
    for error, message, call in [
        ("Unauthorized", "key", lambda: Project(key="wrong").labels()),
        ("Forbidden", "manager", lambda: Project(key=join(site.project, "ann").key()).labels()),
        ("NotFound", "no such project", lambda: Project(slug="other").labels()),
        ("NotFound", "The contracts: c.", lambda: project.status("d")),
        ("Invalid", "no rows", lambda: project.add_items(pd.DataFrame())),
        ("JobStopped", "failed.*body", lambda: project.add_items(reviews(1), text_column="body")),
        ("StillRunning", "Is a worker running", lambda: Project(job_timeout=0).answers()),
        ("NeedsConfirmation", "confirm=True", own.labels),
    ]:
        with pytest.raises(getattr(potato_client, error), match=message):
            call()
    assert len(own.labels(confirm=True)) == 30
    job = project.job(project.call("POST", "bundles")["id"])
    job.cancel()
    with pytest.raises(potato_client.JobStopped, match="cancelled"):
        job.wait()
    with pytest.raises(potato_client.Invalid) as raised:
        project.add_items(reviews(1), txt_column="text")
    assert (raised.value.status, raised.value.code, list(raised.value.fields)) == (
        400,
        "invalid",
        ["txt_column"],
    )


def test_the_manual_names_every_method_option_and_error():
    methods = [name for name, _ in inspect.getmembers(Project, inspect.isfunction) if name[0] != "_"]
    options = re.findall(r"--[\w-]+", command.parser().format_usage())
    errors = set(potato_client.__all__) - {"ApiError", "Job"}
    assert [name for name in (*methods, *options, *errors) if f"`{name}" not in MANUAL] == ["close"]


def test_accidents_are_put_right_once_they_are_confirmed(site):
    project = Project(progress=False)
    project.add_items([{"id": number, "text": f"text {number}"} for number in (1, 2, 12)])
    join(site.project, "careless")
    with pytest.raises(potato_client.NeedsConfirmation, match="1 item will leave"):
        project.withdraw("12")
    assert project.withdraw(pd.Series([1, 2]), confirm=True)["size"] == 2
    project.bring_back([2], confirm=True)
    project.correct(2, {"text": "mended"}, confirm=True)
    project.erase("12", confirm=True)
    assert [each["id"] for each in project.pages("items")] == ["2"]
    assert project.reject("careless", since=datetime(2020, 1, 1, tzinfo=UTC), confirm=True)["since"]
    project.undo_rejection("careless")
    project.erase_identity("careless", confirm=True)
    assert "careless" not in str(list(project.pages("members")))
