import json
from dataclasses import asdict
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelstats.agreement.alpha import fleiss_kappa, krippendorff_alpha, raw_agreement
from labelstats.agreement.breakdown import by_person
from labelstats.agreement.dawid_skene import dawid_skene
from labelstats.agreement.labels import label_report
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
