"""Measures of how a clip sounds."""
