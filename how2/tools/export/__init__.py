"""An assembled corpus in the formats of other toolkits."""

# Each format's `Format`, or its function from an `ExportRequest` to one, as module:name in this package.
FORMATS = {
    **{name: f"{name}:FORMAT" for name in ("lhotse", "huggingface", "webdataset", "nemo", "textgrid", "ctm")},
    "vtt": "subtitles:WEBVTT",
    "srt": "subtitles:SUBRIP",
    "rttm": "rttm:make_format",
    "espnet": "espnet:make_format",
    "ljspeech": "synthesis:ljspeech",
    "libritts": "synthesis:libritts",
    "avsr": "avsr:make_format",
    "recipe": "recipe:make_format",
}
