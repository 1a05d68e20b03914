"""The stages, in the order in which they run. Each is one file, with its settings.

This list gives the commands and their flags, the config's sections, `status` and the report's funnel. It
names the classes without importing them, so that `how2 --help` starts at once.
"""

from typing import NamedTuple


class Command(NamedTuple):
    """A command of the pipeline, and the stages that it runs, each as `module.Class` in this package."""

    stages: list[str]
    help: str
    # What the report's funnel calls the videos that are left after it.
    outcome: str


COMMANDS = {
    "fetch": Command(["fetch.Fetch"], "Gather videos and their subtitles.", "Fetched"),
    "transcribe": Command(
        ["transcribe.Transcribe"],
        "With --transcribe, write the text of videos that have none.",
        "Transcribed",
    ),
    "segment": Command(["segment.Segment"], "Turn subtitle cues into sentences.", "In sentences"),
    "align": Command(
        ["align.Align"], "Find the times of every word, and score each sentence.", "After alignment"
    ),
    "cut": Command(["cut.Cut"], "Write a WAV and an MP4 for each kept sentence.", "After cutting"),
    "extract-features": Command(
        [
            "speech.Speech",
            "visual.Visual",
            "text.Text",
            "diarize.Diarize",
            "quality.Quality",
            "crosstalk.Crosstalk",
            "faces.Faces",
            "features.JoinFeatures",
            "speakers.LinkSpeakers",
        ],
        "Compute speech, visual and text features, and find speakers.",
        "After features",
    ),
    "assemble": Command(
        ["assemble.Assemble"], "Split the videos, and write the official layout.", "In the dataset"
    ),
}
