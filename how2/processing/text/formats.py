"""These are the files that can be read as subtitles or as transcripts."""

# Each is in order of preference, for a video that has several.
SUFFIXES = (
    ".vtt", ".srt", ".ass", ".ssa", ".ttml", ".dfxp", ".json3",
    ".srv3", ".ytt", ".srv2", ".srv1", ".sbv", ".smi", ".sami", ".stm",
)  # fmt: skip
TRANSCRIPT_SUFFIXES = (".txt", ".lab")

# A day of YouTube's automatic captions, the wordiest WebVTT there is, takes about 14 MB.
MAX_BYTES = 20_000_000
