"""The work itself, on strings, arrays and files. Nothing here knows of commands, stages or workers."""
