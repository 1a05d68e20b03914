"""Export Lhotse's recordings, supervisions and cuts, which point to the WAV files in the work folder."""

import gzip
from functools import partial
from pathlib import Path
from typing import Any

from how2.processing.dataset.groups import is_name
from how2.tools.export.format import AUDIO, MANIFEST_PARTS, Contents, Format
from how2.tools.export.items import ExportItem, Recording, count_samples, elapsed
from how2.workdir.manifest import encode

_USAGE = """\
```python
from lhotse import load_manifest_lazy

cuts = load_manifest_lazy("cuts_{split}.jsonl.gz")
```

A cut is a sentence and a recording is a video. A speaker is the name that the text gives, or the id of a
diarized voice, or else the video, with any label such as "speaker 2" after it.
`recordings_{split}.jsonl.gz` and `supervisions_{split}.jsonl.gz` hold the same for recipes that make their
own cuts. They name the audio in the work folder, so export again if that moves. The alignments are in seconds
of the recording: `word`, and if the aligner gave phones also `phone` and `spoken`, the words as they are
said. `translated_text` has every language of the corpus, with an empty text where the sentence has no
translation: filter those out to train. Columns that Lhotse has no field for are custom fields of the
supervision.
"""

# The columns that a supervision has fields of its own for. The others are custom fields.
_OWN_FIELDS = ("id", "video_id", "text", "speaker", "start", "end", "duration")

Row = dict[str, Any]


def _write(folder: Path, contents: Contents) -> None:
    manifest = partial(gzip.GzipFile, mode="wb", compresslevel=4, mtime=0)
    # The first spelling of each named speaker, by the speaker's id in the corpus.
    names: dict[str, str] = {}
    for split in contents.splits:
        with (
            manifest(folder / f"recordings_{split}.jsonl.gz") as recordings,
            manifest(folder / f"supervisions_{split}.jsonl.gz") as supervisions,
            manifest(folder / f"cuts_{split}.jsonl.gz") as cuts,
        ):
            for each in contents.recordings(split):
                source = _recording(each)
                rows = [_supervision(item, source, contents, names) for item in each.items]
                recordings.write(encode([source]))
                supervisions.write(encode(rows))
                cuts.write(encode(_cut(row, source) for row in rows))


def _recording(recording: Recording) -> Row:
    files = dict(sorted((channel or 0, path) for channel, path in recording.audio_files.items()))
    samples = min(map(count_samples, files.values()))
    rate = recording.items[0].sample_rate
    return {
        "id": recording.video.id,
        "sources": [
            {"type": "file", "channels": [each], "source": str(path)} for each, path in files.items()
        ],
        "sampling_rate": rate,
        "num_samples": samples,
        "duration": samples / rate,
        "channel_ids": list(files),
    }


def _supervision(item: ExportItem, source: Row, contents: Contents, names: dict[str, str]) -> Row:
    assert item.span
    rate = source["sampling_rate"]
    # An official sentence can outlast the copy of its video.
    first, last = (min(round(time * rate), source["num_samples"]) for time in item.span)
    speaker = item.person
    if item.speaker and is_name(item.speaker, item.entry.speaker_origin):
        speaker = names.setdefault(speaker, item.speaker)
    custom = {
        **{name: value for name, value in item.columns.items() if name not in _OWN_FIELDS},
        "normalised_text": item.normalised_text,
        # Lhotse's speech translation dataset collates this, so every supervision must have the same keys.
        "translated_text": dict.fromkeys(sorted(contents.translations), "") | item.translations,
        "translation_origins": item.translation_origins or None,
    }
    return _present(
        id=item.id,
        recording_id=item.video_id,
        start=first / rate,
        duration=(last - first) / rate,
        channel=item.entry.audio_channel or 0,
        text=item.text,
        language=contents.language,
        speaker=speaker,
        custom=_present(**custom),
        alignment=_alignment(item, "phones" in contents.parts) or None,
    )


def _alignment(item: ExportItem, with_phones: bool) -> dict[str, list[list[Any]]]:
    kinds: Row = {"word": item.timed_words()}
    if with_phones:
        kinds["spoken"] = [(word.start, word.end, word.spoken) for word in item.words if word.spoken]
        kinds["phone"] = item.timed_phones()
    return {
        kind: [[text, start, elapsed(start, end), None] for start, end, text in intervals]
        for kind, intervals in kinds.items()
        if intervals
    }


def _cut(supervision: Row, recording: Row) -> Row:
    return {
        **{name: supervision[name] for name in ("id", "start", "duration", "channel")},
        "supervisions": [supervision | {"start": 0.0}],
        "recording": recording,
        "type": "MonoCut",
    }


def _present(**fields: Any) -> Row:
    return {name: value for name, value in fields.items() if value is not None}


FORMAT = Format(
    "Lhotse manifests", _write, _USAGE, AUDIO, (*MANIFEST_PARTS, "phones"), has_absolute_paths=True
)
