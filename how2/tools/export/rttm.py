"""Export NIST's rich transcription time marks (RTTM), which have a line per speaker turn."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import convert, json

from how2.common.console import say
from how2.common.errors import How2Error
from how2.processing.dataset.layout import Folder
from how2.records import VideoSpeakers, Voice
from how2.stages.diarize import DIARIZATION
from how2.stages.speakers import read_embeddings
from how2.tools.export.format import TIMES, Contents, ExportRequest, Format
from how2.tools.export.items import Interval, Recording
from how2.workdir.folder import Workdir

_USAGE = """\
`{split}.rttm` has a `SPEAKER` line per turn: the video, channel 1, the start and the duration in seconds of
the video, and the speaker, with `_` for each space. A diarized video has all its turns, also those between
its sentences, and they may overlap. Under `--where` it has those within the chosen sentences. Any other video
has a line per sentence, whose speaker is the text's or else the video.
"""
_EMBEDDINGS_USAGE = """\
`{split}.embeddings.jsonl` has the embedding of each voice of each video. **Embeddings identify people.**
"""


def make_format(request: ExportRequest) -> Format:
    """Return the format, with the voices' embeddings only if they were asked for."""
    workdir = request.workdir
    if request.embeddings and not workdir.speakers.blocks():
        raise How2Error("There are no embeddings to export. `how2 run --diarize` makes them.")

    if not workdir.speakers.blocks():
        say("The turns are only the sentences. `how2 run --diarize` finds the voices' own.")

    def write(folder: Path, contents: Contents) -> None:
        with Folder(folder) as files:
            for recording in contents.recordings():
                turns = _turns(workdir, recording)
                if request.where:
                    spans = [item.span for item in recording.items if item.span]
                    turns = list({part for span in spans for turn in turns if (part := _within(turn, *span))})
                turns.sort()
                files.write(f"{recording.split}.rttm", (_line(recording.video.id, each) for each in turns))
                if request.embeddings:
                    files.write(
                        f"{recording.split}.embeddings.jsonl", _embeddings(workdir, recording.video.id)
                    )

    return Format("RTTM files", write, _USAGE + _EMBEDDINGS_USAGE * request.embeddings, TIMES)


def _turns(workdir: Workdir, recording: Recording) -> list[Interval]:
    """Return a video's turns, each with its speaker."""
    speakers, voices = _voices(workdir, recording.video.id)
    if not speakers:
        return [Interval(*each.span, each.speaker or each.video_id) for each in recording.items if each.span]
    turns = [[Interval(*turn, speakers.voices[each.voice]) for turn in each.turns] for each in voices]
    for row in workdir.manifest(DIARIZATION).of(recording.video.id):
        # The text or a table may give a sentence to another than the voice that is heard in it.
        sentence, heard = speakers.sentences.get(row.get("id", "")), row.get("heard")
        if sentence and heard is not None and sentence[2] != speakers.voices[heard]:
            turns[heard] = [part for turn in turns[heard] for part in _given_to(Interval(*sentence), turn)]
    return [turn for each in turns for turn in each]


def _given_to(sentence: Interval, turn: Interval) -> list[Interval]:
    """Return a turn in parts, of which the one within the sentence has the sentence's speaker."""
    inside = _within(turn._replace(text=sentence.text), sentence.start, sentence.end)
    return list(
        filter(None, [_within(turn, 0, sentence.start), inside, _within(turn, sentence.end, turn.end)])
    )


def _within(turn: Interval, start: float, end: float) -> Interval | None:
    """Return the part of a turn between two times, if there is any."""
    start, end = max(start, turn.start), min(end, turn.end)
    return Interval(start, end, turn.text) if start < end else None


def _voices(workdir: Workdir, video_id: str) -> tuple[VideoSpeakers | None, list[Voice]]:
    speakers = workdir.speakers.first(video_id)
    voices = [convert(row, Voice) for row in workdir.manifest(DIARIZATION).of(video_id) if "id" not in row]
    if speakers and len(speakers.voices) != len(voices):
        raise How2Error(f"{video_id} has changed since its speakers were linked. Run `how2 run`.")
    return speakers, voices


def _line(video_id: str, turn: Interval) -> str:
    speaker = "_".join(turn.text.split())
    return f"SPEAKER {video_id} 1 {turn.start:.3f} {turn.end - turn.start:.3f} <NA> <NA> {speaker} <NA> <NA>"


def _embeddings(workdir: Workdir, video_id: str) -> Iterator[str]:
    speakers, voices = _voices(workdir, video_id)
    if speakers:
        values = read_embeddings(workdir, voices).values
        for speaker, embedding, voice in zip(speakers.voices, values.tolist(), voices, strict=True):
            row = {"video_id": video_id, "speaker": speaker, "seconds": voice.seconds, "embedding": embedding}
            yield json.encode(row).decode()
