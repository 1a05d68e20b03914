"""These are the files that can be read as subtitles or as transcripts."""

# Each is in order of preference, for a video that has several.
SUFFIXES = (
    ".vtt", ".srt", ".ass", ".ssa", ".ttml", ".dfxp", ".json3",
    ".srv3", ".ytt", ".srv2", ".srv1", ".sbv", ".smi", ".sami", ".stm",
)  # fmt: skip
# A label file is written for an aligner, so it is never a note and has no title.
LABEL_SUFFIX = ".lab"
PLAIN_SUFFIXES = (".txt", LABEL_SUFFIX)
# These files often hold something other than speech, so they are a video's last resort.
DOCUMENT_SUFFIXES = (
    ".eaf", ".cha", ".textgrid", ".docx", ".sub", ".lrc",
    ".json", ".jsonl", ".tsv", ".csv", ".md", ".markdown",
)  # fmt: skip
TRANSCRIPT_SUFFIXES = PLAIN_SUFFIXES + DOCUMENT_SUFFIXES
# `fetch` writes a video's rows of a table of clips into a transcript of this name.
TABLE_ROWS = "table-rows.json"

# A day of YouTube's automatic captions, the wordiest WebVTT there is, takes about 14 MB.
MAX_BYTES = 20_000_000
