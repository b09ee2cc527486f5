"""Importing a file from a page, the API or the command line, with the labels that come in it."""
