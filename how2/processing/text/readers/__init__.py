"""One reader per subtitle format. Each turns a file's text into cues, or raises ValueError."""
