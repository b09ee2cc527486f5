import json
from dataclasses import asdict
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelstats.agreement.alpha import fleiss_kappa, krippendorff_alpha, raw_agreement
from labelstats.agreement.dawid_skene import dawid_skene, person_matrices
from labelstats.agreement.labels import by_person, label_report
from labelstats.agreement.ratings import Ratings, UnusableAnswers
from tests.labelstats.agreement.studies import (
    coverage,
    from_lines,
    from_table,
    json_lines,
    simulate,
    worked_examples,
)


def test_the_worked_examples():
    checked = 0
    for example in worked_examples()["coding"]:
        ratings = from_table(example["items"])
        for name, expected in example["expected"].items():
            if name.startswith("alpha_"):
                found = krippendorff_alpha(ratings, name.removeprefix("alpha_"))
            else:
                found = getattr(label_report(ratings), name)
            assert found.value == pytest.approx(expected["computed"], abs=1e-7), (example["name"], name)
            assert found.lo < found.value < found.hi
            checked += 1
    assert checked == 18


def test_reviews_with_five_raters():
    reviews = json_lines("data/reviews/cebab.jsonl")
    rows = ((review["id"], who, int(stars)) for review in reviews for who, stars in review["votes"].items())
    ratings = Ratings.from_rows(rows, order=range(1, 6))
    alphas = [krippendorff_alpha(ratings, metric).value for metric in ("nominal", "ordinal", "interval")]
    assert alphas == pytest.approx([0.472135, 0.812848, 0.822708], abs=1e-6)
    assert fleiss_kappa(ratings).value == pytest.approx(0.472083, abs=1e-6)


def test_one_category_is_undefined():
    report = label_report(from_lines("ok ok ok ok", "ok ok ok ok"))
    assert report.raw_agreement.value == 1
    for found in (report.alpha, report.fleiss_kappa, report.cohen_kappa):
        assert found.value is None
        assert "undefined: only one category used" in found.reason.lower()


@pytest.mark.parametrize("lines", [["x y x"], ["x y - -", "- - x y"], []])
def test_nothing_to_compare(lines):
    report = label_report(from_lines(*lines))
    for found in (report.alpha, report.fleiss_kappa, report.cohen_kappa, report.raw_agreement):
        assert (found.value, found.reason) == (None, "No item has two labels yet.")


def test_a_missing_answer_is_no_category():
    found = krippendorff_alpha(from_lines("x x y y -", "x y y - x", "- x y y -"))
    assert (found.value, found.n) == (pytest.approx(0.625), 4)


def test_surprising_values_are_kept_and_explained():
    report = label_report(from_lines("ok " * 10, "ok " * 9 + "bad"))
    assert (report.alpha.value, report.raw_agreement.value) == pytest.approx((0, 0.9))
    assert "skewed" in report.notes[0]
    assert krippendorff_alpha(from_lines("x y x y", "y x y x")).value == pytest.approx(-0.75)


def alpha_by_definition(items, distance):
    items = [[value for value in row if value is not None] for row in items]
    items = [row for row in items if len(row) > 1]
    values = [value for row in items for value in row]
    observed = sum(distance(a, b) / (len(row) - 1) for row in items for a, b in permutations(row, 2))
    expected = sum(distance(a, b) for a, b in permutations(values, 2))
    return 1 - observed * (len(values) - 1) / expected if expected else None


DISTANCES = {
    "nominal": (st.sampled_from("xyz"), lambda a, b: a != b),
    "interval": (st.integers(-50, 50), lambda a, b: (a - b) ** 2),
    "ratio": (st.integers(0, 9), lambda a, b: ((a - b) / (a + b or 1)) ** 2),
    "set": (st.frozensets(st.sampled_from("abc")), lambda a, b: len(a ^ b) / (len(a | b) or 1)),
}


@pytest.mark.parametrize("metric", DISTANCES)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.data())
def test_any_table_gives_alpha_by_its_definition_and_no_nan(metric, data):
    values, distance = DISTANCES[metric]
    items = data.draw(st.lists(st.lists(st.none() | values, max_size=4), max_size=6))
    report = label_report(from_table(items), metric)
    assert report.alpha.value == pytest.approx(alpha_by_definition(items, distance), abs=1e-9)
    json.dumps(asdict(report), allow_nan=False)


@pytest.mark.parametrize(("shares", "metric"), [([0.9, 0.1], "nominal"), ([0.4, 0.3, 0.2, 0.1], "ordinal")])
def test_intervals_cover_with_missing_answers(shares, metric):
    rng = np.random.default_rng(3)
    studies = []
    for _ in range(400):
        table = simulate(rng, shares, 0.6, 60, 4)
        rater, item = np.nonzero(rng.random(table.shape) < 0.7)
        studies.append(
            Ratings(item, rater, table[rater, item], range(60), range(4), range(len(shares))).comparable()
        )
    assert coverage([krippendorff_alpha(study, metric) for study in studies], 0.6) >= 0.93
    assert coverage(map(raw_agreement, studies), 0.6 + 0.4 * np.square(shares).sum()) >= 0.93
    assert coverage([by_person(study, metric, level=0.95)[0].alpha for study in studies], 0.6) >= 0.93


