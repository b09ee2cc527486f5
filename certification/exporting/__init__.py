"""Delivered machine labels in ordinary exports and the dataset card."""
