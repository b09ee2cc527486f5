"""Turning a rubric into a judge that agrees with people, and measuring how far it does."""
