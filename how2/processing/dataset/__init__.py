"""Choosing sentences, splitting videos, and writing the official layout."""
