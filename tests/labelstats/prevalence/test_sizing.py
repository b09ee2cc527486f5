import numpy as np
import pytest

from benchmarks.prevalence_cases import made_up
from labelstats.prevalence import pilot_size, plan_draw, replay_share, size_for_width


def interval(corpus, size, rng):
    design = plan_draw(corpus.predicted, corpus.confidence, size)
    return replay_share(design, corpus.predicted, corpus.truth, 1, [rng.random(len(corpus.truth))])[0]


@pytest.mark.parametrize("width", [0.3, 0.1, 0.03])
def test_without_a_pilot_the_size_suits_the_hardest_case(width):
    found = interval(made_up(0.5, "never flags"), size_for_width(width, 5000), np.random.default_rng(0))
    assert 0.85 * width < found.hi - found.lo <= width


def test_a_pilot_saves_labels_and_the_width_is_mostly_met():
    corpus, rng = made_up(0.2, "good"), np.random.default_rng(0)
    pilot = pilot_size(0.04, 5000)
    sizes = [size_for_width(0.04, 5000, pilot=[interval(corpus, pilot, rng)]) for _ in range(60)]
    found = [interval(corpus, size, rng) for size in sizes]
    assert pilot + np.mean(sizes) < 0.7 * size_for_width(0.04, 5000)
    assert np.mean([each.hi - each.lo <= 0.04 for each in found]) >= 0.8


def test_small_draws_need_no_pilot_and_small_corpora_are_read_whole():
    assert pilot_size(0.2, 5000) == 0
    assert size_for_width(0.001, 40) == 40
    with pytest.raises(ValueError, match="width"):
        size_for_width(0, 40)
