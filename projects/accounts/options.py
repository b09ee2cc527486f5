from projects.sections import Section


class Enrolment(Section):
    """Who may join as an annotator without an invitation: anyone who can reach the site, or these names."""

    section = "enrolment"

    open: bool = False
    names: tuple[str, ...] = ()

    def admits(self, name: str) -> bool:
        return self.open or name.casefold() in {allowed.casefold() for allowed in self.names}
