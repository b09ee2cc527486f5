"""Builds the demo's projects through the same functions as the pages.

Simulated annotators label them. They have no account, and certificates and cards say that they are simulated.
"""

import random
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta

from django.utils import timezone

from annotation import labelling
from annotation.answers import Submission
from annotation.importing import answers
from annotation.models import Request, Visibility
from annotation.options import Suggestions
from certification import contracts
from certification.engine.jobs import pass_now
from certification.solo import study
from certification.solo.options import Solo
from certification.streams import actions as streams
from certification.streams import posting
from certification.streams.jobs import announce_items, stream_pass
from judging import labellers, predictions, runs
from judging.alignment import judges
from judging.asking.criteria import CriteriaVerdict
from judging.asking.prompts import Verdict
from judging.connections import save_connection
from judging.error_analysis import categories, notes
from judging.error_analysis.jobs import store_filings
from judging.models import Connection, Labeller
from judging.models.alignment import DEFAULT_REFERENCE, Judge
from potato_site.demo import agent, showcases, traffic
from potato_site.demo.showcases import MODEL, Showcase
from projects import jobs
from projects.access import Actor
from projects.accounts import members
from projects.importing import ImportReport
from projects.models import Member, Project, Role, User
from projects.options import About, Layout
from projects.schemes import Value

SLIP_RATE = 0.05

Sheet = Mapping[str, Value]  # one annotator's answers, by item id
WRITTEN = "The texts are model-written and model-labelled."
LABELLED = f"{WRITTEN} The annotators named “simulated” are not people."
RECORDED = f"The machine answers were recorded from {MODEL}; no model is running."


def team(project: Project, size: int, *, active: bool = False) -> list[Member]:
    return [
        project.members.create(name=f"simulated-{number}", active=active, attributes={"simulated": True})
        for number in range(1, size + 1)
    ]


def answer_engine_requests(project: Project, labels: Sheet) -> None:
    """Have two simulated annotators take turns at the engine's requests until it has none left."""
    members = team(project, 2, active=True)
    pass_now(project)
    while _answer_requests(members, labels):
        pass_now(project)
    project.members.filter(pk__in=[member.pk for member in members]).update(active=False)


def _answer_requests(members: Sequence[Member], labels: Sheet) -> int:
    answered, working = 0, deque(map(Actor.of, members))
    while working:
        actor = working.popleft()
        if task := labelling.next_task(actor):
            labelling.submit(
                actor, Submission(task["request"], {actor.schemes[0].name: labels[task["item"]["id"]]})
            )
            answered += 1
            working.append(actor)
    return answered


def with_slips(labels: Mapping[str, str], seed: int) -> Sheet:
    rng, names = random.Random(seed), sorted(set(labels.values()))
    return {
        item: rng.choice([name for name in names if name != label]) if rng.random() < SLIP_RATE else label
        for item, label in labels.items()
    }


