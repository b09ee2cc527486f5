"""Certificates: that of one look, that of the whole project, and how they read."""
