"""This package reads, cuts and joins audio and video. Times are in seconds, as a player shows them."""
