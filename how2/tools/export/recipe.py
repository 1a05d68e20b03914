"""Export a recipe, from which others rebuild the corpus with their own copies of the videos."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from itertools import compress
from pathlib import Path
from typing import cast

import msgspec

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.common.files import sha256, write_bytes
from how2.pipeline.config import load, open_stages
from how2.processing.media.audio import stream_audio
from how2.processing.media.wav import at_16_khz
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.rebuilding import format as published
from how2.processing.sources.rebuilding.envelopes import encode_envelope, measure_levels
from how2.processing.sources.rebuilding.offsets import flatten, locate, spell_out
from how2.processing.text.subtitles import read_limited
from how2.runner.corpus import is_up_to_date
from how2.stages.assemble import Assemble
from how2.stages.recipe_settings import RECIPE_SETTINGS
from how2.tools.export.card import public_address, shareable
from how2.tools.export.format import Contents, ExportRequest, Format
from how2.tools.export.items import ExportItem, Recording
from how2.workdir.manifest import encode
from how2.workdir.translations import POST_EDIT

_USAGE = """\
```sh
how2 run --recipe . --from FOLDER-WITH-THE-VIDEOS -w ../corpus
how2 verify -w ../corpus
```

The recipe has no media and none of the subtitles' text. Files in the `--from` folders are found under any
name, and videos that have an address are downloaded. The statistics below are those of the whole corpus.
"""


def make_format(request: ExportRequest) -> Format:
    """Return the format for a corpus, unless it was itself rebuilt from a recipe or is not up to date."""
    workdir, writer = request.workdir, _Writer(request)
    if any(video.recipe for video in workdir.videos):
        raise How2Error("This corpus was rebuilt from How2's release or from a recipe. Pass that on instead.")
    if not all(is_up_to_date(stage) for stage in open_stages(workdir) if isinstance(stage, Assemble)):
        raise How2Error(
            "The dataset is not up to date, so its checksums would be wrong. Run `how2 run` first."
        )
    return Format("a recipe", writer.write, _USAGE, parts=("translations",))


def _checksums(folder: Path, languages: Iterable[str], ids: Set[bytes]) -> Iterator[tuple[str, str]]:
    """Yield the name and SHA-1 of each of a split's text files, as it would be with only these sentences."""

    def lines(name: str) -> list[bytes]:
        with (folder / name).open("rb") as file:
            return file.readlines()

    is_chosen = [line.rstrip(b"\n") in ids for line in lines("id")]
    chosen = {"id": [*compress(lines("id"), is_chosen)]}
    for code in languages:
        chosen[f"text.{code}"] = [*compress(lines(f"text.{code}"), is_chosen)]
        chosen[f"text.id.{code}"] = [line for line in lines(f"text.id.{code}") if line.split()[0] in ids]
    segments = (
        [line for line in lines("segments") if line.split()[0] in ids]
        if (folder / "segments").exists()
        else []
    )
    # Kaldi's tables leave out a sentence that lacks a part, and those of a rebuilt corpus do not.
    if len(segments) == len(ids):
        chosen["segments"] = segments
    return ((name, hashlib.sha1(b"".join(each)).hexdigest()) for name, each in chosen.items())


