"""Read, cut and join audio and video. Times are in seconds, as a player shows them."""
