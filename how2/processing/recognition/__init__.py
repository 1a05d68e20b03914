"""Speech recognition with Parakeet or Whisper, for recordings that come without text."""
