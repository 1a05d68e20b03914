"""Export Lhotse's recordings, supervisions and cuts, which point to the WAV files in the work folder."""

import gzip
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from how2.processing.text.normalise import normalise
from how2.records import SAMPLE_RATE, to_samples, to_seconds
from how2.tools.export.format import AUDIO, Contents, Format
from how2.tools.export.items import Item, Recording, count_samples, elapsed
from how2.workdir.manifest import encode

_USAGE = """\
```python
from lhotse import load_manifest_lazy

cuts = load_manifest_lazy("cuts_{split}.jsonl.gz")
```

A cut is a sentence, a recording is a video, and the video stands in for the speaker.
`recordings_{split}.jsonl.gz` and `supervisions_{split}.jsonl.gz` hold the same for recipes that make their
own cuts. They name the audio in the work folder, so export again if that moves. The `word` alignment is in
seconds of the recording.
"""

Row = dict[str, Any]


def _write(folder: Path, split: str, videos: Iterable[Recording], contents: Contents) -> None:
    def manifest(kind: str) -> gzip.GzipFile:
        return gzip.GzipFile(folder / f"{kind}_{split}.jsonl.gz", "wb", compresslevel=4, mtime=0)

    with (
        manifest("recordings") as recordings,
        manifest("supervisions") as supervisions,
        manifest("cuts") as cuts,
    ):
        for each in videos:
            source = _recording(each)
            rows = [_supervision(item, source["num_samples"], contents.language) for item in each.items]
            recordings.write(encode([source]))
            supervisions.write(encode(rows))
            cuts.write(encode(_cut(row, source) for row in rows))


def _recording(recording: Recording) -> Row:
    assert recording.audio_file
    samples = count_samples(recording.audio_file)
    return {
        "id": recording.video.id,
        "sources": [{"type": "file", "channels": [0], "source": str(recording.audio_file)}],
        "sampling_rate": SAMPLE_RATE,
        "num_samples": samples,
        "duration": to_seconds(samples),
        "channel_ids": [0],
    }


def _supervision(item: Item, samples: int, language: str) -> Row:
    assert item.span
    # An official sentence can outlast the copy of its video.
    first, last = (min(to_samples(time), samples) for time in item.span)
    words = [[word.text, word.start, elapsed(word.start, word.end), None] for word in item.timed_words()]
    custom = {
        **{
            name: value
            for name, value in item.fields.items()
            if name not in ("id", "video_id", "text", "speaker")
        },
        "score": item.score,
        "normalised_text": item.text and normalise(item.text, language=language),
        # The name that Lhotse's speech translation datasets read.
        "translated_text": item.translations or None,
        "translation_origins": item.translation_origins or None,
    }
    return _present(
        id=item.id,
        recording_id=item.video_id,
        start=to_seconds(first),
        duration=to_seconds(last - first),
        channel=0,
        text=item.text,
        language=language,
        speaker=item.speaker or item.video_id,
        custom=_present(**custom) or None,
        alignment={"word": words} if words else None,
    )


def _cut(supervision: Row, recording: Row) -> Row:
    return {
        **{name: supervision[name] for name in ("id", "start", "duration", "channel")},
        "supervisions": [supervision | {"start": 0.0}],
        "recording": recording,
        "type": "MonoCut",
    }


def _present(**fields: Any) -> Row:
    return {name: value for name, value in fields.items() if value is not None}


FORMAT = Format("Lhotse manifests", _write, _USAGE, AUDIO, parts=("translations", "audio"))
