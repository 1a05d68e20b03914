"""The `speakers` stage: link the videos' voices into the corpus's speakers, and name them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import convert

from how2.common.console import counted, first_few, say_ids
from how2.common.errors import How2Error
from how2.common.settings import File, Option, Positive, Settings
from how2.processing.dataset.groups import folded
from how2.processing.decisions.store import Decisions
from how2.processing.speakers.clustering import THRESHOLD, Embeddings
from how2.processing.speakers.linking import SIMILAR_SHARE, SpeakerRegister, group_similar
from how2.processing.speakers.naming import SpeakerNames
from how2.records import VideoSpeakers, Voice
from how2.runner.corpus import has_current_inputs
from how2.runner.fingerprints import fingerprint
from how2.runner.plan import Plan
from how2.runner.stage import ALL_FIELDS, Context, CorpusStage
from how2.stages.diarize import DIARIZATION, DiarizedSentence
from how2.workdir.catalog import Catalog
from how2.workdir.folder import SPEAKERS, Workdir

_SPEAKERS_SHOWN = 5


class SpeakerSettings(Settings, frozen=True):
    """How alike the voices of one speaker are, and what people have said of the speakers."""

    threshold: Annotated[
        Positive, Option("--speaker-threshold", "Link the voices that are this similar.", "SCORE")
    ] = THRESHOLD
    tables: Annotated[
        list[File],
        Option(
            "--speaker-table",
            "A table that renames, joins or parts speakers.",
            adds=True,
            decisions="speakers",
        ),
    ] = []


class LinkSpeakers(CorpusStage[SpeakerSettings]):
    """Writes diarization.speakers.jsonl, from the videos' embeddings and the ids that were given before."""

    name = "speakers"
    writes = SPEAKERS
    settings_type = SpeakerSettings
    inputs = dict.fromkeys([DIARIZATION, "sentences"], ALL_FIELDS)
    is_optional = True

    def __init__(self, context: Context, command: str, settings: SpeakerSettings) -> None:
        super().__init__(context, command, settings)
        self.enabled = context.config.diarize.enabled

    def check(self) -> None:
        if not self.enabled and any(self.options.given.get(self.name, {}).values()):
            raise How2Error(
                "--speaker-table and --speaker-threshold are for the speakers that --diarize finds."
            )

    def other_inputs(self) -> dict[str, Any]:
        return {"enabled": self.enabled, "stopped": self.context.was_stopped(DIARIZATION)}

    def is_behind(self) -> bool:
        """Return whether any video has yet to be diarized, or its voices to be linked."""
        if not self.enabled:
            return False
        diarize: Any = self.context.writers[DIARIZATION]
        waiting = Plan(diarize, diarize.ledger()).outdated
        return bool(waiting) or self.context.was_stopped(DIARIZATION) or not has_current_inputs(self)

    def run(self, folder: Path) -> list[VideoSpeakers]:
        if not self.enabled:
            return []
        if self.context.was_stopped(DIARIZATION):
            # The manifest's rows and the files of embeddings may be of different models.
            return list(self.manifest)
        manifest = self.workdir.manifest(DIARIZATION)
        if not (voices := [convert(row, Voice) for row in manifest if "id" not in row]):
            return []
        decisions = Decisions(self.workdir, "speakers", self.settings.tables)
        decisions.save()
        ids, groups = self._link(voices, decisions)
        naming = _Naming(self.workdir, voices, ids, decisions)
        rows = []
        for video_id, positions in groupby(range(len(voices)), lambda each: voices[each].video_id):
            own = list(positions)
            sentences = [convert(row, DiarizedSentence) for row in manifest.of(video_id) if "id" in row]
            rows.append(
                naming.of_video([voices[each] for each in own], [ids[each] for each in own], sentences)
            )
            speaking = {ids[own[each.voice]] for each in sentences if each.voice is not None}
            rows[-1].groups = sorted({groups[each] for each in speaking if each in groups})
        naming.report()
        return rows

    def summary(self) -> Iterator[str]:
        seconds: dict[str, float] = defaultdict(float)
        for row in self.manifest:
            for start, end, speaker in row.sentences.values():
                seconds[speaker] += end - start
        if seconds:
            most = sorted(seconds, key=lambda speaker: -seconds[speaker])
            yield f"Diarized: {counted(len(most), 'speaker')} ({first_few(most, _SPEAKERS_SHOWN)})."

    def _link(self, voices: list[Voice], decisions: Decisions) -> tuple[list[str], dict[str, str]]:
        """Return each voice's id, and for each id that resembles another the first id of their group."""
        threshold, path = self.settings.threshold, self.workdir.speaker_ids
        embeddings = read_embeddings(self.workdir, voices)
        vectors = embeddings.calibrated()
        entries = [each.entry for video_id in (None, *decisions.videos) for each in decisions.of(video_id)]
        decided = {folded(name) for each in entries for name in (each.quoted, each.correction) if name}
        register = SpeakerRegister.read(path)
        linked_by = fingerprint(sorted({voice.made_by for voice in voices}), threshold)
        ids = register.link(voices, vectors, threshold, linked_by, decided)
        register.write(path)
        speakers = np.unique(ids, return_inverse=True)[1]
        similar = group_similar(vectors, embeddings.seconds, speakers, threshold * SIMILAR_SHARE)
        group_of = dict(zip(ids, similar.tolist(), strict=True))
        # One id counts as several people if the texts give it several names.
        named = {
            (speaker, folded(voice.name)) for speaker, voice in zip(ids, voices, strict=True) if voice.name
        }
        name_counts = Counter(speaker for speaker, _ in named)
        people: dict[int, list[str]] = defaultdict(list)
        for speaker, group in sorted(group_of.items()):
            people[group] += [speaker] * max(name_counts[speaker], 1)
        return ids, {speaker: each[0] for each in people.values() if each[1:] for speaker in each}


