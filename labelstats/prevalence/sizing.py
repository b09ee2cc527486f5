"""How many labels an interval of a given width needs. The size is fixed before the draw."""

from collections.abc import Iterable
from math import ceil

from labelstats.estimate import Estimate
from labelstats.proportions import z_value

# An even split is the hardest share to estimate. Unequal weights and the limits' allowance add to it.
WORST_VARIANCE = 0.25 * 1.1
# A pilot's width is itself noisy, and a draw that comes out too wide cannot be topped up.
MARGIN = 1.25


def size_for_width(
    width: float, items: int, *, level: float = 0.9, span: float = 1.0, pilot: Iterable[Estimate] = ()
) -> int:
    """The size of a draw whose intervals should all be at most `width` wide. `span` is a mean's range.

    `pilot` holds the intervals, at this level, of an earlier draw on other keys. Without one the size
    suits the hardest case: an even split, and a machine that knows nothing.
    """
    if not width > 0:
        raise ValueError(f"The width must be above 0, not {width}.")
    worst = WORST_VARIANCE * (2 * z_value(level) * span / width) ** 2 + 2 * span / width
    projected = [
        MARGIN * ((each.hi - each.lo) / width) ** 2 / (1 / each.n - 1 / items)
        for each in pilot
        if each.lo is not None and each.hi is not None and each.n < items
    ]
    # Even a label that never occurs leaves up to four items' worth of doubt each way.
    unlimited = min(worst, max(*projected, 8 * span / width)) if projected else worst
    return min(items, max(1, ceil(unlimited / (1 + unlimited / items))))


def pilot_size(width: float, items: int, *, level: float = 0.9, span: float = 1.0) -> int:
    """The size of a pilot, or 0 where it is unlikely to save as many labels as it costs."""
    worst = size_for_width(width, items, level=level, span=span)
    return 0 if worst < 400 else min(300, max(80, worst // 10))
