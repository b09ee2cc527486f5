"""A package, so that its tests can share one fixture that ends with them."""
