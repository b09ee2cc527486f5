from projects.schemes.choice import Choice, ListOptions


class Radio(Choice):
    """One label, from a list that is all in view."""

    type = widget = "radio"
    Options = ListOptions
