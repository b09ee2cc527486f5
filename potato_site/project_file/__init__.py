"""Project files: Potato's YAML, checked, loaded into the apps, and written back."""
