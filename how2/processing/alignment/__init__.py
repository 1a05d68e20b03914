"""Find when each written word is spoken."""
