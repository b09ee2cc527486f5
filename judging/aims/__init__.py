"""What the aims that use a model share."""
