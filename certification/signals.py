from django.dispatch import Signal

# project, payload: {"schema", "contract", "kind", "batch", "status", "previous_status", "accepted",
# "certificate_id", "headline"}. Sent in the transaction that changes a contract's status for a batch.
contract_changed = Signal()
