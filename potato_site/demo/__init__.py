"""The demo: five small projects whose machine answers were recorded from a real model."""
