"""Get one video of a recipe: each part from the copies, or else its site, or else the Wayback Machine."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from how2.common.errors import Flag, Unusable
from how2.common.files import sha256
from how2.processing.media.probe import probe
from how2.processing.media.tracks import extract_subtitles
from how2.processing.sources import names
from how2.processing.sources.official.features import import_features
from how2.processing.sources.online.download import ARCHIVE, TRANSLATIONS, Request
from how2.processing.sources.online.refusals import OFFLINE, Refused
from how2.processing.sources.rebuilding.format import RecipeFile, RecipeVideo
from how2.processing.sources.rebuilding.texts import Texts
from how2.processing.sources.rebuilding.timeline import FitByText, Timeline, fit_by_envelopes
from how2.processing.sources.recipe import RecipeEntry
from how2.processing.sources.videos import Holdings, VideoBuilder
from how2.processing.text.formats import TABLE_ROWS
from how2.records import Video

# With nothing else to check it by, a file passes for the video if its length differs by fewer seconds.
_MAX_LENGTH_DIFFERENCE = 0.1


@dataclass
class Rebuilder(VideoBuilder):
    """Gathers what can be had of a recipe's video, flags what cannot, and saves its entry."""

    # Whether the times are fitted even to media that the recipe gives no checksum for.
    shift_times: bool
    wayback: bool
    fit_by_text: FitByText

    def __post_init__(self) -> None:
        super().__post_init__()
        self._recipe = msgspec.json.decode(self.source.entry or b"", type=RecipeVideo)
        self._holdings = self.source.holdings or Holdings()
        self._texts = Texts(self._recipe, self.language, self._holdings.texts)
        self._subtitles = self.paths(self.source.subtitles)
        self._absent: list[str] = []
        self._faults: list[Flag] = []
        self.video.published = self.source.holdings is None

    def obtain(self) -> list[Video | Flag]:
        """Get the video's texts, media, details and features, and return its row and its flags."""
        source, file, copies = self.source, self._recipe.media, self.paths(self.source.media)
        self._read_texts(self._subtitles + self.paths(source.foreign_subtitles), copies[:1])
        if source.fallbacks.rows and self._texts.lacking():
            self._texts.read(self.folder / TABLE_ROWS, self.write_rows())
        # A copy may have to be checked by its text, so that comes first.
        refusal = self._fetch(media=False) if copies or not file else None
        if file and not self._choose_media(file, copies, source.is_exact):
            refusal = self._fetch(media=True, archive_url=source.archive_url if self.wayback else None)
            if media := self.download.media():
                is_exact = media.stat().st_size == file.size and sha256(media) == file.sha256
                self._choose_media(file, [media], is_exact)
        self.flags += filter(None, [refusal or self._fetch_translations()])
        if file and not self.video.media:
            missing = Flag("no_media", f"No copy has {file.name[:200]!r}, under any name.")
            self.flags += self._faults or ([missing] if file.sha256 else [])
        self.take_details(self.download.receipt.details)
        self._name_texts()
        self._save()
        return [self.video, *self.flags]

    def _fetch(self, media: bool, archive_url: str | None = None) -> Flag | None:
        """Download the media if asked to, and the subtitles if any text is lacking."""
        if self._recipe.url is None:
            return None
        # Without sentences of its own, a video is segmented as any other, from whatever subtitles it has.
        lacks_text = self.language in self._texts.lacking() if self._recipe.sentences else not self._subtitles
        refusal = self._complete(self._request(media, lacks_text), archive_url)
        subtitles = list(filter(None, [self.download.subtitles()] if lacks_text else []))
        self._subtitles += subtitles
        self._read_texts(subtitles, filter(None, [self.download.media()]))
        return refusal

    def _fetch_translations(self) -> Flag | None:
        codes = [code for code in self._texts.lacking() if code in self._recipe.translations]
        if not (self._recipe.url and codes):
            return None
        refusal = self._complete(
            replace(self._request(False, False), origin=TRANSLATIONS, translations=codes)
        )
        self._read_texts(self.download.translations().values(), [])
        return refusal

    def _request(self, media: bool, subtitles: bool) -> Request:
        request = Request(str(self._recipe.url), self._recipe.id, self.language, media, subtitles)
        # All of How2 is on one site, so the run stops if that cannot be reached.
        return replace(request, required=True, essential=not self.video.published)

    def _complete(self, request: Request, archive_url: str | None = None) -> Flag | None:
        """Download from the site, or media that is gone from the archive. Return a flag if that fails."""
        download = self.download
        try:
            download.complete(request)
            return None
        except Unusable as error:
            return Flag(error.reason, error.detail, error.retryable)
        except Refused as refused:
            first = refused.refusal
        if first == OFFLINE:
            return None
        flag = Flag(first.reason, first.detail, not first.is_final)
        if not (first.may_be_gone and archive_url) or download.media():
            return flag
        try:
            download.complete(
                replace(request, url=archive_url, subtitles=False, origin=ARCHIVE, essential=False)
            )
            # The archive has no subtitles, which the site may yet give.
            return flag if request.subtitles and flag.retryable and not download.subtitles() else None
        except Unusable as error:
            return Flag(
                flag.reason, f"{flag.detail} From the Wayback Machine: {error.detail}", flag.retryable
            )
        except Refused as refused:
            second = refused.refusal
        if second == OFFLINE:
            return flag
        if second.is_final:
            return Flag(flag.reason, f"{flag.detail} The Wayback Machine has no copy.", flag.retryable)
        return Flag(second.reason, f"{flag.detail} From the Wayback Machine: {second.detail}", retryable=True)

    def _read_texts(self, paths: Iterable[Path], media: Iterable[Path]) -> None:
        """Restore what is lacking from these files, or from the text tracks inside the media."""
        for path in paths:
            self._texts.read(path, self.workdir.relative(path))
        for path in media if self._recipe.offsets == "file" and self._texts.lacking() else ():
            with suppress(Unusable):
                for track in probe(path).subtitle_tracks:
                    name, text = f"embedded.{track.index}.srt", extract_subtitles(path, track.index)
                    self._texts.read(self.folder / name, self.write(name, text.encode()))

    def _choose_media(self, file: RecipeFile, paths: list[Path], is_exact: bool) -> bool:
        """Use the first of the files that lack the fewest sentences, and return whether there is one."""
        video, wanted = self.video, self._recipe.audio_track
        for path in paths:
            try:
                info = probe(path)
                track = wanted if wanted in dict(info.audio_tracks) else None
                timeline = None if is_exact else self._fit(file, path, track, info.duration)
                shift, absent = timeline or (None, [])
                if video.media and len(absent) >= len(self._absent):
                    continue
                self.take_media(path)
            except Unusable as error:
                # A file that was only a guess is no fault.
                if self._is_named(file, path) or not file.sha256:
                    self._faults.append(Flag(error.reason, error.detail))
                continue
            self._absent, video.audio_track, video.time_shift = absent, track, shift
            # Without a checksum, a file that fits nowhere is not known to be any better.
            if not (absent and file.sha256):
                break
        return bool(video.media)

    def _fit(self, file: RecipeFile, path: Path, track: int | None, duration: float) -> Timeline | None:
        """Return where the sentences lie in a file, or None to keep their times. Raise if it lacks them."""
        rows, timeline = self._texts.alignments(), None
        has_text = any(row.text for row in rows)
        if not file.sha256:
            with suppress(Unusable):
                if self.shift_times and has_text:
                    timeline = self.fit_by_text(path, track, duration, rows)
            return timeline if timeline and timeline.shift else None
        problem = "does not say the recipe's sentences at their pace"
        is_as_long = abs(duration - (self._recipe.duration or 0)) < _MAX_LENGTH_DIFFERENCE
        if any(each.envelope for each in self._recipe.sentences):
            timeline = fit_by_envelopes(path, track, duration, self._recipe)
        elif has_text:
            timeline = self.fit_by_text(path, track, duration, rows)
        elif is_as_long and self._is_named(file, path):
            return None
        else:
            problem = "is not the recipe's file, and there is no text to check it by"
        if timeline is None:
            raise Unusable("timeline_mismatch", f"{path.name} {problem}.")
        return timeline

    def _is_named(self, file: RecipeFile, path: Path) -> bool:
        stem = names.split_name(path.name)[0]
        return names.video_name(stem) == self._recipe.id or stem == names.split_name(file.name)[0]

    def _name_texts(self) -> None:
        """Name the files that gave the texts in the video's row, and flag the translations that none gave."""
        video, lacking = self.video, self._texts.lacking()
        video.translations = dict(self._texts.files)
        video.subtitles = video.translations.pop(self.language, None)
        video.automatic_subtitles = self._recipe.automatic_subtitles
        if self._subtitles and not (video.subtitles or video.published):
            self.take_subtitles(self._subtitles)
        if lost := [f"{count} into {code}" for code, count in lacking.items() if code != self.language]:
            detail = f"Some translations are in no file that was found: {', '.join(lost)}."
            self.flags.append(Flag("no_translation", detail))

    def _save(self) -> None:
        video, holdings, entry = self.video, self._holdings, self._texts.entry()
        entry.summary, entry.transcript = holdings.summary, holdings.transcript
        entry.shift, entry.absent = video.time_shift or 0.0, self._absent
        entry.alignments = self._texts.alignments() if video.published else []
        for row in entry.alignments:
            row.score = None if row.id in entry.absent else row.score
        self.flags += import_features(entry, holdings, self._recipe.id, self.workdir)
        video.origins = {part: origin for part, origin in self._origins(entry).items() if origin}
        video.summary = entry.summary or video.summary
        video.recipe = self.write("recipe.json", msgspec.json.encode(entry))

    def _origins(self, entry: RecipeEntry) -> dict[str, str | None]:
        """Return for each part its file, or for How2 the site that it came from."""
        video, source, tables = self.video, self.source, self._holdings.origins
        media, subtitles = video.media, video.subtitles
        if video.published:
            return {"media": media, "subtitles": subtitles}
        site = "wayback" if self.download.receipt.media_origin == ARCHIVE else "youtube"
        text = next((row.origin for row in entry.sentences if row.origin), "")
        return {
            "media": media and (media if media in source.media else site),
            "subtitles": subtitles and (subtitles if subtitles in source.subtitles else "youtube"),
            "english": tables.get(text, text),
            "portuguese": tables.get("portuguese"),
            "speech": next((address.rpartition(":")[0] for address in entry.matrices.values()), None),
            "visual": entry.action_features,
            "summary": tables.get("summary")
            or (video.summary and (source.description or source.info or site)),
            "transcript": tables.get("transcript"),
        }
