"""What people do to a project. To add an action, write a function under `@action`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from annotation.review import cases
from projects.digests import toss
from tests.cast import join
from tests.certification.otlp import spans
from tests.histories import corpus
from tests.histories.corpus import MEANINGS, MODELS, SCHEMES
from tests.histories.openings import NORTH_AND_SOUTH
from tests.histories.world import SAMPLES

MOST_ITEMS, MOST_CONTRACTS = 400, 3  # to keep a history quick
TESTS = ("calibrate", "certify")
SKIPS = {
    "nothing": lambda item: False,
    "hard items": lambda item: item.doubt["toxic"] > 0.9,
    "one in five": lambda item: toss(item.id, 0.2),
    "four in five": lambda item: toss(item.id, 0.8),
}
TERMS = {
    "selective_risk": [
        {"error": error, "scope": scope}
        for error in (0.1, 0.2, 0.3)
        for scope in ("accepted", "accepted", "dataset")
    ],
    "ppi": [{}, {"items": 30}, {"items": 60}, {"items": 80, "by": "outlet"}, {"max_width": 0.2}],
    "groups": [{"by": "outlet", "items": 40}, {"by": "outlet", "label": "yes", "items": 70}],
    "difference": [
        NORTH_AND_SOUTH | {"items": 40},
        NORTH_AND_SOUTH | {"items": 70, "about": "items", "better": "lower", "margin": 0.2},
        NORTH_AND_SOUTH | {"items": 40, "paired": "story"},
    ],
    "regression": [
        {"label": "yes", "predictors": ["outlet"], "items": 60, "about": "items"},
        {"label": "yes", "predictors": ["outlet"], "items": 40, "model": "linear", "cluster": "story"},
    ],
}


@dataclass(frozen=True)
class Action:
    function: Callable
    weight: int
    when: Callable
    choices: dict


ACTIONS: dict[str, Action] = {}


def action(weight, when=lambda world: True, **choices):
    """Each of `choices` lists an argument's values, or is a function of the world that does.

    The action is on offer `when` the world allows and each argument has a value.
    """

    def register(function):
        ACTIONS[function.__name__] = Action(function, weight, when, choices)
        return function

    return register


def choose(world, pick):
    """The next step, as an action's name and its arguments. `pick` takes one of a list."""
    offered = {}
    for name, each in ACTIONS.items():
        choices = {key: values(world) if callable(values) else values for key, values in each.choices.items()}
        if each.when(world) and all(choices.values()):
            offered[name] = choices
    name = pick([name for name in offered for _ in range(ACTIONS[name].weight)])
    return name, {key: pick(list(values)) for key, values in offered[name].items()}


def contracts_where(holds=lambda standing: True):
    return lambda world: [name for name, standing in world.standings().items() if holds(standing)]


def there_is_work(world):
    return world.waiting().exists()


# Items


@action(
    4,
    lambda world: len(world.items) < MOST_ITEMS,
    size=(1, 2, 12, 60, 100, 150),
    share=(0.05, 0.3, 0.6),
    error=(0.01, 0.05, 0.12, 0.22),
    ranked=(True, True, False),
)
def import_items(world, size, share, error, ranked):
    items = corpus.make_items(world.rng, len(world.items), size, share=share, error=error, ranked=ranked)
    world.items |= {item.id: item for item in items}
    world.finished(world.call("post", "imports/items", {"items": [item.fields for item in items]}))


@action(1, scheme=SCHEMES, items=("any", "easy", "hard"), size=(5, 40), blind=(False, True))
def import_labels(world, scheme, items, size, blind):
    """Labels from outside the team. Only "any" is like a random sample."""
    ranked = sorted(world.live, key=lambda item: item.doubt[scheme], reverse=items == "hard")
    chosen = world.some(ranked, size) if items == "any" else ranked[:size]
    rows = [item.fields | {scheme: world.truth(item.id, scheme)} for item in chosen]
    body = {"items": rows, "labels": [scheme], "annotator": f"agency-{next(world.numbers)}", "blind": blind}
    world.finished(world.call("post", "imports/items", body))


# Streams


def streaming(world):
    return world.project.streams.filter(stop=None).exists()


@action(1, lambda world: not streaming(world), scheme=SCHEMES, budget=(8, 50), error=(0.15, 0.3))
def start_a_stream(world, scheme, budget, error):
    if scheme not in world.labellers:
        change_the_labeller(world, scheme, "good")
    terms = {"daily_budget": budget, "daily_items": 120, "error": error, "columns": ["outlet"]}
    world.call("post", "stream", terms | {"scheme": scheme, "labeller": f"{scheme}-model"})


