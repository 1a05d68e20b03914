"""How format 1 made its fingerprints, which is the only way to tell which of its results were up to date."""

from collections import defaultdict
from contextlib import suppress
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
from xxhash import xxh3_64

from how2.common.files import digest
from how2.records import Video
from how2.runner.fingerprints import FileHashes, FileStatus, content_hash, fingerprint
from how2.workdir.folder import Workdir

# A file larger than all its samples together was known by their hash.
_SAMPLES, _SAMPLE_BYTES = 64, 1 << 16
# For each manifest, the fields in a video's first hash, and those in its second if any row has them.
_HASHED = {
    "sentences": (("id", "text", "start", "end", "official"), ("speaker", "incomplete")),
    "alignments": (("id", "start", "end", "keep"), ("written",)),
    "clips": (("id", "checksum"), ()),
}
# The first release of format 1 wrote version 1 of each stage. Its successor wrote these fields too.
_FIELDS_OF_VERSION_2 = {
    "fetch": ("videos", "width"),
    "segment": ("sentences", "speaker"),
    "align": ("alignments", "longest_pause"),
    "cut": ("clips", "lead_in"),
    "text": ("sentences", "speaker"),
}


class SampledHashes(FileHashes):
    """The hashes of input files in both formats. A file that is away counts as it last was."""

    def __init__(self, workdir: Workdir, may_read_all: bool) -> None:
        super().__init__(workdir)
        self._may_read_all = may_read_all
        self._known: dict[str, Any] = _read(workdir.state / "cache" / "files.index", msgspec.msgpack) or {}
        # For each sampled hash, the hash of all the file's bytes.
        self.whole: dict[str, str] = _read(workdir.state / "large-files.index", msgspec.msgpack) or {}
        self._old: dict[str, str | None] = {}
        # The hash in format 1 of each file that the migration has rewritten.
        self.rewritten: dict[str, str] = {}
        self.unread: set[str] = set()

    def __call__(self, path: str | None) -> str | None:
        if path is None or (old := self.old(path)) is None or (status := self.status(path)) is None:
            return None
        is_sampled, file = status[0] > _SAMPLES * _SAMPLE_BYTES, self._workdir.resolve(path)
        if is_sampled and old not in self.whole:
            # A reader only compares these hashes with each other, and need not wait for the true one.
            if not (self._may_read_all and file.is_file()):
                self.unread.add(path)
                return old
            self.whole[old] = content_hash(file)
        self.note(path, status, self.whole.get(old, old))
        return self.whole.get(old, old)

    def status(self, path: str) -> FileStatus | None:
        return super().status(path) or (tuple(self._known[path][:2]) if path in self._known else None)

    def old(self, path: str | None) -> str | None:
        """Return a file's hash in format 1."""
        if path is not None and path not in self._old:
            self._old[path], status = None, self.status(path)
            if path in self._known and tuple(self._known[path][:2]) == status:
                self._old[path] = self._known[path][2]
            elif status:
                with suppress(OSError):
                    self._old[path] = self._hash(self._workdir.resolve(path), status[0])
        return self._old[path] if path else None

    def model_files(self, folder: str) -> list[Path]:
        present = super().model_files(folder)
        return present or sorted(path for path in map(Path, self._known) if str(path.parent) == folder)

    def is_unchanged(self, path: str) -> bool:
        """Return whether a file is as format 1 last saw it."""
        return path in self._known and self._known[path][2] == self.old(path)

    def _hash(self, path: Path, size: int) -> str:
        if size <= _SAMPLES * _SAMPLE_BYTES:
            return content_hash(path) if size else digest(b"")
        total = xxh3_64(str(size).encode())
        with path.open("rb") as file:
            for number in range(_SAMPLES):
                file.seek((size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
                total.update(file.read(_SAMPLE_BYTES))
        if not self._may_read_all:
            return total.hexdigest()
        whole = content_hash(path)
        # Another content with the same samples, as after a bleep, was known by all its bytes.
        chosen = total.hexdigest() if self.whole.get(total.hexdigest(), whole) == whole else whole
        self.whole[chosen] = whole
        return chosen


class Fingerprints:
    """Gives the fingerprint that format 1 would give a result under the remembered settings."""

    def __init__(self, context: Any, files: SampledHashes) -> None:
        self._context, self._config, self._workdir = context, context.config, context.workdir
        self._files = files
        self._hashes = cache(self._hash_rows)

    def of_video(self, stage: Any, video: Video) -> list[str]:
        """Return the fingerprints of which one video's result has one if it is up to date."""
        is_users = stage.name in self._config.stages
        settings, *forms = getattr(self, "_custom" if is_users else f"_{stage.name}")(stage, video)
        return [fingerprint(fingerprint(1, settings), inputs) for inputs in forms]

    def of_thresholds(self, stage: Any) -> list[str]:
        """Return the fingerprints that a stage's thresholds may have had."""
        if stage.name != "align":
            return [fingerprint(None)]
        own, defaults = stage.settings, stage.settings_type()
        # Today's defaults for the confidence, the pause and incomplete text stand for format 1's as well.
        confidences = {
            own.min_confidence,
            0.6 if own.min_confidence == defaults.min_confidence else own.min_confidence,
        }
        pauses = {own.max_pause, None if own.max_pause == defaults.max_pause else own.max_pause}
        forms = []
        for confidence, max_pause, keep_incomplete in product(
            confidences, pauses, {own.keep_incomplete, True}
        ):
            scores = own.min_score, own.min_machine_score, confidence
            limits = own.max_unheard, own.max_untranscribed, max_pause, own.min_duration, own.max_duration
            if not keep_incomplete or any(each is not None for each in limits):
                forms.append(fingerprint((*scores, *limits, keep_incomplete and None)))
            else:
                forms.append(fingerprint(own.min_score if scores[1:] == (0.4, 0.6) else scores))
        return forms

    def of_corpus(self, stage: Any) -> str:
        """Return the fingerprint of features.jsonl, or of the dataset."""
        config, workdir, own = self._config, self._workdir, stage.settings
        manifests = [workdir.manifest(name).digest() for name in stage.inputs]
        if stage.name == "features":
            return fingerprint(config.visual.model, config.visual.enabled, manifests)
        tables = [
            each for each in (own.group_by, own.splits) if each not in (None, "folder", "channel", "speaker")
        ]
        paths = [*map(workdir.original_or_copy, [*own.exclude, *tables])]
        paths += map(workdir.relative, workdir.translation_files())
        paths += [video.recipe for video in self._context.videos if video.recipe]
        contents = _record(own, "proportions", "best_hours", "vocabulary", "exclude")
        grouping = filter(None, [own.group_by, own.splits, own.speakers == "named"])
        settings = 1, str(workdir.root), config.language, config.fetch.subset, contents, *grouping
        return fingerprint(settings, manifests, list(map(self._file, paths)))

    def version(self, stage: Any, video_id: str) -> int:
        """Return the version of the stage that made a video's result, as the fields of its rows show it."""
        if stage.name not in _FIELDS_OF_VERSION_2:
            return 1
        name, field = _FIELDS_OF_VERSION_2[stage.name]
        rows = self._rows(name, video_id) or self._rows("videos", video_id)
        if name == "alignments" and any(row.get("score") and not row.get("official") for row in rows):
            # A new threshold rewrote old rows with this field, but left it empty.
            return 2 if any(row.get(field) is not None for row in rows) else 1
        rows = rows or self._rows("videos", next(iter(self._workdir.videos.blocks()), ""))
        return 2 if all(field in row or "width" in row for row in rows) else 1

    def _fetch(self, stage: Any, video: Video) -> tuple[Any, Any]:
        source, own, config = stage.sources[video.id], stage.settings, self._config
        online = (own.offline, own.automatic_subtitles, own.wayback) if source.url else None
        more = [
            source.url and config.transcribe.enabled and "without subtitles",
            source.info and config.assemble.group_by == "channel" and "channel",
            own.translation_codes,
        ]
        return (config.language, own.licenses), (
            source,
            [*map(self._file, source.files())],
            online,
            *filter(None, more),
        )

    def _transcribe(self, stage: Any, video: Video) -> tuple[Any, ...]:
        gaps = stage.other_inputs(video)["gaps"]
        settings = self._config.language, self._model(stage.settings.model)
        # A recipe's segments were transcribed from the default sound track, even where it named another.
        return (
            (settings,) if gaps and video.audio_track is not None else (settings, (self._sound(video), gaps))
        )

    def _segment(self, stage: Any, video: Video) -> tuple[Any, Any]:
        inputs = [self._file(video.subtitles), self._file(video.recipe), *self._corrections[video.id]]
        if tracks := {code: self._file(path) for code, path in video.translations.items()}:
            inputs += tracks, stage.settings.min_pair_confidence
        if transcription := self._context.hashes("transcriptions").get(video.id):
            inputs.append(transcription)
        return (self._config.language, _record(stage.settings, "max_words", "max_seconds")), inputs

    def _align(self, stage: Any, video: Video) -> tuple[Any, Any]:
        own, (hashed, optional) = stage.settings, self._hashes("sentences", video.id)
        model = None if own.aligner == "gmm" else self._model(own.model)
        lexicon = self._file(own.lexicon and self._workdir.original_or_copy(own.lexicon))
        if self._config.transcribe.enabled and not (video.subtitles or video.recipe):
            hashed = self._context.hashes("sentences").get(video.id)
        more = filter(None, [optional, video.published and self._file(video.recipe)])
        return (self._config.language, own.aligner, model, lexicon, own.padding), (
            hashed,
            self._sound(video),
            *more,
        )

    def _cut(self, stage: Any, video: Video) -> tuple[Any, Any]:
        own, inputs = stage.settings, (self._hashes("alignments", video.id)[0], self._sound(video))
        if not (own.video and video.has_picture):
            return None, (*inputs, None)
        more = [own.clips == "copy" and "copy", not own.splice and "unspliced", own.max_height]
        return None, (*inputs, _record(own, "video", "crf", "preset"), *filter(None, more))

    def _speech(self, stage: Any, video: Video) -> tuple[Any, Any]:
        imported = self._file(video.recipe) if "speech" in video.origins else None
        return _record(stage.settings, "compress"), (imported, self._hashes("clips", video.id)[0])

    def _visual(self, stage: Any, video: Video) -> tuple[Any, Any]:
        own = stage.settings
        if "visual" in video.origins and own.model == "resnext101-kinetics":
            return None, self._file(video.recipe)
        model = self._model(own.model), self._file(own.weights), own.frames_per_window, own.precision
        return None, (model, self._file(video.media), self._hashes("alignments", video.id)[0])

    def _text(self, stage: Any, video: Video) -> tuple[Any, ...]:
        sentences, labels = (
            self._context.hashes("sentences").get(video.id),
            self._hashes("alignments", video.id),
        )
        more = list(filter(None, [self._post_edits[video.id], labels[1] and labels]))
        # Version 1 left post-edits out.
        first = [sentences] if self.version(stage, video.id) == 1 else []
        return self._config.language, (sentences, *more) if more else sentences, *first

    def _custom(self, stage: Any, video: Video) -> tuple[Any, Any]:
        settings = stage.settings.import_path, stage.settings.settings, self._file(stage.module_file)
        names = "sentences", "alignments", "clips", "features"
        rows = [self._context.hashes(name).get(video.id) for name in names]
        return settings, (video.summary, rows, self._post_edits[video.id])

    def _file(self, path: str | None) -> str | None:
        return self._files.rewritten.get(path or "") or self._files.old(path)

    def _sound(self, video: Video) -> Any:
        media = self._file(video.media)
        return media if video.audio_track is None else (media, video.audio_track)

    def _model(self, name: str) -> Any:
        if not Path(name).is_absolute():
            return name
        return [self._file(str(path)) for path in self._files.model_files(name)]

    def _rows(self, manifest: str, video_id: str) -> list[dict[str, Any]]:
        return msgspec.json.Decoder().decode_lines(self._workdir.manifest(manifest).raw(video_id))

    def _hash_rows(self, manifest: str, video_id: str) -> tuple[str | None, str | None]:
        if video_id not in self._context.hashes(manifest):
            return None, None
        (fields, rare), hashed, optional = _HASHED[manifest], xxh3_64(), None
        for number, row in enumerate(self._rows(manifest, video_id)):
            hashed.update(msgspec.json.encode({name: row.get(name) for name in ("video_id", *fields)}))
            for value in filter(None, map(row.get, rare)):
                optional = digest(msgspec.json.encode([optional, number, value]))
        return hashed.hexdigest(), optional

    @cached_property
    def _corrections(self) -> dict[str, list[Any]]:
        lists = _read(self._workdir.decisions / "corrections.json", msgspec.json) or []
        in_use = {each["path"]: each for each in lists if each["in_use"]}
        found: dict[str, list[Any]] = defaultdict(list)
        for path in self._config.segment.corrections:
            content = self._workdir.resolve(self._workdir.original_or_copy(path)).read_bytes()
            # A list that is new or edited may concern any video, so no sentences count as up to date.
            if path not in in_use or in_use[path]["content_hash"] != digest(content):
                return defaultdict(lambda: ["edited"])
            for each in in_use[path]["decisions"]:
                if not (each.get("lifted") or each["entry"][3]):
                    found[each.get("video_id")].append((each["list_id"], each["entry"]))
        return found

    @cached_property
    def _post_edits(self) -> dict[str, dict[str, dict[str, str]]]:
        found: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for path in self._workdir.translation_files():
            for row in msgspec.json.Decoder().decode_lines(path.read_bytes()):
                if row["kind"] == "post-edit":
                    found[row["video_id"]].setdefault(row["source"], {})[path.stem] = row["text"]
        return found


def _record(settings: Any, *names: str) -> Any:
    """Return some settings as a struct, whose fields are hashed in this order."""
    return _struct(names)(*(getattr(settings, name) for name in names))


@cache
def _struct(names: tuple[str, ...]) -> Any:
    return msgspec.defstruct("Record", names)


def _read(path: Path, codec: Any) -> Any:
    with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
        return codec.decode(path.read_bytes())
    return None
