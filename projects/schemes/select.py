from projects.schemes.choice import Choice
from projects.schemes.question import LabelOptions


class Select(Choice):
    """One label, from a drop-down list."""

    type = widget = "select"
    Options = LabelOptions
