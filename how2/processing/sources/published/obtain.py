"""Get one video of a published recipe: its texts from their offsets, and media that fits its times."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from how2.common.errors import Flag, Unusable
from how2.common.files import sha256
from how2.processing.media.probe import probe
from how2.processing.media.tracks import extract_subtitles
from how2.processing.sources import names
from how2.processing.sources.online.download import TRANSLATIONS, Download, Request
from how2.processing.sources.published.format import File, PublishedSentence, PublishedVideo
from how2.processing.sources.published.offsets import Text, flatten, restore, search
from how2.processing.sources.recipe import RecipeEntry, Segment, spelled
from how2.processing.sources.survivors import download_lacking
from how2.processing.sources.timeline import Timeline, find_timeline
from how2.processing.sources.videos import VideoBuilder
from how2.processing.text.formats import TRANSCRIPT_SUFFIXES
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_limited, read_subtitles
from how2.processing.text.transcripts import read_transcript
from how2.records import Alignment, Sentence, Word

# Without text to align, a file passes for the video if its length differs by fewer seconds.
_SAME_LENGTH = 0.1


class Rebuilder:
    """Gathers what can be had of a video into its builder, and saves its entry in the recipe."""

    def __init__(self, builder: VideoBuilder, download: Download, language: str) -> None:
        self._builder, self._download, self._language = builder, download, language
        self._published = msgspec.json.decode(builder.source.published or b"", type=PublishedVideo)
        self._wanted: dict[str, list[Text]] = {language: []}
        for each in self._published.sentences:
            for code, text in _texts_of(each, language):
                self._wanted.setdefault(code, []).append(text)
        # Each text that has been restored, by its checksum. The publisher's own need no file.
        texts = (text for each in self._wanted.values() for text in each)
        self._found = {text.checksum: found for text in texts if (found := restore(text, ""))}
        self._timeline: Timeline | None = None
        self._faults: list[Flag] = []

    def obtain(self, wayback: bool) -> None:
        """Take each part from the copies, or else from the site, or else from the Wayback Machine."""
        builder, download, published = self._builder, self._download, self._published
        source, video, copies = builder.source, builder.video, builder.paths(builder.source.media)
        self._read_texts(builder.paths(source.subtitles + source.foreign_subtitles), copies[:1])
        # Another encoding is known by its speech, so the text has to come first.
        refusal = self._fetch(media=False) if copies or not published.media else None
        self._take_media(copies, source.is_exact)
        if published.media and not video.media:
            refusal = self._fetch(media=True, archive_url=source.archive_url if wayback else None)
            if media := download.media():
                self._take_media([media], _is_exact(media, published.media))
        builder.flags += filter(None, [refusal or self._fetch_translations()])
        if published.media and not video.media:
            missing = Flag("no_media", f"No copy has {published.media.name[:200]!r}, under any name.")
            builder.flags.append(next(iter(self._faults), missing))
        builder.take_details(download.receipt.details)
        video.automatic_subtitles, video.published = published.automatic_subtitles, True
        video.origins = {part: path for part in ("media", "subtitles") if (path := getattr(video, part))}
        video.recipe = builder.write("recipe.json", msgspec.json.encode(self._entry()))

    def _lacks(self, code: str) -> bool:
        return any(text.checksum not in self._found for text in self._wanted.get(code, []))

    def _fetch(self, media: bool, archive_url: str | None = None) -> Flag | None:
        """Download the media if asked to, and the subtitles if any text is lacking."""
        download, url = self._download, self._published.url
        if url is None:
            return None
        request = Request(
            url, self._published.id, self._language, media, self._lacks(self._language), required=True
        )
        refusal = download_lacking(download, request, archive_url)
        self._read_texts(filter(None, [download.subtitles()]), filter(None, [download.media()]))
        return refusal

    def _fetch_translations(self) -> Flag | None:
        url, codes = self._published.url, list(filter(self._lacks, self._published.translations))
        if not (url and codes):
            return None
        request = Request(
            url, self._published.id, self._language, media=False, subtitles=False, required=True
        )
        refusal = download_lacking(
            self._download, replace(request, origin=TRANSLATIONS, translations=codes), None
        )
        self._read_texts(self._download.translations().values(), [])
        return refusal

    def _read_texts(self, paths: Iterable[Path], media: Iterable[Path]) -> None:
        """Restore what is lacking from these files, or from the text tracks inside the media."""
        for path in paths:
            self._read_file(path, self._builder.workdir.relative(path))
        for path in media if any(map(self._lacks, self._wanted)) else ():
            with suppress(Unusable):
                for track in probe(path).subtitle_tracks:
                    name = f"embedded.{track.index}.srt"
                    written = self._builder.write(name, extract_subtitles(path, track.index).encode())
                    self._read_file(self._builder.folder / name, written)

    def _read_file(self, path: Path, name: str) -> None:
        video = self._builder.video
        for code in filter(self._lacks, self._wanted):
            before = len(self._found)
            with suppress(Unusable):
                source = flatten(read_limited(path, code))
                texts = (text for text in self._wanted[code] if text.checksum not in self._found)
                self._found |= {text.checksum: found for text in texts if (found := restore(text, source))}
                if self._lacks(code) and names.preference(names.tag_of(path.name), code) != names.FOREIGN:
                    lacking = [text for text in self._wanted[code] if text.checksum not in self._found]
                    self._found |= search(lacking, _words(path, code))
            if len(self._found) > before and code == self._language:
                video.subtitles = video.subtitles or name
            elif len(self._found) > before:
                video.translations.setdefault(code, name)

    def _take_media(self, paths: list[Path], is_exact: bool) -> None:
        """Use the first file in which the sentences are spoken, and note where."""
        builder, published = self._builder, self._published
        for path in paths:
            try:
                info = probe(path)
                track = published.audio_track if published.audio_track in dict(info.audio_tracks) else None
                rows = [self._alignment(each) for each in published.sentences]
                if not is_exact and any(row.text for row in rows):
                    self._timeline = find_timeline(path, track, info.duration, rows, self._language)
                    if self._timeline is None:
                        raise Unusable(
                            "timeline_mismatch",
                            f"{path.name} does not say the recipe's sentences at their pace.",
                        )
                elif not is_exact and not (
                    self._is_named(path) and abs(info.duration - (published.duration or 0)) < _SAME_LENGTH
                ):
                    raise Unusable(
                        "timeline_mismatch",
                        f"{path.name} is not the recipe's file, and there is no text to check it by.",
                    )
                builder.take_media(path)
            except Unusable as error:
                self._timeline = None
                self._faults += [Flag(error.reason, error.detail)] if self._is_named(path) else []
            else:
                builder.video.audio_track = track
                builder.video.time_shift = self._timeline.shift if self._timeline else None
                return

    def _is_named(self, path: Path) -> bool:
        stem, own = names.split_name(path.name)[0], self._published.media
        return names.video_name(stem) == self._published.id or bool(
            own and stem == names.split_name(own.name)[0]
        )

    def _text(self, text: Text | None) -> str | None:
        return self._found.get(text.checksum) if text else None

    def _alignment(self, sentence: PublishedSentence) -> Alignment:
        text, (start, end) = self._text(sentence.text), sentence.span or (None, None)
        return Alignment(
            id=f"{self._published.id}_{sentence.number}",
            video_id=self._published.id,
            text=text,
            start=start,
            end=end,
            score=sentence.score,
            keep=True,
            fixed_times=True,
            words=[Word(text[first:last], *times) for first, last, *times in sentence.words] if text else [],
        )

    def _entry(self) -> RecipeEntry:
        entry, timeline = RecipeEntry(), self._timeline
        for each in self._published.sentences:
            row = self._alignment(each)
            texts = {
                code: found
                for code, text in (each.translations | each.post_edits).items()
                if (found := self._text(text))
            }
            entry.segments += [Segment(row.id, *map(spelled, each.span))] if each.span else []
            entry.alignments.append(row)
            sentence = Sentence(
                id=row.id,
                video_id=row.video_id,
                text=row.text,
                start=row.start,
                end=row.end,
                fixed_times=True,
                origin=each.origin if row.text else None,
                confidence=each.confidence if row.text else None,
                speaker=self._text(each.speaker),
                translations=texts,
                translation_origins={
                    code: "post-edit" if code in each.post_edits else "subtitles" for code in texts
                },
            )
            entry.sentences.append(sentence)
        entry.translated = {
            code: len(texts) for code, texts in self._wanted.items() if code != self._language
        }
        if timeline:
            entry.shift, entry.absent = timeline
        return entry


def _texts_of(sentence: PublishedSentence, language: str) -> Iterator[tuple[str, Text]]:
    yield from ((language, text) for text in (sentence.text, sentence.speaker) if text)
    yield from (sentence.translations | sentence.post_edits).items()


def _is_exact(path: Path, file: File) -> bool:
    return path.stat().st_size == file.size and sha256(path) == file.sha256


def _words(path: Path, language: str) -> str:
    """Return all that a file says, as this release reads it."""
    if path.suffix.lower() in TRANSCRIPT_SUFFIXES:
        return " ".join(each.text or "" for each in read_transcript(path, language=language))
    cues = read_subtitles(path, language).cues
    sentences = split_sentences(cues, language=language)
    texts = [
        *(each.text for each in sentences),
        *(cue.text for cue in cues),
        *{each.speaker for each in sentences},
    ]
    return " ".join(" ".join(filter(None, texts)).split())
