"""An assembled corpus in the formats of other toolkits."""

# Each format's `Format`, or the function that makes it from a `Request`, as module:name in this package.
FORMATS = {
    **{name: f"{name}:FORMAT" for name in ("lhotse", "huggingface", "webdataset", "nemo", "textgrid", "ctm")},
    "vtt": "subtitles:WEBVTT",
    "srt": "subtitles:SUBRIP",
    "espnet": "espnet:make_format",
    "recipe": "recipe:make_format",
}
