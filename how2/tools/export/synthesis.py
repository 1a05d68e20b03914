"""Export the layouts of LJSpeech and LibriTTS, which trainers of speech synthesis read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from how2.common.console import counted, say
from how2.common.files import digest
from how2.processing.media.wav import write_wav
from how2.records import Word, bare_word
from how2.tools.export.format import AUDIO, Contents, ExportRequest, Format, Requirement
from how2.tools.export.items import ExportItem

_LJSPEECH_USAGE = """\
```python
from lhotse.recipes import prepare_ljspeech

supervisions = prepare_ljspeech(".")["supervisions"]
```

A line of `metadata.csv` is `id|text|text as spoken`, without quoting, and its sound is `wavs/<id>.wav`. That
file holds every split, so train on `metadata_{split}.csv` to keep the others unseen. A `|` in a text became a
space. `phones.tsv` has each clip's id, phones and their durations in seconds, with `sil` for a pause.
"""
_LIBRITTS_USAGE = """\
```python
from glob import glob

from lhotse.recipes import prepare_libritts

parts = prepare_libritts(".", dataset_parts=glob("*-clean*") + glob("*-other"))
```

The folders have LibriTTS's names, which say nothing of this corpus's size or quality: SPLITS.
A chapter is a video, and `sentences.tsv` gives each utterance's sentence, video and speaker. Speakers' sex
and the SNR are not known. A chapter's `phones.tsv` has each utterance's id, phones and their durations in
seconds, with `sil` for a pause.
"""
_LIBRITTS_PARTS = {
    "train": "train-clean-100",
    "val": "dev-clean",
    "dev5": "test-clean",
    "test": "test-clean",
    "held": "test-other",
}
_NUMBER_DIGITS = 9
_SILENCE = "sil"
_SPEECH = Requirement("audio and text", lambda item: item.audio_file and item.text, AUDIO.remedy)


def ljspeech(request: ExportRequest) -> Format:
    """Return the format of LJSpeech: one folder of clips, and one table."""
    clips = _ClipWriter(request.loudness)

    def write(folder: Path, contents: Contents) -> None:
        speakers: set[str] = set()
        for split in contents.splits:
            for recording in contents.recordings(split):
                names = [re.sub(r'[%|"]', lambda found: quote(found[0]), each.id) for each in recording.items]
                lines = []
                for name, item in zip(names, recording.items, strict=True):
                    lines.append(
                        [name, *map(_ljspeech_field, clips.write(item, folder / f"wavs/{name}.wav"))]
                    )
                    speakers.update([item.person] if item.speaker else [])
                _append(folder / "metadata.csv", lines, "|")
                _append(folder / f"metadata_{split}.csv", lines, "|")
                _append_phones(folder / "phones.tsv", names, recording.items)
        clips.report()
        if (count := len(speakers)) > 1:
            say(f"LJSpeech has one speaker, and this export {count:,}. --where can choose one.")

    return Format("LJSpeech's layout", write, _LJSPEECH_USAGE + clips.usage(), _SPEECH, ("audio",))


def libritts(request: ExportRequest) -> Format:
    """Return the format of LibriTTS: a folder for each split, speaker and chapter."""
    clips, speakers, chapters = _ClipWriter(request.loudness), _Numbers(), _Numbers()

    def write_chapter(folder: Path, part: str, name: str, items: list[ExportItem]) -> None:
        speaker, chapter = speakers[name], chapters[items[0].video_id]
        place, stem = folder / part / speaker / chapter, f"{speaker}_{chapter}"
        names = [f"{stem}_000000_{int(item.id.rpartition('_')[2]):06}" for item in items]
        for utterance, item in zip(names, items, strict=True):
            written, spoken = clips.write(item, place / f"{utterance}.wav")
            (place / f"{utterance}.original.txt").write_bytes(written.encode())
            (place / f"{utterance}.normalized.txt").write_bytes(spoken.encode())
            _append(place / f"{stem}.trans.tsv", [[utterance, written, spoken]])
            # The last three fields are its start and end in the chapter, and its SNR.
            _append(place / f"{stem}.book.tsv", [[utterance, written, spoken, item.start, item.end, "nan"]])
            _append(folder / "sentences.tsv", [[utterance, item.id, item.video_id, name]])
        _append_phones(place / f"{stem}.phones.tsv", names, items)

    def write(folder: Path, contents: Contents) -> None:
        _append(folder / "sentences.tsv", [["utterance", "id", "video_id", "speaker"]])
        minutes: dict[tuple[str, str], float] = defaultdict(float)
        for recording in contents.recordings():
            part, by_speaker = _LIBRITTS_PARTS[recording.split], defaultdict(list)
            for item in recording.items:
                by_speaker[item.person].append(item)
            for name, items in by_speaker.items():
                write_chapter(folder, part, name, items)
                minutes[name, part] += sum(item.seconds for item in items) / 60
        rows = [
            [speakers[name], "", part, f"{total:.2f}", name.replace("|", " ")]
            for (name, part), total in minutes.items()
        ]
        _append(folder / "SPEAKERS.txt", [[";ID", "SEX", "SUBSET", "MINUTES", "NAME"], *rows], " | ")
        clips.report()

    splits = ", ".join(f"{split} is `{part}`" for split, part in _LIBRITTS_PARTS.items() if split != "dev5")
    usage = _LIBRITTS_USAGE.replace("SPLITS", splits)
    return Format("LibriTTS's layout", write, usage + clips.usage(), _SPEECH, ("audio",))


def spoken_text(text: str, words: Sequence[Word]) -> str:
    """Return a text with its numbers and abbreviations as they were spoken, and with its punctuation."""
    parts, end = [], 0
    for word in words:
        start = text.index(word.text, end)
        parts += [text[end:start], _spoken_word(word, is_last=word is words[-1])]
        end = start + len(word.text)
    spoken = " ".join("".join([*parts, text[end:]]).split())
    return spoken[:1].upper() + spoken[1:] if text[:1].isupper() else spoken


def phone_durations(item: ExportItem) -> list[tuple[str, int]]:
    """Return a clip's phones and pauses with their milliseconds, which add up to its length, or else none."""
    if not (item.span and any(word.phones for word in item.words)):
        return []
    start, end = item.span
    ends: list[tuple[str, float]] = []
    for phone in (phone for word in item.words for phone in word.phones):
        ends += [(_SILENCE, phone.start), (phone.text, phone.end)]
    found, done = [], 0
    for label, time in [*ends, (_SILENCE, end)]:
        if (reached := round(1000 * (min(time, end) - start))) > done:
            found.append((label, reached - done))
            done = reached
    return found


