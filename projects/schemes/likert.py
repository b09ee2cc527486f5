from collections.abc import Sequence

from pydantic import Field

from projects.errors import Invalid
from projects.schemes.choice import Choice
from projects.schemes.labels import Label
from projects.schemes.question import LabelOptions


class LikertOptions(LabelOptions):
    size: int | None = Field(None, ge=2, le=100, description="The number of points, unless labels name them.")
    min_label: str = Field("", description="Words at the low end.")
    max_label: str = Field("", description="Words at the high end.")
    displaying_score: bool = Field(False, description="Show each point's number.")
    bad_text_label: str = Field("", description="Offer to skip the item, with these words as the reason.")


class Likert(Choice):
    """One point on an ordered scale. The points are "1" to "size", unless labels name them."""

    type = widget = "likert"
    level = "ordinal"
    Options = LikertOptions

    def __init__(self, name: str, description: str, options: LikertOptions, labels: Sequence[Label]) -> None:
        if not labels and not options.size:
            raise Invalid("A likert scheme needs a size, or labels for its points.")
        points = labels or [Label(point, str(point)) for point in range(1, (options.size or 0) + 1)]
        super().__init__(name, description, options, points)

    def distance(self, a: str, b: str) -> float:
        rank = self.label_set.rank
        return abs(rank[a] - rank[b]) / max(len(rank) - 1, 1)
