"""The one runner. It owns all reliability, so a stage is only settings and a function of one video."""
