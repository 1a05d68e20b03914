"""These are the files that can be read as subtitles."""

# In order of preference, for a video that has several.
SUFFIXES = (".vtt", ".srt", ".ass", ".ssa", ".ttml", ".dfxp", ".json3")

# A day of YouTube's automatic captions, the wordiest WebVTT there is, takes about 14 MB.
MAX_BYTES = 20_000_000
