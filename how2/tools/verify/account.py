"""How much of How2, or of a recipe's corpus, a work folder holds, by split and modality."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from how2.common.files import atomic_folder, write_lines
from how2.common.tables import write_table
from how2.pipeline.config import Config
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.ids import read_register
from how2.processing.sources.official.release import Size, description
from how2.processing.sources.rebuilding.format import read_header
from how2.processing.sources.recipe import read_entry
from how2.records import Tally
from how2.workdir.catalog import Catalog, SentenceEntry, VideoEntry
from how2.workdir.folder import Workdir

# Whether a sentence has each modality other than its texts.
_MODALITIES: dict[str, Callable[[VideoEntry, SentenceEntry], object]] = {
    "audio": lambda video, each: each.clip,
    "video": lambda video, each: each.clip and each.clip.video,
    "word_times": lambda video, each: (
        each.alignment and any(word.start is not None for word in each.alignment.words)
    ),
    "speech_features": lambda video, each: each.matrix,
    "visual_features": lambda video, each: video.features.visual,
    "summary": lambda video, each: video.video.summary,
}
FETCHED = "fetched"


class Account:
    """What the whole of a rebuilt corpus has, and after `take` what the work folder holds of it."""

    def __init__(self, workdir: Workdir, settings: Config) -> None:
        self._workdir, self._settings = workdir, settings
        # By split, how many sentences have each modality that a whole corpus may have only in part.
        self._partial: dict[str, dict[str, int]] = defaultdict(dict)
        # `texts` names each language's modality, and `checksums` has the SHA-1 of files in the dataset.
        if subset := settings.fetch.subset:
            self.language, self.texts = "en", {"en": "english", "pt": "portuguese"}
            self.sizes = description().table_1[subset]
            self.checksums = description().rebuilt if subset == "300h" else {}
        else:
            header = read_header(workdir.state)
            self.language, self.sizes, self.checksums = header.language, {}, header.checksums
            codes = sorted({code for each in header.splits.values() for code in each.texts} - {self.language})
            self.texts = {self.language: "text"} | {code: f"text_{code}" for code in codes}
            for split, each in header.splits.items():
                self.sizes[split] = Size(each.videos, each.hours, each.sentences)
                self._partial[split] = {name: each.texts.get(code, 0) for code, name in self.texts.items()}
                self._partial[split]["summary"] = 0
        self._modalities = [*self.texts.values(), *_MODALITIES]
        # Split, then `FETCHED`, a modality or `machine_<text>`. A video counts if any of its sentences does.
        self.held: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
        # Split, then the origin of each sentence's text.
        self.text_origins: dict[str, Counter[str | None]] = defaultdict(Counter)
        # By video, the sentences that its media lacks wholly or in part.
        self.absent: dict[str, list[str]] = {}

    def expected(self, split: str, modality: str) -> int | None:
        """Return how many of a whole split's sentences have a modality, if that is known."""
        return self._partial[split].get(modality, self.sizes[split].sentences)

    def take(self, folder: Path) -> None:
        """Count what is held, and write the lists of what is present and what is missing into `folder`."""
        failures: dict[str, list[str]] = defaultdict(list)
        for failure in self._workdir.failures:
            failures[failure.video_id].append(failure.reason)
        register, fetched = read_register(self._workdir), self._workdir.videos.blocks()
        unfetched = {name: "" for name in register.wanted if name not in fetched} | register.passed_over
        # A video, its split, the modalities that it lacks, and the reasons.
        missing = [
            (name, split, self._modalities, " ".join(["not_fetched", *failures[name]]))
            for name, split in unfetched.items()
        ]
        with atomic_folder(folder) as lists, ExitStack() as stack:
            (lists / "present").mkdir()
            paths = {name: lists / f"present/{name}.txt" for name in self._modalities}
            files = {name: stack.enter_context(paths[name].open("w", encoding="utf-8")) for name in paths}
            for entry in Catalog(self._workdir):
                video, (present, lacking) = entry.video, self._count(entry)
                for name, ids in present.items():
                    files[name].writelines(f"{each}\n" for each in ids)
                if lacking:
                    causes = (self._cause(entry, name, failures[video.id]) for name in lacking)
                    why = dict.fromkeys([*failures[video.id], *filter(None, causes)])
                    missing.append((video.id, str(video.split), lacking, " ".join(why)))
            missing.sort()
            rows = ((name, split, " ".join(lacking), why) for name, split, lacking, why in missing)
            write_table(lists / "missing.csv", ("video_id", "split", "missing", "reasons"), rows)
            for name in self._modalities:
                write_lines(lists / f"missing/{name}.txt", (row[0] for row in missing if name in row[2]))

    def _count(self, entry: VideoEntry) -> tuple[dict[str, list[str]], list[str]]:
        """Count one video. Return the ids that have each modality, and the modalities that it lacks."""
        video, split, text = entry.video, str(entry.video.split), self.texts[self.language]
        recipe, kept = read_entry(self._workdir, video), [each for each in entry.sentences if each.kept]
        self.text_origins[split].update(each.sentence.origin for each in kept)
        if recipe.absent:
            self.absent[video.id] = recipe.absent
        # What a recogniser added is no part of the corpus, so it is counted apart and is never missing.
        added = {
            each.sentence.id for each in kept if each.sentence.origin == MACHINE
        } - recipe.ids_with_text()
        having, wanted = {}, dict.fromkeys(self._partial[split].keys() - {text}, 0)
        for code, name in self.texts.items():
            having[name] = [each for each in kept if each.sentence.translations.get(code)]
            if name in wanted:
                wanted[name] = recipe.translated.get(code, 0)
        having[text] = [each for each in kept if each.text and each.sentence.id not in added]
        having |= {name: [each for each in kept if has(entry, each)] for name, has in _MODALITIES.items()}
        # The summary task's videos have no sentences.
        whole = {"summary": video.summary, "visual_features": entry.features.visual}
        present, lacking = {}, []
        self._add(split, FETCHED, kept, counts=True)
        for name, sentences in having.items():
            counts = bool(sentences or whole.get(name))
            self._add(split, name, sentences, counts)
            present[name] = [each.sentence.id for each in sentences] or [video.id] * counts
            if len(sentences) < wanted.get(name, len(kept)) or not (counts or name in wanted):
                lacking.append(name)
        if machine := [each for each in kept if each.text and each.sentence.id in added]:
            self._add(split, f"machine_{text}", machine, counts=True)
        return present, lacking

    def _add(self, split: str, name: str, sentences: list[SentenceEntry], counts: bool) -> None:
        seconds = sum(span[1] - span[0] for each in sentences if (span := each.span))
        self.held[split][name].add(counts, len(sentences), seconds)

    def _cause(self, entry: VideoEntry, modality: str, failures: list[str]) -> str | None:
        """Return why a video lacks a modality, or None if only its `failures` can say."""
        video, kept = entry.video, [each for each in entry.sentences if each.kept]
        is_on = {"video": self._settings.cut.video, "visual_features": self._settings.visual.enabled}
        if modality == self.texts[self.language]:
            return "no_text"
        if modality == "summary":
            return "no_summary"
        if not kept and modality != "visual_features":
            return "no_sentences"
        if modality not in _MODALITIES:
            return "no_translation"
        if not video.media:
            return "no_media"
        if modality in is_on and not (video.has_picture and is_on[modality]):
            return "turned_off" if video.has_picture else "no_picture"
        if modality == "word_times" and all(each.alignment for each in kept):
            return "not_found" if all(each.sentence.text for each in kept) else "no_text"
        return None if failures else "waiting"
