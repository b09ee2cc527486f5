"""Solo mode: one expert labels beside a judge, then hands the rest over to it under a contract."""
