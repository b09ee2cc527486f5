"""The aims that end in a contract’s result."""
