"""This app's signals, sent inside the transaction that made the change. Every label waits for their receivers."""

from django.dispatch import Signal

# actor, request (None for a decision), answers (the new rows), others (colleagues' current labels on the item)
answered = Signal()
skipped = Signal()  # actor, request
imported = Signal()  # project; imported answers were stored, or declared blind
# project, items (ids); answers to them were excluded or restored, or the items were withdrawn
excluded = Signal()
restored = Signal()  # project; excluded answers are back, and `excluded` follows
handing_out = Signal()  # project, stop; items before this position are about to be asked for
queue_empty = Signal()  # project; somebody asked for work and there was none
exposed = Signal()  # project; a bulk reveal may have left blind requests with nobody to answer them
waived = Signal()  # actor, member; a manager let them in without the qualifying round
