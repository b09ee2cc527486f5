"""Disagreements that wait for a reviewer."""