class _Naming:
    """Gives each video's speakers as people's tables leave them, and notes the rows that fit nothing."""

    def __init__(self, workdir: Workdir, voices: list[Voice], ids: list[str], decisions: Decisions) -> None:
        self._decisions, self._catalog = decisions, Catalog(workdir)
        self._names = SpeakerNames(voices, ids, [each for each in decisions.of(None) if not each.entry.id])
        self._unused = [each.entry.id for each in decisions.of(None) if each.entry.id]

    def of_video(
        self, voices: list[Voice], ids: list[str], sentences: list[DiarizedSentence]
    ) -> VideoSpeakers:
        """Return the speakers of one video's voices, which have these `ids`, and of its sentences."""
        video_id, names = voices[0].video_id, self._names
        # All that each voice is called, with the name that counts last. A sentence's own name is a voice too.
        called: dict[int | str, list[str]] = {
            voice.voice: [speaker, voice.name or speaker, names.of_voice(speaker, voice.name)]
            for voice, speaker in zip(voices, ids, strict=True)
        }
        called |= {each.name: [each.name, names.resolved(each.name)] for each in sentences if each.name}
        shown = self._parted(video_id, called)
        given = self._of_sentences(video_id)
        found = {}
        for each in sentences:
            voice = each.name or each.voice
            if speaker := given.get(each.id) or (voice is not None and shown[voice]):
                found[each.id] = each.start, each.end, speaker
        return VideoSpeakers(
            video_id=video_id, voices=[shown[each.voice] for each in voices], sentences=found
        )

    def _parted(self, video_id: str, called: dict[int | str, list[str]]) -> dict[int | str, str]:
        """Return each voice's speaker after the rows about this video, or about one speaker in it."""
        shown = {voice: names[-1] for voice, names in called.items()}
        for row in (each.entry for each in self._decisions.of(video_id) if each.entry.id == video_id):
            meant = [v for v in called if not row.quoted or folded(row.quoted) in map(folded, called[v])]
            shown |= dict.fromkeys(meant, self._names.resolved(str(row.correction)))
            self._unused += [] if meant else [f"{row.quoted} in {video_id}"]
        return shown

    def _of_sentences(self, video_id: str) -> dict[str, str]:
        """Return the speakers that rows give to a video's single sentences, by those sentences' ids."""
        given: dict[str, str] = {}
        if decisions := [each for each in self._decisions.of(video_id) if each.entry.id != video_id]:
            text = self._decisions.text(self._catalog[video_id])
            for decision in decisions:
                found = decision.ids(text)
                given |= dict.fromkeys(found, self._names.resolved(str(decision.entry.correction)))
                self._unused += [] if found else [decision.entry.id]
        return given

    def report(self) -> None:
        """Say which rows have named nobody."""
        say_ids("In a speaker table, and not in the corpus", "row", [*self._names.unknown(), *self._unused])


def read_embeddings(workdir: Workdir, voices: Sequence[Voice]) -> Embeddings:
    """Return the embeddings of voices, of which each video's come together."""
    values = []
    for name, own in groupby(voices, attrgetter("embeddings")):
        try:
            values.append(np.load(workdir.resolve(name))[[each.voice for each in own]])
        except (OSError, ValueError, EOFError, IndexError) as error:
            raise How2Error(
                f"{name} is missing or damaged. Delete its folder, and run `how2 run`."
            ) from error
    seconds, narrowband = np.array([(each.seconds, each.narrowband) for each in voices], np.float32).T
    return Embeddings(np.concatenate(values), seconds, narrowband)
