from projects.sections import Section


class Review(Section):
    section = "review"

    hide_names: bool = False
