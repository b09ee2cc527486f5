"""Labels out of a project. Nothing here asks who is reading: callers go through `annotation.gate` first."""
