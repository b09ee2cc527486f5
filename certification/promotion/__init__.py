"""One step from an aligned judge to a labeller under a contract."""
