from django.dispatch import Signal

run_finished = Signal()  # run; its job is done, failed or cancelled
version_chosen = Signal()  # version; it has just become its labeller's current one for its scheme
