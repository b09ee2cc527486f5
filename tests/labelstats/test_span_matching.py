import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from labelstats.span_matching import EXACT, OVERLAP, MatchRule, match_spans, span_f1

spans = st.lists(
    st.builds(
        lambda s, n, label: (s, s + n, label), st.integers(0, 12), st.integers(1, 8), st.sampled_from("xy")
    ),
    max_size=8,
    unique=True,
)
rules = st.builds(
    MatchRule,
    st.booleans(),
    st.booleans(),
    st.sampled_from([0, 0.3, 0.5, 1]),
    st.sampled_from(["union", "shorter"]),
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(spans, spans, rules)
def test_the_matching_is_one_to_one_and_as_large_as_the_best_assignment(a, b, rule):
    allowed = np.array([[rule.accepts(x, y) for y in b] for x in a], dtype=int).reshape(len(a), len(b))
    matches = match_spans(a, b, rule)
    assert len(matches) == allowed[linear_sum_assignment(allowed, maximize=True)].sum()
    assert len({i for i, _ in matches}) == len({j for _, j in matches}) == len(matches)
    assert all(allowed[pair] for pair in matches)
    assert span_f1(a, b, rule) == span_f1(b, a, rule)


@pytest.mark.parametrize(
    ("a", "b", "rule", "f1"),
    [
        ([], [], EXACT, 1),
        ([(0, 4, "x")], [], OVERLAP, 0),
        ([(0, 4, "x")], [(4, 8, "x")], OVERLAP, 0),
        ([(0, 4, "x"), (0, 4, "x")], [(0, 4, "x")], EXACT, 1),
        ([(0, 4, "x")], [(0, 4, "y")], EXACT, 0),
        ([(0, 4, "x")], [(0, 4, "y")], MatchRule(typed=False), 1),
        ([(0, 9, "x")], [(0, 2, "x"), (3, 5, "x")], OVERLAP, 2 / 3),
        ([(0, 10, "x")], [(0, 4, "x")], MatchRule(exact=False, threshold=0.5), 0),
        ([(0, 10, "x")], [(0, 4, "x")], MatchRule(exact=False, threshold=0.5, share_of="shorter"), 1),
    ],
)
def test_worked_cases(a, b, rule, f1):
    assert span_f1(a, b, rule) == pytest.approx(f1)


def test_a_threshold_is_a_share():
    with pytest.raises(ValueError, match="between 0 and 1"):
        MatchRule(threshold=50)
