"""A static page on which to see, hear and check a corpus."""
