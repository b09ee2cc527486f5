"""Stored agreement and anchoring reports."""
