"""Runs: a version goes through items as a background job, and never answers one of them twice."""

from judging.runs.jobs import batch_offer, latest, start
from judging.runs.limits import resume_held

__all__ = ["batch_offer", "latest", "resume_held", "start"]
