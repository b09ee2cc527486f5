from projects.sections import Section


class About(Section):
    """A note on every page of the project, and in its dataset card."""

    section = "about"

    purpose: str = ""
    origin: str = ""  # where its texts and labels came from
