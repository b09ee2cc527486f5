"""The API for models: `connections`, `labellers` and `runs`. That for judges is in `alignment`."""
