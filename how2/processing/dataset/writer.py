"""The dataset folder: every split's tables, the summary task and the SentencePiece models."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from how2.common.console import say
from how2.processing.dataset.layout import Folder, Recording, Utterance, common_tables
from how2.processing.dataset.pieces import train_pieces
from how2.processing.dataset.speakers import write_by_speaker
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.recipe import SUBTITLES, RecipeEntry, read_entry, spelled
from how2.processing.text.normalise import normalise, word_tokens
from how2.records import Member
from how2.workdir.catalog import VideoEntry
from how2.workdir.folder import Workdir

_SUMMARY_FOLDERS = {"val": "sum_cv", "test": "sum_devtest", "dev5": "sum_devtest"}


class _Spooled(msgspec.Struct, array_like=True):
    """One video's lines, as they wait on disk."""

    recording: Recording
    visual: str | None
    # In word tokens: the summary, and the transcript or else each sentence.
    summary: str | None
    transcript: str | dict[str, str]
    # By sentence id: each text's origin, and the machine text that is kept out of a recipe's files.
    origins: dict[str, str]
    machine: dict[str, str]


class Writer(ExitStack):
    """Takes the videos as the manifests are read, and keeps them on disk until their splits are known."""

    def __init__(self, workdir: Workdir, language: str, vocabulary: int, by_speaker: bool = False) -> None:
        super().__init__()
        self._by_speaker = by_speaker
        self._workdir = workdir
        self._language = language
        self._vocabulary = vocabulary
        self._has_recipe = self._has_machine_text = False
        self._spool = self.enter_context(TemporaryFile(dir=workdir.state))  # noqa: SIM115
        self._places: dict[str, tuple[int, int]] = {}

    def add(self, entry: VideoEntry) -> None:
        """Prepare the lines of a video's kept sentences."""
        video, visual = entry.video, entry.features.visual
        self._has_recipe |= bool(video.recipe)
        recipe = read_entry(self._workdir, video)
        summary = recipe.summary or " ".join(word_tokens(video.summary or ""))
        kept = {each.sentence.id: each for each in entry.sentences if each.kept}
        texts = _main_texts(entry, recipe)
        spoken = texts if summary and not recipe.transcript else {}
        self._has_machine_text |= any(
            each.sentence.origin == MACHINE and texts[name] for name, each in kept.items()
        )
        spooled = _Spooled(
            self._recording(entry, recipe, texts),
            self._workdir.address(visual.pooled) if visual else None,
            summary,
            recipe.transcript or {name: " ".join(word_tokens(text)) for name, text in spoken.items()},
            {name: each.sentence.origin or SUBTITLES for name, each in kept.items() if texts[name]},
            {name: each.text for name, each in kept.items() if each.text and not texts[name]},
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
                by_split[member.split].append(member)
        for split, each in by_split.items():
            self._write_split(split, each, root)
        texts = sorted((root / "data" / "train").glob("text.id.*"))
        texts = [text for text in texts if not text.name.startswith(f"text.id.{MACHINE}.")]
        for language in (text.suffix[1:] for text in texts):
            train_pieces(root / f"data/train/text.{language}", language, self._vocabulary, root / "spm")
        if not texts:
            say("There is no train text, so no SentencePiece model is made.")

    def _recording(self, entry: VideoEntry, recipe: RecipeEntry, labels: dict[str, str]) -> Recording:
        address, speech = self._workdir.address, entry.features.speech
        fixed = {segment.id: (segment.start, segment.end) for segment in recipe.segments}
        utterances, wav = [], None
        for each in (each for each in entry.sentences if each.kept):
            sentence, span = each.sentence, each.span
            texts = {self._language: labels[sentence.id], **each.translations}
            utterance = Utterance(
                sentence.id,
                fixed.get(sentence.id) or ((spelled(span[0]), spelled(span[1])) if span else None),
                {
                    language: text.replace("\r", " ").replace("\n", " ")
                    for language, text in texts.items()
                    if text
                },
                normalise(labels[sentence.id], language=self._language),
                address(each.matrix) if each.matrix else None,
                each.speaker,
                bool(each.clip),
            )
            utterances.append(utterance)
            wav = wav or (each.clip and (each.clip.unshifted or each.clip.recording))
        utterances.sort(key=lambda utterance: utterance.id)
        cmvn = address(speech.cmvn) if speech else None
        return Recording(entry.video.id, utterances, address(wav) if wav else None, cmvn)

    def _read(self, member: Member) -> _Spooled:
        offset, size = self._places[member.video_id]
        self._spool.seek(offset)
        spooled = msgspec.msgpack.decode(self._spool.read(size), type=_Spooled)
        utterances = spooled.recording.utterances
        utterances[:] = [each for each in utterances if each.id not in member.excluded]
        return spooled

    def _write_split(self, split: str, members: list[Member], root: Path) -> None:
        combinations: Counter[frozenset[str]] = Counter()
        languages: set[str] = set()
        for recording in (self._read(member).recording for member in members):
            combinations.update(map(recording.tables_of, recording.utterances))
            languages.update(*(each.texts for each in recording.utterances))
        tables = common_tables(combinations) if combinations else None
        # A recipe's files have to list every sentence. If Kaldi would refuse them, it gets its own folder.
        fixed = self._has_recipe
        needs_own = fixed and bool(tables) and set(combinations) != {tables} and not self._by_speaker
        with (
            Folder(root / "data" / split) as data,
            Folder(root / "kaldi" / split) as kaldi,
            Folder(root / _SUMMARY_FOLDERS.get(split, f"sum_{split}")) as summaries,
        ):
            for member in members:
                spooled = self._read(member)
                data.write_texts(spooled.recording, languages)
                data.write_kaldi(spooled.recording, None if fixed else tables)
                if needs_own:
                    kaldi.write_kaldi(spooled.recording, tables)
                data.write("visual.scp", [f"{member.video_id} {spooled.visual}"] if spooled.visual else [])
                data.write(f"text.id.{MACHINE}.{self._language}", _lines(spooled, spooled.machine))
                if self._has_machine_text:
                    data.write("utt2origin", _lines(spooled, spooled.origins))
                _write_summary(summaries, member, spooled)
        if self._by_speaker and tables is not None:
            recordings = (self._read(member).recording for member in members)
            write_by_speaker(
                recordings, tables, root / "kaldi" / split, self._workdir.dataset / "kaldi" / split
            )
        if tables is not None and len(combinations) > 1:
            whole = sum(count for combination, count in combinations.items() if tables <= combination)
            where = f"dataset/{'kaldi' if fixed else 'data'}/{split}"
            held = f"{whole:,} of {combinations.total():,} sentences"
            say(f"Kaldi's tables in {where} hold {held}: those with a line in {_listed(tables)}.")


def _main_texts(entry: VideoEntry, recipe: RecipeEntry) -> dict[str, str]:
    """Return each kept sentence's label, unless a recogniser added it to a recipe, which has checksums."""
    published = {each.id for each in recipe.sentences if each.text}
    return {
        each.sentence.id: ""
        if entry.video.recipe and each.sentence.origin == MACHINE and each.sentence.id not in published
        else each.text or ""
        for each in entry.sentences
        if each.kept
    }


def _lines(spooled: _Spooled, values: dict[str, str]) -> list[str]:
    return [f"{each.id} {values[each.id]}" for each in spooled.recording.utterances if each.id in values]


def _write_summary(folder: Folder, member: Member, spooled: _Spooled) -> None:
    transcript = spooled.transcript
    if isinstance(transcript, dict):
        transcript = " ".join(filter(None, map(transcript.get, member.sentences)))
    if spooled.summary and transcript:
        folder.write("desc.tok.txt", [f"{member.video_id} {spooled.summary}"])
        folder.write("tran.tok.txt", [f"{member.video_id} {transcript}"])


def _listed(tables: frozenset[str]) -> str:
    return ", ".join(sorted(tables)) or "id"
