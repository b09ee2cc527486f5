"""Pure statistics on numpy and scipy: no Django, no I/O, and randomness is passed in."""
