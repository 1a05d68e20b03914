"""Turn written English into phones."""