class _ClipWriter:
    """Writes clips at the loudness that was asked for, and counts what the user should know of."""

    def __init__(self, loudness: float | None) -> None:
        self._loudness = loudness
        self._counts: Counter[str] = Counter()

    def write(self, item: ExportItem, path: Path) -> tuple[str, str]:
        """Write a sentence's WAV, and return its text as written and as spoken, each on one line."""
        assert item.text
        samples, rate = item.audio(), item.sample_rate
        if self._loudness is not None:
            from how2.processing.quality.waveform import gain_to_reach

            wanted, most = gain_to_reach(self._loudness, samples, rate)
            samples *= 10 ** (min(wanted, most) / 20)
            self._counts["quieter"] += wanted > most
        write_wav(path, np.rint(samples * 32768).astype(np.int16), rate)
        spoken = spoken_text(item.text, item.words)
        self._counts["digits"] += any(map(str.isdigit, spoken))
        self._counts["no phones"] += not any(word.phones for word in item.words)
        return " ".join(item.text.split()), spoken

    def usage(self) -> str:
        """Return what the card says of the loudness."""
        if self._loudness is None:
            return ""
        return f"Each clip was scaled to {self._loudness:g} LUFS, or less where a peak would pass -1 dBTP.\n"

    def report(self) -> None:
        """Say how many clips lack something."""
        if count := self._counts["quieter"]:
            say(f"So as not to clip, {counted(count, 'sentence')} stayed below {self._loudness:g} LUFS.")
        if count := self._counts["no phones"]:
            say(f"No phones are known for {counted(count, 'sentence')}. They come from today's gmm aligner.")
        if count := self._counts["digits"]:
            say(f"Digits are left in the spoken text of {counted(count, 'sentence')}.")


class _Numbers(dict[str, str]):
    """The number that stands for each name. It comes from a hash, so that two exports agree on it."""

    def __init__(self) -> None:
        super().__init__()
        self._taken: set[int] = set()

    def __missing__(self, name: str) -> str:
        number = int(digest(name.encode()), 16) % 10**_NUMBER_DIGITS
        while number in self._taken:
            number += 1
        self._taken.add(number)
        return self.setdefault(name, str(number))


def _spoken_word(word: Word, is_last: bool) -> str:
    bare = bare_word(word.text)
    if word.spoken is None or word.spoken in (bare, bare.replace("-", " ")):
        return word.text
    before, after = (
        re.match(r"""["'“‘«„(\[¿¡「]*""", word.text),
        re.search(r"""["'”’»)\].,;:!?…。、，！？」]*$""", word.text),
    )
    assert before and after
    # Within a sentence, a full stop belongs to the abbreviation or the ordinal.
    return before[0] + word.spoken + (after[0] if is_last else re.sub(r"^\.(?!\.)", "", after[0]))


def _ljspeech_field(text: str) -> str:
    text = " ".join(text.replace("|", " ").split())
    # A CSV reader would read on past the line's end for the quote that closes this one.
    return f"“{text[1:]}" if text.startswith('"') and text.count('"') % 2 else text


def _append_phones(path: Path, names: Sequence[str], items: Sequence[ExportItem]) -> None:
    for name, phones in zip(names, map(phone_durations, items), strict=True):
        if phones:
            labels, milliseconds = zip(*phones, strict=True)
            _append(path, [[name, " ".join(labels), " ".join(f"{each / 1000:.3f}" for each in milliseconds)]])


def _append(path: Path, rows: Iterable[Sequence[object]], separator: str = "\t") -> None:
    with path.open("a", encoding="utf-8", newline="") as file:
        file.writelines(separator.join(map(str, row)) + "\n" for row in rows)
