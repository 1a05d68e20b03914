"""From written English to phones."""
