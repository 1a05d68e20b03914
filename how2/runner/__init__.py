"""The one runner. It owns all reliability, so that a stage is only settings and a function of one video."""