def span_sheets(rows: Iterable[Mapping[str, str]]) -> list[Sheet]:
    sheets: dict[str, dict[str, list[dict[str, object]]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        span = {
            "start": int(row["start"]),
            "end": int(row["end"]),
            "label": row["label"],
            "text": row["text"],
        }
        sheets[row["annotator"]][row["id"]].append(span)
    return list(sheets.values())


def label_everything(project: Project, sheets: Sequence[Sheet]) -> None:
    """Have one simulated annotator a sheet answer every item blind. The first also answers the open requests."""
    scheme, layout, given = project.schemes.get(), Layout.of(project), []
    members = team(project, len(sheets))
    if project.requests.filter(status=Request.Status.OPEN).exists():
        _answer_requests(members[:1], sheets[0])
    for member, sheet in zip(members, sheets, strict=True):
        for item in project.corpus().exclude(answers__member=member):
            value = scheme.question.clean(sheet[item.external_id], layout.visible(item.fields))
            given.append(answers.Imported(item.pk, member, scheme, value, Visibility.BLIND.value))
    answers.store(project, given, ImportReport())
    answers.settle(project)


def build(visitor: User) -> None:
    for showcase, set_up in SET_UPS:
        project = showcase.load()
        set_up(showcase, Actor.host(project, "demo")).save(project)
        members.enrol(Actor.host(project, "demo"), visitor, Role.MANAGER)


def _to_certify(showcase: Showcase, host: Actor) -> About:
    _contract(showcase, host, error=0.15)  # room for a few slips of the finger
    pass_now(host.project)
    return About(
        purpose="Label for about five minutes, until the contract under See results › Contracts is met.",
        origin=f"{WRITTEN} {RECORDED}",
    )


def _finished(showcase: Showcase, host: Actor) -> About:
    _fix_draws(host.project)
    _contract(showcase, host, error=0.1)
    contracts.save(host, host.schemes[0], "ppi", {}, name="prevalence")
    answer_engine_requests(host.project, showcase.labels())
    return About(
        purpose="See results › Contracts has its certificate and its export bundle.",
        origin=f"{LABELLED} {RECORDED}",
    )


def _judged(showcase: Showcase, host: Actor) -> About:
    _fix_draws(host.project)
    judge = _judge(showcase, host, DEFAULT_REFERENCE)
    label_everything(host.project, [with_slips(showcase.labels(), seed) for seed in range(3)])
    judges.show_inline(host, judge, shown=True)
    return About(
        purpose="Use a model › Judge compares two rubrics, and shows where each goes wrong.",
        origin=f"{LABELLED} {RECORDED}",
    )


def _spans(showcase: Showcase, host: Actor) -> About:
    label_everything(host.project, span_sheets(showcase.rows("spans.csv")))
    return About(
        purpose="See results › Agreement tells disputes over boundaries from disputes over types.",
        origin=LABELLED,
    )


def _solo(showcase: Showcase, host: Actor) -> About:
    judge = _judge(showcase, host, reference_size=0)
    Suggestions(display="after_label").save(host.project)
    Solo(target=0.8).save(host.project)
    study.start(host, judge.scheme, _recorded_connection(host.project))
    return About(
        purpose="Label beside the model, then hand the rest over to it under Label › Solo.",
        origin=f"{WRITTEN} {RECORDED}",
    )


def _monitored(showcase: Showcase, host: Actor) -> About:
    project, people = host.project, team(host.project, 2, active=True)
    _fix_draws(project)
    columns = {"field": "verdict", "confidence_field": "confidence"}
    labellers.define(project, "simulated judge", "static", settings=columns)
    streams.start(
        host,
        scheme="reply",
        labeller="simulated judge",
        daily_budget=40,
        daily_items=traffic.ITEMS_A_DAY,
        columns=["version", "channel"],
    )
    labels: dict[str, str] = {}
    for day, items in enumerate(traffic.days()):
        labels |= {fields["id"]: label for fields, label in items}
        posting.post(
            project, [fields for fields, _ in items], timezone.now() - timedelta(days=traffic.DAYS - day)
        )
        jobs.run_now(stream_pass.enqueue(project, key=""))
        _answer_requests(people, labels)
        jobs.run_now(stream_pass.enqueue(project, key=""))
    project.members.filter(pk__in=[member.pk for member in people]).update(active=False)
    return About(
        purpose="See results › Monitor shows a bad release that the judge alone would miss.",
        origin=f"{LABELLED} The traffic and the judge’s verdicts are simulated too.",
    )


def _agent(showcase: Showcase, host: Actor) -> About:
    project, cases, rng = host.project, agent.cases(), random.Random(0)
    _fix_draws(project)
    posting.add_received(project, {case.fields["id"]: case.fields for case in cases})
    jobs.run_now(announce_items.enqueue(project, key=""))
    _simulate_judges(host, [agent.with_slips(case.answers, rng, 0.3) for case in cases])
    pairs = host.scheme("better")
    of_emails = labellers.define(
        project, "simulated judge of emails", "static", settings={"field": "verdicts"}, schemes=[pairs]
    )
    if run := runs.start(labellers.current_version(of_emails, pairs)):
        jobs.run_now(run.job)
    contracts.save(host, pairs, "win_rates", {"items": 45}, name="leaderboard")
    pass_now(project)
    by_id = {case.fields["id"]: case for case in cases}
    for member in team(project, 2, active=True):
        actor = Actor.of(member)
        task = labelling.next_task(actor)
        while task:
            case = by_id[task["item"]["id"]]
            given = agent.with_slips(case.answers, rng, SLIP_RATE)
            sent = Submission(task["request"], given, agent.notes_on(case, given, rng))
            task = labelling.submit(actor, sent)["next"]
        project.members.filter(pk=member.pk).update(active=False)
    pass_now(project)
    _simulate_categories(host, {name: case.fault for name, case in by_id.items()})
    return About(
        purpose="Mark steps on the Label tab. Use a model › Judge has a scorecard and failure categories, and "
        "See results › Contracts a leaderboard.",
        origin=f"{LABELLED} The traces and notes come from templates. The judges’ verdicts and the categories are "
        "simulated too.",
    )


def _simulate_categories(host: Actor, faults: Mapping[str, str]) -> None:
    """A category for each fault, with the items that were made to have it and that have a note."""
    known = {
        fault: categories.save(host, name=fault.capitalize(), description=description)
        for fault, (description, _) in agent.FAILURES.items()
    }
    ids = dict(host.project.items.values_list("pk", "external_id"))
    found = {pk: (each, {known[faults[ids[pk]]].pk}) for pk, each in notes.read(host.project).items.items()}
    store_filings(host.project, list(known.values()), found)


def _simulate_judges(host: Actor, verdicts: Sequence[Mapping[str, Value]]) -> None:
    """A judge of the first error and one of the rubric, with these answers to the items in their order."""
    connection = save_connection(host.project, "simulated", provider="recorded", model="simulated")
    rubric = [scheme for scheme in host.schemes if scheme.question.grid]
    for first, *others in ([host.scheme("first_error")], rubric):
        judge = judges.create(
            host, first, connection, "Follow the policy in step 1.", None, agent.TRACES, others
        )
        run = runs.start(labellers.current_version(judge.labeller, first))
        assert run is not None
        results = []
        for pk, position in host.project.items.values_list("pk", "position"):
            each = {scheme.name: Verdict(verdicts[position][scheme.name]) for scheme in (first, *others)}
            results.append((pk, position, CriteriaVerdict(each[first.name].value, criteria=each)))
        predictions.save(run, results)
        jobs.run_now(run.job)


def _contract(showcase: Showcase, host: Actor, *, error: float) -> None:
    rubric, connection = showcase.prompts[0].rubric, _recorded_connection(host.project)
    labeller = labellers.define(
        host.project, "recorded", "llm", connection=connection, rubric=rubric, settings=showcase.settings
    )
    _play(showcase, labeller)
    contracts.save(host, host.schemes[0], "selective_risk", {"error": error}, name="accuracy")


def _judge(showcase: Showcase, host: Actor, reference_size: int) -> Judge:
    rubric, connection = showcase.prompts[0].rubric, _recorded_connection(host.project)
    judge = judges.create(host, host.schemes[0], connection, rubric, showcase.settings, reference_size)
    _play(showcase, judge.labeller)
    return judge


def _recorded_connection(project: Project) -> Connection:
    return save_connection(project, "recorded", provider="recorded", model=MODEL)


def _play(showcase: Showcase, labeller: Labeller) -> None:
    for number in range(len(showcase.prompts)):
        showcases.play_recording(showcase.recording(number), showcase.version(number, labeller))
    labeller.versions.filter(answered=0).delete()  # the one that it was made with, before its examples


def _fix_draws(project: Project) -> None:
    """Fix the seed, so that simulated work is the same in every demo. Not for projects where the visitor labels."""
    project.seed = "demo-4"  # it puts the judge's examples in the tuning part
    project.save(update_fields=["seed"])


SET_UPS: tuple[tuple[Showcase, Callable[[Showcase, Actor], About]], ...] = (
    (showcases.OUTINGS, _to_certify),
    (showcases.QUESTIONS, _finished),
    (showcases.REPLIES, _judged),
    (showcases.DIARIES, _spans),
    (showcases.FEEDBACK, _solo),
    (showcases.SUPPORT, _monitored),
    (showcases.AGENT, _agent),
)
