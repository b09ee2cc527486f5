"""Short histories in which two ordinary actions meet. `play` makes every check."""

import pytest

from certification.models import Draw
from tests.histories.history import play
from tests.histories.openings import COMPARE, ESTIMATE, STREAM, finish, items, keep, post

pytestmark = pytest.mark.django_db(transaction=True)


def phases(standing):
    return [cohort["phase"] for cohort in standing["cohorts"]]


def test_a_bundle_does_not_count_peoples_labels_as_accepted_by_an_infeasible_contract():
    [standing] = play(1, [items(40, error=0.22), keep(0.1), finish("everything")])[-1].values()
    assert (standing["status"], standing["accepted"]) == ("infeasible", 0)


def test_a_command_gives_the_reason_why_a_contract_waits_for_another():
    _, standing = play(1, [items(150), ESTIMATE, keep(0.2)])[-1].values()
    assert standing["headline"].startswith("Waiting for another contract's sample")


def test_imported_labels_are_counted_at_once():
    labels = "import_labels", {"scheme": "toxic", "items": "any", "size": 40, "blind": False}
    before, after = play(1, [items(100), keep(0.3), finish(), labels])[-2:]
    assert after["c2"]["accepted"] < before["c2"]["accepted"]


def test_a_cohort_that_waits_for_a_later_ones_sample_goes_on_when_that_ends():
    change, again = (
        ("change_the_labeller", {"scheme": "toxic", "model": "poor"}),
        ("certify_again", {"name": "c2"}),
    )
    before, after = play(1, [items(150), keep(0.3), finish(), change, items(100), again, finish()])[-2:]
    assert phases(before["c2"]) == ["waiting", "look"]
    assert phases(after["c2"]) == ["finished", "finished"]


def test_nobody_is_asked_for_a_label_that_an_import_brought_while_the_request_waited():
    labels = "import_labels", {"scheme": "spam", "items": "any", "size": 40, "blind": False}
    opening = [items(150, error=0.12), keep(0.2), keep(0.2, "spam"), finish()]
    play(122, [*opening, labels, finish("everything")])  # it asserts that no page asks for a needless label


def test_a_stream_goes_on_when_its_meaning_returns_and_gives_way_to_a_contract():
    meaning = "change_the_meaning", {"scheme": "toxic", "tell_the_model": False}
    steps = [
        STREAM,
        post(120),
        finish("everything"),
        meaning,
        post(25),
        meaning,
        ("export", {}),
        keep(0.3),
        post(25),
    ]
    assert play(1, steps)[-1]["c2"]["population"]["items"] == 170


@pytest.mark.parametrize("budgeted", [True, False])
def test_questions_take_over_the_blind_share_of_items_that_were_shown_and_then_a_new_import(budgeted):
    regress = (
        "fit_a_regression",
        {"scheme": "toxic", "options": {"label": "yes", "predictors": ["outlet"], "items": 40}},
    )
    steps = [
        items(160, error=0.2),
        *[("change_the_budget", {"more": 159})]
        * budgeted,  # a look then has one stage, and leaves more to verify
        keep(0.2),
        finish(),
        *[("change_the_budget", {"more": 900})] * budgeted,
        finish("everything"),
        COMPARE,
        regress,
        finish(),
        items(41),
        finish(),
    ]
    _, difference, regression = play(1, steps)[-1].values()
    assert (difference["status"], regression["status"], difference["left_out"]) == ("met", "met", 0)
    assert "blind labels that were given before" in str(Draw.objects.values_list("description"))


def test_a_cohort_gives_one_reason_for_waiting_on_the_page_and_in_the_command():
    budget, edit = ("change_the_budget", {"more": 150}), ("edit_a_contract", {"name": "c2", "by": 1})
    opening = [items(150, error=0.2), keep(0.1, scope="dataset"), finish(), budget, ESTIMATE, edit]
    groups = (
        "estimate_by_group",
        {"scheme": "toxic", "options": {"by": "outlet", "label": "yes", "items": 70}},
    )
    label = "label", {"pages": 10, "skips": "four in five"}
    last = play(1540, [*opening, groups, label, items(150, share=0.6, error=0.22, ranked=False)])[-1]
    assert "Their sample comes after the one that is being labelled." in last["c2"]["headline"]


def test_figures_stay_true_through_every_kind_of_accident():
    wrong = {"which": "wrong"}
    steps = [items(130, error=0.05), ESTIMATE, keep(0.3), finish(), ("reject_a_person", {"recent": True})]
    steps += [finish(), ("erase_an_item", wrong), items(40), finish(), ("undo_a_rejection", {})]
    steps += [("undo_the_last_import", {}), ("correct_an_item", {"which": "any"}), ("add_a_person", {})]
    steps += [("erase_a_person", {}), ("withdraw_items", wrong | {"size": 1}), ("export", {})]
    assert play(1, steps)[-1]["c2"]["population"]["withdrawn"] >= 40


def test_a_stream_stays_true_through_accidents():
    steps = [
        STREAM,
        post(120, error=0.1),
        finish("everything"),
        ("withdraw_items", {"which": "any", "size": 20}),
    ]
    play(
        1,
        [
            *steps,
            ("erase_an_item", {"which": "any"}),
            ("reject_a_person", {"recent": True}),
            finish("everything"),
        ],
    )


def test_traces_join_a_contract_and_then_a_stream():
    traces = "send_traces", {"size": 25}
    steps = [items(40), traces, keep(0.3), finish(), STREAM, traces, finish("everything")]
    [standing] = play(1, steps)[-1].values()
    assert standing["population"]["items"] == 90


def test_categories_follow_a_new_sample_a_withdrawal_and_an_erasure():
    note, withdraw = ("note_a_failure", {"size": 8}), ("withdraw_items", {"which": "any", "size": 20})
    steps = [items(70), ESTIMATE, finish(), note, note, keep(0.3), ("merge_categories", {}), withdraw]
    play(1, [*steps, ("erase_an_item", {"which": "any"})])
