"""Speech recognition with Whisper, for recordings that come without text."""
