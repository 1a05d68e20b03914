"""Reading, cutting and joining audio and video, on the clock that a player shows."""
