"""Each subtitle format has a reader, which turns a file's text into cues, or raises ValueError."""