def test_with_two_people_each_has_the_teams_alpha_where_their_labels_are_equally_common():
    ratings = from_lines("x x y y", "x y x y").comparable()
    team = krippendorff_alpha(ratings, "nominal").value
    assert team == pytest.approx(0.125)  # 1 − (1/2) / (2·4·4 / (8·7))
    assert [row.alpha.value for row in by_person(ratings, "nominal", level=0.95)] == pytest.approx([team] * 2)


def test_the_breakdowns_point_at_the_odd_person_label_and_item():
    report = label_report(from_lines("x x y y z z y", "x x y y z z z", "x x z z y y x"))
    assert min(report.by_person, key=lambda row: row.alpha.value).person == 2
    assert max(report.by_label, key=lambda row: row.alpha.value).label == "x"
    assert report.by_label[0].seconded.value == pytest.approx(6 / 7)
    assert [(pair.a, pair.b, pair.agreement.value) for pair in report.by_pair] == [
        (0, 1, 6 / 7),
        (0, 2, 2 / 7),
        (1, 2, 2 / 7),
    ]
    assert [dispute.item for dispute in report.disputed] == [6, 2, 3, 4, 5]


def test_dawid_skene_recovers_the_matrices_and_beats_the_majority():
    rng = np.random.default_rng(4)
    good, swapper = np.eye(3) * 0.85 + 0.05, np.array([[0.9, 0.05, 0.05], [0.1, 0.2, 0.7], [0.1, 0.1, 0.8]])
    matrices = np.array([good, good, swapper, swapper, np.full((3, 3), 1 / 3)])
    truth = rng.integers(3, size=3000)
    table = (rng.random((5, 3000, 1)) > matrices[:, truth].cumsum(axis=2)).sum(axis=2)
    fit = dawid_skene(from_table(table.T.tolist()))
    assert fit.converged
    assert fit.counts / fit.counts.sum(axis=2, keepdims=True) == pytest.approx(matrices, abs=0.05)
    majority = np.eye(3)[table].sum(axis=0).argmax(axis=1)
    assert (fit.posterior.argmax(axis=1) == truth).mean() > (majority == truth).mean() + 0.05


def test_a_repeated_answer_counts_once_and_a_changed_one_is_refused():
    assert len(Ratings.from_rows([(1, "a", "x"), (1, "a", "x")]).code) == 1
    with pytest.raises(UnusableAnswers, match="a has two different answers for item 1"):
        Ratings.from_rows([(1, "a", "x"), (1, "a", "y")])


def test_a_ratio_scale_refuses_negative_values():
    with pytest.raises(UnusableAnswers, match="no negative values"):
        krippendorff_alpha(from_table([[-1, 2], [2, 2]]), "ratio")


# Table 1 of Dawid and Skene (1979): five anaesthetists' grades of 45 patients, with the first one's first reading.
PATIENTS = """11111 34334 12122 23121 23222 23322 12111 33433 22223 22223 44444 23343 11111 23212 11111 12111 11111
11111 22221 21322 22222 22221 23222 22222 11111 11111 22222 11111 11111 11121 11111 33233 11111 22222 23232 44343
22232 23233 33432 11111 11111 12111 22222 11111 22222"""


def graded(table, order):
    return Ratings.from_rows(((i, r, v) for i, row in enumerate(table) for r, v in enumerate(row)), order)


@pytest.mark.parametrize("order", ["1234", "012x345"])
def test_dawid_skene_agrees_with_crowd_kit_whatever_unused_labels_the_scale_has(order):
    """From crowd-kit 1.4.2: DawidSkene(n_iter=100, tol=1e-6).fit(rows), its `labels_` and `probas_`."""
    ratings = graded(PATIENTS.split(), order)
    likeliest = "".join(order[code] for code in dawid_skene(ratings).posterior.argmax(axis=1))
    assert likeliest == "142222132243121111222222112111131224233111212"
    accuracies = [each.accuracy.value for each in person_matrices(ratings, level=0.95)]
    assert accuracies == pytest.approx([0.901, 0.787, 0.768, 0.876, 0.832], abs=0.006)


@pytest.mark.parametrize("given", [0, 1])
def test_dawid_skene_gives_disputed_items_no_label_that_is_unused_or_rare(given):
    rng = np.random.default_rng(0)
    for _ in range(4):
        truth = rng.integers(4, size=(80, 1))
        table = np.array([1, 2, 4, 5])[
            np.where(rng.random((80, 3)) < 0.72, truth, rng.integers(4, size=(80, 3)))
        ]
        table[:given, 0] = 3
        posterior = dawid_skene(graded(table.tolist(), [1, 2, 3, 4, 5])).posterior
        assert not (posterior[given:].argmax(axis=1) == 2).any()


def test_a_persons_accuracy_is_covered_though_the_labels_are_inferred():
    rng, covered = np.random.default_rng(1), []
    for _ in range(60):
        truth = rng.integers(3, size=(200, 1))
        table = np.where(rng.random((200, 3)) < 0.65, truth, (truth + rng.integers(1, 3, size=(200, 3))) % 3)
        people = person_matrices(graded(table.tolist(), ()), level=0.95)
        covered += [each.accuracy.lo <= 0.65 <= each.accuracy.hi for each in people]
    assert np.mean(covered) >= 0.95 - 2 * (0.95 * 0.05 / 60) ** 0.5


def test_two_people_get_no_accuracy():
    first, _ = person_matrices(from_lines("x x y y", "x y y y"), level=0.95)
    assert first.accuracy.value is None and "third person" in first.accuracy.reason
