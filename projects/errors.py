"""Refusals that are the caller's to fix. Pages, the API, commands and jobs all show their message."""


class Refusal(Exception):
    code = "refused"
    status = 400


class Invalid(Refusal):
    """The input is wrong, and the message names the cause."""

    code = "invalid"


class Conflict(Refusal):
    """The input is sound, but the project's state does not allow it now."""

    code = "conflict"
    status = 409


class Gone(Refusal):
    """What a form was about does not exist, and the message says why that may be."""

    code = "not_found"
    status = 404


class NeedsConfirmation(Conflict):
    """The action cannot be undone, and the message says what it would cost. Repeat it with `confirm`."""

    code = "needs_confirmation"


class Unasked(Exception):
    """A page that follows changes would now reveal an answer, which only its reader may choose to see."""
