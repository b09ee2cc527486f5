"""Try the draw and the estimate on a corpus whose answers are all known."""

from collections.abc import Iterable

from numpy.typing import NDArray

from labelstats.estimate import Estimate
from labelstats.prevalence.design import Design, Ints
from labelstats.prevalence.estimation import estimate_shares


def replay_share(
    design: Design, predicted: Ints, truth: Ints, label: int, keys: Iterable[NDArray], *, level: float = 0.9
) -> list[Estimate]:
    """One label's share, once for each array of keys. `truth` is read at the drawn positions alone."""
    samples = (design.draw(each) for each in keys)
    return [
        estimate_shares(sample, predicted, truth[sample.positions], [label], level=level)[0].estimate
        for sample in samples
    ]
