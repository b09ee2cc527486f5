"""Accidents that managers put right, and what must be so afterwards."""

from dataclasses import replace

from annotation.models import Answer, ExcludedAnswer
from tests.histories.actions import action, add_a_person
from tests.histories.checks import certificate_of, check, cohorts, costly_check, same
from tests.histories.world import SAMPLES

FEWEST_ITEMS = 60  # to leave a history something to say


def _chosen(world, which, size):
    """Some items. The "wrong" ones are sampled, and the model has them wrong, as a cheat would choose."""
    sampled = set().union(*world.drawn().values())
    among = [
        item
        for item in world.live
        if which == "any"
        or (item.id in sampled and item.fields["toxic_good_0"]["label"] != world.truth(item.id, "toxic"))
    ]
    return [item.id for item in world.some(among or world.live, size)]


def has_items_to_spare(world):
    return len(world.live) > FEWEST_ITEMS


@action(2, has_items_to_spare, which=("any", "wrong"), size=(1, 1, 20))
def withdraw_items(world, which, size):
    world.call("post", "withdrawals?confirm=true", {"items": (ids := _chosen(world, which, size))})
    world.lose(ids)


@action(1, has_items_to_spare, which=("any", "wrong"))
def erase_an_item(world, which):
    world.finished(world.call("post", "erasures?confirm=true", {"items": (ids := _chosen(world, which, 1))}))
    world.lose(ids)


@action(1, has_items_to_spare, which=("any", "wrong"))
def correct_an_item(world, which):
    [name] = _chosen(world, which, 1)
    old, text = world.items[name], f"comment, corrected as {next(world.numbers)}"
    world.call("post", "corrections?confirm=true", {"item": name, "values": {"text": text}})
    world.lose([name])
    world.items[name] = replace(old, fields=old.fields | {"text": text}, truth=dict(old.truth))


def _may_return(world):
    return [item.external_id for item in world.project.items.exclude(withdrawal=None) if item.may_return]


@action(1, _may_return)
def bring_an_item_back(world):
    name = _may_return(world)[0]
    old = world.items[name]
    world.call("post", "returns?confirm=true", {"items": [name]})
    world.lose([name])
    world.gone.discard(name)
    world.items[name] = replace(old, truth=dict(old.truth))


def _last_import(world):
    batch = world.call("get", "batches")["results"][0]
    span = world.project.batches.get(pk=batch["id"])
    names, own = list(world.items), set(range(span.start, span.stop))
    for position, successor in world.project.withdrawals.values_list("items__position", "successor"):
        own |= (
            {successor} if successor and position in own else set()
        )  # a corrected version goes with its import
    return batch, [names[position] for position in sorted(own) if names[position] not in world.gone]


@action(1, lambda world: 0 < len(_last_import(world)[1]) <= len(world.live) - FEWEST_ITEMS)
def undo_the_last_import(world):
    batch, ids = _last_import(world)
    world.finished(world.call("post", f"batches/{batch['id']}/undo?confirm=true"))
    world.lose(ids)


@action(2, lambda world: world.answered and len(world.rejected) < 2, recent=(False, False, True))
def reject_a_person(world, recent):
    """Somebody takes their place. With `recent`, only their last ten pages go."""
    person = world.people.pop()
    last = person.member.requests.exclude(closed_at=None).order_by("-closed_at")[9:10]
    since = last[0].closed_at if recent and last else None
    world.call("post", f"members/{person.member.pk}/rejection?confirm=true", {"since": since})
    world.rejected.append(person)
    add_a_person(world)


@action(2, lambda world: world.rejected)
def undo_a_rejection(world):
    """They take no more work, since the truth may have changed while their answers were away."""
    member = world.rejected.pop().member.pk
    world.call("delete", f"members/{member}/rejection")
    world.call("delete", f"members/{member}")


@action(1, lambda world: len(world.people) > 1)
def erase_a_person(world):
    world.finished(world.call("post", f"members/{world.people.pop().member.pk}/erase?confirm=true"))


@check
def no_figure_rests_on_rejected_work(seen):
    rejected = set(ExcludedAnswer.objects.exclude(rejection=None).values_list("pk", flat=True))
    for _, cohort in cohorts(seen, "finished", "completing"):
        same(rejected & {answer[0] for item in certificate_of(cohort).answers for answer in item}, set())
    for rejection in seen.world.project.rejections.standing():
        theirs = rejection.member.answers.all()
        assert not (theirs.filter(created_at__gte=rejection.since) if rejection.since else theirs).exists()


@check
def a_withdrawn_item_has_no_label_and_is_asked_of_nobody(seen):
    gone = seen.world.gone
    same({row["id"] for row in seen.rows if row["status"] == "withdrawn"}, gone)
    same([page.item for page in seen.world.served if page.item in gone], [])
    assert not Answer.objects.filter(item__external_id__in=gone).exists()
    assert not seen.world.waiting([*SAMPLES, "verify", "control"]).filter(item__external_id__in=gone).exists()


@check
def a_figure_leaves_out_the_withdrawn_items_or_says_that_it_counts_a_few(seen):
    for standing in seen.contracts.values():
        counted = len(seen.world.gone) - standing["population"].get("withdrawn", 0)
        assert 0 <= counted <= 0.01 * len(seen.world.items) * (standing["kind"] != "ppi")
        same(standing["population"].get("since", 0), counted)
        same(any("This still counts" in note for note in standing["notes"]), counted > 0)


@check
def withdrawing_items_makes_no_look_pass(seen):
    taking_out = ("withdraw_items", "erase_an_item", "correct_an_item", "undo_the_last_import")
    for name, now in seen.of_kind("selective_risk").items() if seen.action in taking_out else ():
        assert now["accepted"] <= seen.before[name]["accepted"] or seen.before[name]["sample"], now[
            "headline"
        ]


@costly_check
def the_certificate_lists_every_rejection_and_withdrawal(seen):
    same(len(seen.certificate.get("rejections", ())), seen.world.project.rejections.count())
    same(sum(each["items"] for each in seen.certificate.get("withdrawals", ())), len(seen.world.gone))
