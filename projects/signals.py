"""The signals by which this app tells the higher ones what happened. Each app's `wiring.py` connects them."""

from collections.abc import Callable

from django.dispatch import Signal

items_added = Signal()  # project, batch; in the transaction that makes the batch visible
items_erased = Signal()  # project, items (still with their fields); in the transaction that empties them
identity_erased = Signal()  # member, still with their name; in the transaction that erases it
scheme_added = Signal()  # actor, scheme; from a page or the API
scheme_changed = Signal()  # scheme; after its description, options or labels were saved
instructions_changed = Signal()  # actor, meaning_changed; in the transaction that saved them
member_leaving = Signal()  # member; first thing in the transaction that removes them
team_changed = Signal()  # project; someone joined, left, changed role or ended their part
job_finished = Signal()  # job; done, failed or cancelled
job_paused_or_resumed = Signal()  # job
project_deleting = (
    Signal()
)  # run; in the job that deletes it, before any row goes. A receiver may make it wait
upkeep = Signal()  # project; now and then, so that halted work, or work whose wake-up was lost, still happens


def on(signal: Signal, *receivers: Callable[..., object]) -> None:
    """Have the signal call these, in this order."""
    for receiver in receivers:
        signal.connect(receiver, weak=False)
