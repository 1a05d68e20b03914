"""Topics of a corpus's videos, and the names that its maker gives them."""
