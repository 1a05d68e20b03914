"""Export mouths, sound and labels for audio-visual speech recognition, in the layout that Auto-AVSR reads."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import av
import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from how2.common.console import say
from how2.common.errors import How2Error, require_extra
from how2.common.files import read_text, write_bytes, write_lines
from how2.processing.faces.sightings import MOUTH_RATE, MOUTH_SIDE
from how2.processing.media.wav import read_clip, write_wav
from how2.processing.text.language import base_language
from how2.processing.text.normalise import normalise
from how2.records import SAMPLE_RATE, Word
from how2.tools.baselines.tokenizer import Tokenizer
from how2.tools.export.format import Contents, ExportRequest, Format, Requirement
from how2.tools.export.items import ExportItem

_DATASET = "how2"
_MAX_SECONDS = 16
_SAMPLES_PER_FRAME = SAMPLE_RATE // MOUTH_RATE
_MIN_VISIBLE_SHARE = 0.9
# Where Auto-AVSR keeps its tokenizer.
_SPM_MODEL = "spm/unigram/unigram5000.model"
_PIECES = 5000
_UNKNOWN = "<unk>"
_USAGE = f"""\
Give this folder to Auto-AVSR as `--root-dir`, and `{_DATASET}_{{split}}_transcript_lengths_seg16s.csv` from
`labels/` as its `--train-file`, `--val-file` or `--test-file`. A line of it has the dataset's folder, an MP4
of 96 × 96 grey mouths at 25 frames a second, its number of frames, and token ids. The 16 kHz WAV lies beside
the MP4, with 640 samples for each frame. A sentence of more than 16 s is cut in its pauses.

The ids are those of the tokenizer in `spm/`. """
_OWN_TOKENS = (
    "It was trained on this corpus, so copy that folder over Auto-AVSR's. To use its pretrained models, "
    "export again with `--spm-model` and its unigram5000.model."
)
_MOUTH = Requirement(
    "text and a speaker in view throughout",
    lambda item: item.normalised_text and item.audio_file and _is_in_view(item),
    "`how2 run --faces` finds who is seen speaking.",
)


class _Excerpt(NamedTuple):
    """Up to 16 s of a sentence: its frames, and the words in them."""

    frames: slice
    words: Sequence[Word]


class _Units:
    """Auto-AVSR's token ids: a SentencePiece model, and a table that gives each piece its id."""

    def __init__(self, model: bytes, table: Sequence[str] | None = None) -> None:
        self._model, self._pieces = model, SentencePieceProcessor(model_proto=model)
        if table is None:
            ordinary = (n for n in range(len(self._pieces)) if not self._pieces.is_control(n))
            names = sorted({*map(self._pieces.id_to_piece, ordinary)} - {_UNKNOWN})
            # CTC's blank is 0.
            table = [f"{name} {number}" for number, name in enumerate([_UNKNOWN, *names], 1)]
        self._ids = {fields[0]: int(fields[-1]) for fields in map(str.split, table) if fields}
        self._unknown = self._ids[_UNKNOWN]

    @classmethod
    def read(cls, model: Path) -> "_Units":
        """Return the units of a model, whose table lies beside it."""
        table = _table_of(model)
        try:
            return cls(model.read_bytes(), read_text(table).splitlines())
        except (How2Error, OSError, RuntimeError, KeyError, ValueError) as error:
            raise How2Error(
                f"--spm-model must be a SentencePiece model with its {table.name} beside it, as "
                f"{_SPM_MODEL} is in Auto-AVSR."
            ) from error

    def write(self, model: Path) -> None:
        """Write the model, and its table beside it."""
        write_bytes(model, self._model)
        write_lines(_table_of(model), (f"{name} {number}" for name, number in self._ids.items()))

    def encode(self, text: str) -> str:
        """Return a text's ids, with spaces between them."""
        pieces = self._pieces.encode_as_pieces(text)
        return " ".join(str(self._ids.get(each, self._unknown)) for each in pieces)


def make_format(request: ExportRequest) -> Format:
    """Return the format, with the tokenizer that was given or else one that is trained on the corpus."""
    require_extra("faces", "cropping mouths")
    given = _Units.read(Path(request.spm_model)) if request.spm_model else None

    def write(folder: Path, contents: Contents) -> None:
        units = given or _train_units(contents)
        units.write(folder / _SPM_MODEL)
        for split in contents.splits:
            lines = (
                line
                for recording in contents.recordings(split)
                for line in sorted(_write_video(folder / _DATASET, recording.items, contents, units))
            )
            write_lines(folder / f"labels/{_DATASET}_{split}_transcript_lengths_seg16s.csv", lines)
        if not given:
            say(f"The tokenizer is in spm/. {_OWN_TOKENS}")

    usage = _USAGE + ("It is a copy of the one that was given." if given else _OWN_TOKENS)
    return Format("Auto-AVSR's layout", write, f"{usage}\n", _MOUTH)


