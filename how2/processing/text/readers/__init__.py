"""Each format of subtitles or transcripts has a reader, which turns a file's text into cues."""
