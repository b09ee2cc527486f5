"""Training a `trained` labeller: its version pins the labels that it learns from."""

from collections import defaultdict

from annotation.models import Answer
from judging import labellers
from judging.kinds import kind_named
from judging.models import Labeller, Version
from projects.errors import Conflict
from projects.models import Scheme

ANSWERS_AN_ITEM = 5  # bounds the read where several people label each item


def train(labeller: Labeller, scheme: Scheme) -> Version:
    """Make the version that learns from today's labels current. With too few, the current one stays.

    Sealed items are left out: they are testing some rule, and must not help to choose one.
    """
    if not kind_named(labeller.kind).learns:
        raise Conflict(f"{labeller.name!r} does not learn from labels.")
    current, question = labellers.current_version(labeller, scheme), scheme.question
    most = current.settings["max_labels"]
    unsealed = Answer.objects.filter(scheme=scheme, item__seals=None).order_by("-id")
    votes = defaultdict(list)
    for item_id, stored in unsealed.labels().values_list("item", "stored")[: ANSWERS_AN_ITEM * most]:
        votes[item_id].append(question.read(stored))
    truth = {item_id: question.consensus(values) for item_id, values in votes.items()}
    truth |= {
        item: question.read(stored)
        for item, stored in unsealed.decisions().values_list("item", "stored")[:most]
    }
    settled = [(item_id, value) for item_id, value in truth.items() if value is not None][:most]
    if len(settled) < current.settings["min_labels"] or len({value for _, value in settled}) < 2:
        return current
    examples = [labellers.example(scheme, item_id, value) for item_id, value in sorted(settled)]
    return labellers.revise(labeller, scheme, examples=examples)
