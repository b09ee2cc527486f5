"""Bringing along the work that Potato saved in a project's folder. Its files are only ever read."""
