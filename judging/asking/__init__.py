"""Asking a model about an item, and reading its reply. Nothing here touches the database."""
