"""How far a project's people agree with each other."""