def split_at_pauses(words: Sequence[Word], start: float, frames: slice) -> Iterator[_Excerpt]:
    """Yield a clip's frames and words in runs of at most 16 s. It starts at `start` seconds in its video."""
    if frames.stop - frames.start <= _MAX_SECONDS * MOUTH_RATE:
        yield _Excerpt(frames, words)
        return
    cuts = []
    for position, (before, after) in enumerate(pairwise(words), 1):
        if before.end is not None and after.start is not None:
            frame = round(((before.end + after.start) / 2 - start) * MOUTH_RATE)
            shorter = min(frame - frames.start, frames.stop - frame)
            # A cut in the middle half is preferred, and of those the one in the longest pause.
            is_central = 4 * shorter >= frames.stop - frames.start
            cuts += [(is_central, after.start - before.end, shorter, frame, position)] if shorter > 0 else []
    if cuts:
        *_, frame, position = max(cuts)
        yield from split_at_pauses(words[:position], start, slice(frames.start, frame))
        yield from split_at_pauses(words[position:], start, slice(frame, frames.stop))


def _is_in_view(item: ExportItem) -> bool:
    return (item.entry.columns.get("visible_share") or 0) >= _MIN_VISIBLE_SHARE


def _label(words: Iterable[Word], language: str) -> str:
    """Return words as they are spoken, without punctuation. English is in capitals, as LRS3 is."""
    text = normalise(" ".join(word.expansion or word.text for word in words), language=language)
    return text.upper() if base_language(language) == "en" else text


def _words(item: ExportItem) -> list[Word]:
    return item.words or [Word(str(item.text), None, None)]


def _train_units(contents: Contents) -> _Units:
    """Return units trained on the train split, or on the first split if the export has no other."""
    texts = [_label(_words(item), contents.language) for item in contents.items(next(iter(contents.splits)))]
    return _Units(Tokenizer.learn(texts, max(_PIECES, 2 * len(set("".join(texts))))).model)


def _write_video(folder: Path, items: list[ExportItem], contents: Contents, units: _Units) -> Iterator[str]:
    """Write the files of one video's sentences, and yield their lines of the labels."""
    from how2.processing.faces.mouths import crop_mouths

    for position, mouths in crop_mouths(items[0].source_video(), [item.face_track() for item in items]):
        item = items[position]
        assert item.entry.clip and item.span
        samples = read_clip(contents.request.workdir.root, item.entry.clip)
        samples = np.pad(samples, (0, max(len(mouths) * _SAMPLES_PER_FRAME - len(samples), 0)))
        segments = list(split_at_pauses(_words(item), item.span[0], slice(0, len(mouths))))
        if not segments:
            say(f"{item.id} is left out, as it has no word times at which to cut it to {_MAX_SECONDS} s.")
        for number, (frames, words) in enumerate(segments):
            # The labels are split at commas and line ends, with no quoting.
            video, name = (
                re.sub(r"[%,\s]", lambda m: quote(m[0]), each) for each in (item.video_id, item.id)
            )
            stem = f"{video}/{name}_{number:02}" if segments[1:] else f"{video}/{name}"
            clip, text = f"{_DATASET}_video_seg16s/{stem}", _label(words, contents.language)
            sound = samples[frames.start * _SAMPLES_PER_FRAME : frames.stop * _SAMPLES_PER_FRAME]
            write_wav(folder / f"{clip}.wav", sound)
            _write_mp4(folder / f"{clip}.mp4", mouths[frames])
            write_bytes(folder / f"{_DATASET}_text_seg16s/{stem}.txt", text.encode())
            yield f"{_DATASET},{clip}.mp4,{frames.stop - frames.start},{units.encode(text)}"


def _write_mp4(path: Path, mouths: NDArray[np.uint8]) -> None:
    with path.open("wb") as file, av.open(file, "w", format="mp4") as output:
        stream = output.add_stream("libx264", MOUTH_RATE, {"crf": "15", "threads": "1"})
        stream.width = stream.height = MOUTH_SIDE
        for mouth in mouths:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([mouth] * 3), "rgb24")))
        output.mux(stream.encode())


def _table_of(model: Path) -> Path:
    return model.with_name(f"{model.stem}_units.txt")
