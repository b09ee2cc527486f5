"""Whether suggestions move people: the blind sample's gap, and rubber-stamping."""
