"""A project’s aim, and the steps that lead from a file to its result."""
