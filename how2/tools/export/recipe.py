"""Export a recipe, from which others rebuild the corpus with their own copies of the videos."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import msgspec

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.common.files import sha256, write_bytes
from how2.pipeline.config import RECIPE_SETTINGS, load, open_stages
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.published import format as published
from how2.processing.sources.published.offsets import flatten, locate
from how2.processing.text.subtitles import read_limited
from how2.runner.plan import is_up_to_date
from how2.stages.assemble import Assemble
from how2.tools.export.card import public_address, shareable
from how2.tools.export.format import Contents, Format, Request
from how2.tools.export.items import Item, Recording
from how2.tools.verify.checksums import sha1
from how2.workdir.catalog import POST_EDIT
from how2.workdir.manifest import encode

_USAGE = """\
```sh
how2 run --recipe . --from FOLDER-WITH-THE-VIDEOS -w ../corpus
how2 verify -w ../corpus
```

The recipe has no media and none of the subtitles' text. Files in the `--from` folders are found under any
name, and videos that have an address are downloaded. The statistics below are those of the whole corpus.
"""


def make_format(request: Request) -> Format:
    """Return the format for a corpus, unless it was itself rebuilt from a recipe or is not up to date."""
    workdir, writer = request.workdir, _Writer(request)
    if any(video.recipe for video in workdir.videos):
        raise How2Error("This corpus was rebuilt from How2's release or from a recipe. Pass that on instead.")
    if not all(is_up_to_date(stage) for stage in open_stages(workdir) if isinstance(stage, Assemble)):
        raise How2Error(
            "The dataset is not up to date, so its checksums would be wrong. Run `how2 run` first."
        )
    return Format("a recipe", writer.write, _USAGE, parts=("translations",), finish=writer.finish)


class _Writer:
    def __init__(self, request: Request) -> None:
        self._workdir, self._own_text = request.workdir, request.own_text
        self._settings = load(request.workdir)
        # How many texts of each kind are the user's own.
        self._own: Counter[str] = Counter()

    def write(self, folder: Path, split: str, recordings: Iterable[Recording], contents: Contents) -> None:
        with (folder / published.ENTRIES).open("ab") as file:
            file.writelines(encode([self._video(recording, split)]) for recording in recordings)

    def finish(self, folder: Path, contents: Contents) -> None:
        language, values, dataset = (
            contents.language,
            msgspec.to_builtins(self._settings),
            self._workdir.dataset,
        )
        sizes: dict[str, published.SplitSize] = {}
        checksums: dict[str, str] = {}
        for split, counts in contents.splits.items():
            texts = {code: counts.parts[f"text_{code}"] for code in sorted(contents.translations)}
            texts = {language: counts.parts["text"]} | {code: count for code, count in texts.items() if count}
            sizes[split] = published.SplitSize(
                len(counts.videos), counts.sentences, round(counts.seconds / 3600, 3), texts
            )
            names = ["id", *(f"text.{infix}{code}" for code in texts for infix in ("", "id."))]
            # Kaldi's tables leave out a sentence that lacks a part, and those of a rebuilt corpus do not.
            if (segments := dataset / "data" / split / "segments").exists():
                names += ["segments"] * (segments.read_bytes().count(b"\n") == counts.sentences)
            checksums |= {f"data/{split}/{name}": sha1(dataset / "data" / split / name) for name in names}
        settings = {
            section: {key: shareable(values[section][key]) for key in keys}
            for section, keys in RECIPE_SETTINGS.items()
        }
        header = {
            "version": published.VERSION,
            "language": language,
            "splits": sizes,
            "checksums": checksums,
            "settings": settings,
        }
        write_bytes(folder / published.HEADER, msgspec.json.format(msgspec.json.encode(header)) + b"\n")
        # What others would be refused must not be published.
        deque(published.read_entries(folder, published.read_header(folder)), maxlen=0)
        if self._own and not self._own_text:
            lost = ", ".join(counted(count, kind) for kind, count in sorted(self._own.items()))
            say(f"A rebuilt corpus will lack the text of {lost}. --own-text puts it in.")

    def _video(self, recording: Recording, split: str) -> published.PublishedVideo:
        video, address = recording.video, public_address(recording.video)
        paths = {self._settings.language: video.subtitles, **video.translations}
        sources = defaultdict(
            str,
            {
                code: flatten(read_limited(self._workdir.resolve(path), code))
                for code, path in paths.items()
                if path
            },
        )
        return published.PublishedVideo(
            id=video.id,
            split=cast(published.SplitName, split),
            sentences=[self._sentence(item, sources) for item in recording.items],
            url=address if "://" in address else None,
            media=self._file(video.media) if video.media else None,
            duration=video.duration,
            audio_track=video.audio_track,
            subtitles=self._file(video.subtitles) if video.subtitles else None,
            translations={code: self._file(path) for code, path in video.translations.items()},
            automatic_subtitles=video.automatic_subtitles,
        )

    def _file(self, name: str) -> published.File:
        if not (path := self._workdir.resolve(name)).is_file():
            raise How2Error(f"{path} is gone, and a recipe needs its checksum. Bring it back.")
        return published.File(path.name, path.stat().st_size, sha256(path))

    def _sentence(self, item: Item, sources: dict[str, str]) -> published.PublishedSentence:
        sentence, source = item.entry.sentence, sources[self._settings.language]
        row = published.PublishedSentence(int(item.id.rpartition("_")[2]), item.span, item.score)
        row.speaker = locate(item.speaker, source) if item.speaker and source else None
        kind = (
            "corrected sentence"
            if sentence.written
            else "machine-written sentence"
            if sentence.origin == MACHINE
            else None
        )
        if item.text and self._may_publish(kind):
            row.text, row.confidence, end = locate(item.text, source), sentence.confidence, 0
            row.origin = cast(published.Origin, sentence.origin)
            for word in item.words:
                end = item.text.index(word.text, end) + len(word.text)
                row.words.append((end - len(word.text), end, word.start, word.end))
        for code, text in item.translations.items():
            if item.translation_origins[code] != POST_EDIT:
                row.translations[code] = locate(text, sources[code])
            elif self._may_publish("post-edit"):
                row.post_edits[code] = locate(text, "")
        return row

    def _may_publish(self, kind: str | None) -> bool:
        """Count a text if it is of a kind that is the user's own, and return whether it goes in."""
        self._own.update(filter(None, [kind]))
        return self._own_text or kind is None