class _Writer:
    def __init__(self, request: ExportRequest) -> None:
        self._workdir, self._own_text = request.workdir, request.own_text
        self._settings = load(request.workdir)
        # How many texts of each kind are the user's own.
        self._own: Counter[str] = Counter()

    def write(self, folder: Path, contents: Contents) -> None:
        with (folder / published.ENTRIES).open("wb") as file:
            file.writelines(encode([self._video(each, each.split)]) for each in contents.recordings())
        self.finish(folder, contents)

    def finish(self, folder: Path, contents: Contents) -> None:
        language, dataset = contents.language, self._workdir.dataset
        sizes: dict[published.SplitName, published.RecipeSplit] = {}
        checksums: dict[str, str] = {}
        for split, counts in contents.splits.items():
            texts = {code: counts.parts[f"text_{code}"] for code in sorted(contents.translations)}
            texts = {language: counts.parts["text"]} | {code: count for code, count in texts.items() if count}
            sizes[cast(published.SplitName, split)] = published.RecipeSplit(
                len(counts.videos), counts.sentences, round(counts.seconds / 3600, 3), texts
            )
            ids = {
                name.encode() for each in contents.members if each.split == split for name in each.sentences
            }
            found = _checksums(dataset / "data" / split, texts, ids)
            checksums |= {f"data/{split}/{name}": checksum for name, checksum in found}
        values = msgspec.to_builtins(self._settings)
        settings = {
            section: {key: shareable(values[section][key]) for key in keys}
            for section, keys in RECIPE_SETTINGS.items()
        }
        header = published.Header(published.VERSION, language, sizes, checksums, settings)
        # The entries are read as others will read them, so that nothing is published that they would refuse.
        reader = published.RecipeReader(folder, header)
        for _ in reader.videos():
            pass
        header.entries = reader.checksum()
        write_bytes(folder / published.HEADER, msgspec.json.format(msgspec.json.encode(header)) + b"\n")
        published.read_header(folder)
        if self._own and not self._own_text:
            lost = ", ".join(counted(count, kind) for kind, count in sorted(self._own.items()))
            say(f"A rebuilt corpus will lack the text of {lost}. --own-text puts it in.")

    def _video(self, recording: Recording, split: str) -> published.RecipeVideo:
        video, address = recording.video, public_address(recording.video)
        paths = {self._settings.language: video.subtitles, **video.translations}
        files = {code: self._workdir.resolve(path) for code, path in paths.items() if path}
        sources = defaultdict(str, {code: flatten(read_limited(path, code)) for code, path in files.items()})
        sentences = [self._sentence(item, sources) for item in recording.items]
        for channel, path in recording.audio_files.items():
            levels = measure_levels(stream_audio(at_16_khz(path)))
            for sentence in (each for each in sentences if each.audio_channel == channel):
                sentence.envelope = (sentence.times and encode_envelope(levels, *sentence.times)) or None
        return published.RecipeVideo(
            id=video.id,
            split=cast(published.SplitName, split),
            sentences=sentences,
            url=address if "://" in address else None,
            media=self._file(video.media) if video.media else None,
            duration=video.duration,
            audio_track=recording.audio_track,
            subtitles=self._file(video.subtitles) if video.subtitles else None,
            translations={code: self._file(path) for code, path in video.translations.items()},
            automatic_subtitles=video.automatic_subtitles,
        )

    def _file(self, name: str) -> published.RecipeFile:
        if not (path := self._workdir.resolve(name)).is_file():
            raise How2Error(f"{path} is gone, and a recipe needs its checksum. Bring it back.")
        return published.RecipeFile(path.name, path.stat().st_size, sha256(path))

    def _sentence(self, item: ExportItem, sources: dict[str, str]) -> published.RecipeSentence:
        sentence, source = item.entry.sentence, sources[self._settings.language]
        row = published.RecipeSentence(int(item.id.rpartition("_")[2]), item.span, item.score)
        row.audio_channel = item.entry.audio_channel
        label = item.entry.speaker_label
        row.speaker = locate(label, source) if label and source else None
        is_own = bool(sentence.written) or sentence.origin == MACHINE
        kind = "corrected sentence" if sentence.written else "machine-written sentence"
        if item.text and (not is_own or self._may_publish(kind)):
            row.text, row.confidence, end = locate(item.text, source), sentence.confidence, 0
            row.origin = cast(published.Origin, sentence.origin)
            for word in item.words:
                end = item.text.index(word.text, end) + len(word.text)
                row.words.append((end - len(word.text), end, word.start, word.end))
        for code, text in item.translations.items():
            if item.translation_origins[code] != POST_EDIT:
                row.translations[code] = locate(text, sources[code])
            elif self._may_publish("post-edit"):
                row.post_edits[code] = spell_out(text)
        return row

    def _may_publish(self, kind: str) -> bool:
        """Count a text that is the user's own, and return whether it goes in."""
        self._own[kind] += 1
        return self._own_text