@action(
    8, lambda world: streaming(world) and len(world.items) < MOST_ITEMS, size=(1, 25, 80), error=(0.01, 0.22)
)
def post_items(world, size, error, days_ago=0):
    """The post is sent twice, as after a lost reply."""
    items = corpus.make_items(world.rng, len(world.items), size, share=0.3, error=error, ranked=True)
    world.items |= {item.id: item for item in items}
    body = {"items": [item.fields for item in items], "at": timezone.now() - timedelta(days=days_ago)}
    assert [world.call("post", "stream/items", body)["added"] for _ in range(2)] == [size, 0]


@action(1, lambda world: len(world.items) < MOST_ITEMS, size=(1, 25))
def send_traces(world, size):
    """Each item's columns are the attributes of a root span. The request is sent twice, as after a lost reply."""
    world.call("patch", "settings", {"traces": {"wait_seconds": 0}})
    sent = []
    for number, item in enumerate(
        corpus.make_items(world.rng, len(world.items), size, share=0.3, error=0.01, ranked=True),
        len(world.items),
    ):
        item.id = item.fields["id"] = spans.trace_id(number)
        world.items[item.id] = item
        cells = {
            key: json.dumps(each) if isinstance(each, dict) else each for key, each in item.fields.items()
        }
        sent += [spans.span(number, spans.ROOT, cells), spans.chat(number, 2, item.fields["text"])]
    for _ in range(2):
        world.call("post", "otlp/v1/traces", spans.as_json(sent))
    world.run_jobs()


@action(1, streaming, budget=(5, 80), columns=(["outlet"], ["absent", "outlet"]))
def change_the_stream(world, budget, columns):
    world.call("patch", "stream", {"daily_budget": budget, "columns": columns})


@action(1, streaming)
def end_the_stream(world):
    world.call("delete", "stream")


# Labelling


@action(3, there_is_work, pages=(2, 10, 40), skips=("nothing", "nothing", *SKIPS))
def label(world, pages, skips):
    world.work(pages, SKIPS[skips])


@action(
    16,
    there_is_work,
    what=lambda world: ["everything"] + ["samples"] * world.waiting(TESTS).exists(),
    skips=(*["nothing"] * 6, "hard items", "one in five"),
)
def finish(world, what, skips):
    """People work until they are asked for no more of it. The "samples" leave audits open."""
    purposes = TESTS if what == "samples" else None
    for _ in range(100):
        # A worker would make a pass as a sample ends, before people have gone far into the rest.
        pages = world.waiting(purposes or SAMPLES).count() or world.waiting(purposes).count()
        if not (pages and world.work(pages, SKIPS[skips])):
            return
    raise AssertionError("The engine goes on asking for labels.")


@action(6, lambda world: world.waiting(["audit"]).exists() and not world.waiting(TESTS).exists())
def skip_most_of_the_audit(world):
    for _ in world.people:
        world.work(world.waiting(["audit"]).count(), SKIPS["four in five"])


@action(2, lambda world: world.answered, among_last=(3, 30, 1000), pages=(1, 3))
def revise(world, among_last, pages):
    """People go back, and change their minds."""
    for page in world.some(world.answered[-among_last:], pages):
        if page.person in world.people:
            for scheme in page.schemes:
                world.change_truth(page.item, scheme)
            read = dict(world.project.schemes.values_list("name", "codebook_version"))
            world.answer(
                page.person.actor, page, revise=True, codebook={name: read[name] for name in page.schemes}
            )


@action(2, scheme=SCHEMES, items=("any", "answered"), size=(2, 15), overrule=(False, False, True))
def review(world, scheme, items, size, overrule):
    """A reviewer decides some items. To `overrule` is to decide two of them against what others would say."""
    answered = list(dict.fromkeys(page.item for page in world.answered if scheme in page.schemes))
    chosen, actor = (
        world.some(answered if items == "answered" else [item.id for item in world.live], size),
        world.reviewer.actor,
    )
    for place, item in enumerate(
        world.project.items.filter(external_id__in=chosen, seals=None).order_by("position")
    ):
        if overrule and place < 2:
            world.change_truth(item.external_id, scheme)
        cases.decide(actor, item, actor.scheme(scheme), world.truth(item.external_id, scheme))


# The codebook and the labellers


@action(1, scheme=SCHEMES)
def correct_a_tooltip(world, scheme):
    change = {"action": "describe", "name": "yes", "tooltip": f"Plainly so (wording {next(world.numbers)})."}
    world.call("post", f"schemes/{scheme}/labels", {"changes": [change], "meaning_changed": False})
    world.note_codebook()


@action(1, scheme=SCHEMES, tell_the_model=(True, True, False))
def change_the_meaning(world, scheme, tell_the_model):
    world.meaning[scheme] = 1 - world.meaning[scheme]
    world.call("patch", f"schemes/{scheme}", {"description": MEANINGS[world.meaning[scheme]]})
    world.note_codebook()
    if tell_the_model:
        change_the_labeller(world, scheme, "good")


