"""Rebuilding a corpus from a recipe: the format, finding each video in the copies, and proving its parts."""
