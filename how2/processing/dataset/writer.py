"""The dataset folder: every split's tables, the summary task and the SentencePiece models."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from how2.common.console import say
from how2.processing.dataset.layout import Folder, Utterance, common_tables, restricted
from how2.processing.dataset.pieces import train_pieces
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.recipe import KaldiSegment, read_entry, spelled
from how2.processing.text.normalise import normalise, word_tokens
from how2.records import Member, recording_id
from how2.workdir.catalog import SentenceEntry, VideoEntry
from how2.workdir.folder import Workdir

_SUMMARY_FOLDERS = {"val": "sum_cv", "test": "sum_devtest", "dev5": "sum_devtest"}


class _Spooled(msgspec.Struct, array_like=True):
    """One video's lines, as they wait on disk."""

    video_id: str
    utterances: list[Utterance]
    cmvn: str | None
    visual: str | None
    # In word tokens.
    summary: str
    transcript: str
    # By sentence id: each text's origin, and the machine text that is kept out of a recipe's files.
    origins: dict[str, str | None]
    machine: dict[str, str | None]


class Writer(ExitStack):
    """Takes the videos as the manifests are read, and keeps them on disk until their splits are known."""

    def __init__(self, workdir: Workdir, language: str, vocabulary: int, by_speaker: bool) -> None:
        super().__init__()
        self._workdir, self._language = workdir, language
        self._vocabulary, self._by_speaker = vocabulary, by_speaker
        self._has_recipe = self._has_machine_text = False
        self._spool = self.enter_context(TemporaryFile(dir=workdir.state))  # noqa: SIM115
        self._places: dict[str, tuple[int, int]] = {}

    def add(self, entry: VideoEntry, member: Member) -> None:
        """Prepare the lines of the sentences that a video's `member` lists."""
        video, speech, visual = entry.video, entry.features.speech, entry.features.visual
        recipe = read_entry(self._workdir, video)
        kept = {each.sentence.id: each for each in entry.sentences if each.kept}
        machine = {name for name, each in kept.items() if each.origin == MACHINE and each.text}
        # A recipe has checksums, so what a recogniser added to it stays out of its files.
        added = machine - recipe.ids_with_text() if video.recipe else set()
        self._has_recipe |= bool(video.recipe)
        self._has_machine_text |= bool(machine - added)

        labels = {name: "" if name in added else kept[name].text or "" for name in member.sentences}
        summary = recipe.summary or self._tokenised([video.summary or ""])
        segments = {segment.id: segment for segment in recipe.segments}
        ids = sorted(labels)
        spooled = _Spooled(
            video.id,
            [self._utterance(kept[name], labels[name], segments.get(name)) for name in ids],
            self._workdir.address(speech.cmvn) if speech else None,
            self._workdir.address(visual.pooled) if visual else None,
            summary,
            (recipe.transcript or self._tokenised(labels.values())) if summary else "",
            {name: kept[name].origin for name in ids if labels[name]},
            {name: kept[name].text for name in ids if name in added},
        )
        data = msgspec.msgpack.encode(spooled)
        self._places[video.id] = self._spool.tell(), len(data)
        self._spool.write(data)

    def write(self, members: Iterable[Member], root: Path) -> None:
        """Write the members' splits, and the SentencePiece models, into the empty folder `root`."""
        by_split = defaultdict(list)
        # This order sorts the sentences too, whatever one id is a prefix of.
        for member in sorted(members, key=lambda member: f"{member.video_id}_"):
            if member.split:
                by_split[member.split].append(member.video_id)
        languages = {
            split: self._write_split(split, video_ids, root) for split, video_ids in by_split.items()
        }
        for language in sorted(languages.get("train", ())):
            train_pieces(root / f"data/train/text.{language}", language, self._vocabulary, root / "spm")
        if not languages.get("train"):
            say("There is no train text, so no SentencePiece model is made.")

    def _tokenised(self, texts: Iterable[str]) -> str:
        return " ".join(token for text in texts for token in word_tokens(text, language=self._language))

    def _utterance(self, entry: SentenceEntry, label: str, fixed: KaldiSegment | None) -> Utterance:
        sentence, clip, address = entry.sentence, entry.clip, self._workdir.address
        times = [fixed.start, fixed.end] if fixed else [spelled(time) for time in entry.span or ()]
        channel = (fixed or entry).audio_channel
        # A trimmed copy's sound lacks some of the sentences, and those have no clip.
        wav = clip and (clip.unshifted or clip.recording)
        entries = {
            "segments": " ".join([recording_id(sentence.video_id, channel), *times]) if times else None,
            "text": normalise(label, language=self._language),
            "feats.scp": address(entry.matrix) if entry.matrix else None,
            "wav.scp": address(wav) if wav else None,
        }
        texts = {self._language: label, **entry.translations}
        return Utterance(
            sentence.id,
            sentence.video_id,
            {language: text for language, text in texts.items() if text},
            {table: value for table, value in entries.items() if value},
            entry.speaker,
            entry.speaker_origin,
            channel,
        )

    def _read(self, video_ids: list[str]) -> Iterator[_Spooled]:
        for offset, size in map(self._places.__getitem__, video_ids):
            self._spool.seek(offset)
            yield msgspec.msgpack.decode(self._spool.read(size), type=_Spooled)

    def _write_split(self, split: str, video_ids: list[str], root: Path) -> set[str]:
        """Write one split's folders, and return the languages of its texts."""
        combinations: Counter[frozenset[str]] = Counter()
        languages: set[str] = set()
        for video in self._read(video_ids):
            combinations.update(frozenset(each.entries) for each in video.utterances)
            languages.update(*(each.texts for each in video.utterances))
        tables = common_tables(combinations)
        # A recipe's files have to list every sentence. If Kaldi would refuse them, it gets its own folder.
        needs_own = self._has_recipe and tables and set(combinations) != {tables} and not self._by_speaker
        with (
            Folder(root / "data" / split) as data,
            Folder(root / "kaldi" / split) as kaldi,
            Folder(root / _SUMMARY_FOLDERS.get(split, f"sum_{split}")) as summaries,
        ):
            for video in self._read(video_ids):
                complete = restricted(video.utterances, tables)
                data.write_texts(video.utterances, languages)
                data.write_kaldi(
                    video.video_id, video.utterances if self._has_recipe else complete, video.cmvn
                )
                if needs_own:
                    kaldi.write_kaldi(video.video_id, complete, video.cmvn)
                data.write_table("visual.scp", {video.video_id: video.visual})
                data.write_table(f"text.id.{MACHINE}.{self._language}", video.machine)
                if self._has_machine_text:
                    data.write_table("utt2origin", video.origins)
                if video.transcript:
                    summaries.write_table("desc.tok.txt", {video.video_id: video.summary})
                    summaries.write_table("tran.tok.txt", {video.video_id: video.transcript})
            if self._by_speaker:
                spoken = (
                    each for video in self._read(video_ids) for each in restricted(video.utterances, tables)
                )
                kaldi.write_by_speaker(spoken, self._workdir.dataset / "kaldi" / split)
        if len(combinations) > 1:
            whole = sum(count for combination, count in combinations.items() if tables <= combination)
            where = f"dataset/{'kaldi' if self._has_recipe else 'data'}/{split}"
            held, names = (
                f"{whole:,} of {combinations.total():,} sentences",
                ", ".join(sorted(tables)) or "id",
            )
            say(f"Kaldi's tables in {where} hold {held}: those with a line in {names}.")
        return languages