@action(1, scheme=SCHEMES, model=tuple(MODELS))
def change_the_labeller(world, scheme, model):
    settings = {"field": corpus.column(scheme, model, world.meaning[scheme])}
    body = {"name": f"{scheme}-model", "kind": "static", "settings": settings, "schemes": [scheme]}
    if scheme in world.labellers:
        world.call("put", f"labellers/{world.labellers[scheme]}", body)
    else:
        world.labellers[scheme] = world.call("post", "labellers", body)["id"]


# Contracts


def _add_contract(world, scheme, kind, options):
    if scheme not in world.labellers:
        change_the_labeller(world, scheme, "good")
    body = {"name": f"c{next(world.numbers)}", "schema": scheme, "kind": kind, "options": options}
    world.contracts[body["name"]] = body | {"id": world.call("post", "contracts?confirm=true", body)["id"]}


def room_for_a_contract(world):
    return len(world.contracts) < MOST_CONTRACTS


@action(3, room_for_a_contract, scheme=SCHEMES, options=TERMS["selective_risk"])
def keep_machine_labels(world, scheme, options):
    _add_contract(world, scheme, "selective_risk", options)


@action(4, room_for_a_contract, scheme=("toxic", *SCHEMES), options=TERMS["ppi"])
def estimate_shares(world, scheme, options):
    _add_contract(world, scheme, "ppi", options)


@action(1, room_for_a_contract, scheme=SCHEMES, options=TERMS["groups"])
def estimate_by_group(world, scheme, options):
    _add_contract(world, scheme, "groups", options)


@action(2, room_for_a_contract, scheme=SCHEMES, options=TERMS["difference"])
def compare_groups(world, scheme, options):
    _add_contract(world, scheme, "difference", options)


@action(1, room_for_a_contract, scheme=SCHEMES, options=TERMS["regression"])
def fit_a_regression(world, scheme, options):
    _add_contract(world, scheme, "regression", options)


@action(2, name=contracts_where(), by=(1, 2, 3, 4))
def edit_a_contract(world, name, by):
    contract = world.contracts[name]
    terms = TERMS[contract["kind"]]
    options = terms[(terms.index(contract["options"]) + by) % len(terms)]
    changes = dict.fromkeys(contract["options"]) | options
    world.call("patch", f"contracts/{contract['id']}", {"options": changes})
    contract["options"] = options


@action(1, lambda world: len(world.contracts) > 1, name=contracts_where())
def remove_a_contract(world, name):
    world.call("delete", f"contracts/{world.contracts.pop(name)['id']}")


@action(
    8, name=contracts_where(lambda standing: standing["can_retest"] and standing["status"] != "infeasible")
)
def certify_again(world, name):
    world.call("post", f"contracts/{world.contracts[name]['id']}/retest", {})


@action(
    1, name=contracts_where(lambda standing: standing["can_test_anew"] or standing["status"] == "infeasible")
)
def take_a_new_look(world, name):
    world.call("post", f"contracts/{world.contracts[name]['id']}/retest", {"anew": True})


@action(2, name=contracts_where(lambda standing: standing["sample"] and standing["sample"]["can_end"]))
def stop_waiting(world, name):
    sample = world.standings()[name]["sample"]["id"]
    world.call("post", f"contracts/{world.contracts[name]['id']}/stop-waiting", {"sample": sample})


# Settings and people


@action(1, more=(None, None, 0, 20, 150))
def change_the_budget(world, more):
    labels = None if more is None else world.status["budgets"]["human_labels_given"] + more
    world.call("patch", "settings", {"label_budget": {"human_labels": labels}})


@action(1, rate=(0, 0.02, 0.15))
def change_the_audit(world, rate):
    world.call("patch", "settings", {"humans": {"audit_rate": rate}})


@action(1, lambda world: len(world.people) < 3)
def add_a_person(world):
    world.people.append(join(world.project, f"annotator-{next(world.numbers)}"))


@action(1, lambda world: len(world.people) > 1)
def remove_a_person(world):
    world.call("delete", f"members/{world.people.pop().member.pk}")


@action(1)
def export(world):
    """A script downloads the bundle and the plain export. `checks.py` reads what it leaves in the folder."""
    for address, name in (("bundles", "bundle.zip"), ("exports", "export.jsonl")):
        job = world.finished(world.call("post", address, {} if address == "exports" else None))
        (world.folder / name).write_bytes(world.call("get", f"{address}/{job['id']}/file").getvalue())
    traces = {
        item.external_id: {"text": item.fields["text"]}
        for item in world.project.corpus()
        if "started_at" in item.fields  # its text is the trace that the site made of its spans
    }
    rows = (item.fields | traces.get(item.id, {}) for item in world.live)
    (world.folder / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
