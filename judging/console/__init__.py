"""The Models tab and its API."""
