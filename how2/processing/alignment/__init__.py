"""Finding when each written word is spoken."""
