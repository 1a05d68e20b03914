"""Keeping translations and workers' answers, and deciding which answers count."""
