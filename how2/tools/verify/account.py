"""How much of the official How2 a work folder holds, by split and modality."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from how2.common.files import atomic_folder, write_lines
from how2.common.tables import write_table
from how2.pipeline.config import Config, load
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.ids import read_register
from how2.records import Tally
from how2.workdir.catalog import Catalog, SentenceEntry, VideoEntry
from how2.workdir.folder import Workdir

# Whether a sentence has the modality.
MODALITIES: dict[str, Callable[[VideoEntry, SentenceEntry], object]] = {
    "english": lambda video, each: each.sentence.text and each.sentence.origin != MACHINE,
    "portuguese": lambda video, each: each.sentence.translations.get("pt"),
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
# It is no part of How2, so it is counted where there is some, and is never missing.
MACHINE_ENGLISH = "machine_english"


class Account(Struct):
    """What a work folder holds of each split."""

    # Split, then `FETCHED`, a modality or `MACHINE_ENGLISH`. A video counts if any of its sentences does.
    held: dict[str, dict[str, Tally]]
    # Split, then the origin of each sentence's English.
    english_origins: dict[str, Counter[str]]


def take_account(workdir: Workdir, folder: Path) -> Account:
    """Count what is held, and write the lists of what is present and what is missing into `folder`."""
    account = Account(
        defaultdict(lambda: {name: Tally() for name in (FETCHED, *MODALITIES)}), defaultdict(Counter)
    )
    reasons: dict[str, list[str]] = defaultdict(list)
    for failure in workdir.failures:
        reasons[failure.video_id].append(failure.reason)
    missing: list[tuple[str, str, list[str], str]] = []
    settings = load(workdir)
    with atomic_folder(folder) as lists, ExitStack() as stack:
        (lists / "present").mkdir()
        present = {
            name: stack.enter_context((lists / f"present/{name}.txt").open("w", encoding="utf-8"))
            for name in MODALITIES
        }
        for entry in Catalog(workdir):
            video, lacking = entry.video, []
            split, kept = str(video.split), [each for each in entry.sentences if each.kept]
            account.english_origins[split].update(
                each.sentence.origin for each in kept if each.sentence.origin
            )
            _add(account.held[split][FETCHED], kept, counts=True)
            if machine := [each for each in kept if each.sentence.origin == MACHINE]:
                _add(account.held[split].setdefault(MACHINE_ENGLISH, Tally()), machine, counts=True)
            for name, has in MODALITIES.items():
                having = [each for each in kept if has(entry, each)]
                # The summary task's videos have no sentences.
                counts = bool(having) or _has_as_a_whole(entry, name)
                _add(account.held[split][name], having, counts)
                ids = [each.sentence.id for each in having] or [video.id] * counts
                present[name].writelines(f"{each}\n" for each in ids)
                lacking += [name] * (not counts or len(having) < len(kept))
            if lacking:
                causes = (_cause(entry, name, reasons[video.id], settings) for name in lacking)
                why = dict.fromkeys([*reasons[video.id], *filter(None, causes)])
                missing.append((video.id, split, lacking, " ".join(why)))
        _write_missing(lists, sorted(missing + _not_fetched(workdir, reasons)))
    return account


def _cause(entry: VideoEntry, modality: str, failures: list[str], settings: Config) -> str | None:
    """Return why a video lacks a modality, or None if only its `failures` can say."""
    video, kept = entry.video, [each for each in entry.sentences if each.kept]
    if modality == "summary":
        return "no_summary"
    if not kept and modality != "visual_features":
        return "no_sentences"
    if modality in ("english", "portuguese"):
        return "no_text" if modality == "english" else "no_translation"
    if not video.media:
        return "no_media"
    if modality in ("video", "visual_features") and not video.has_picture:
        return "no_picture"
    if {"video": not settings.cut.video, "visual_features": not settings.visual.enabled}.get(modality):
        return "turned_off"
    if modality == "word_times" and all(each.alignment for each in kept):
        return "not_found" if all(each.sentence.text for each in kept) else "no_text"
    return None if failures else "waiting"


def _has_as_a_whole(entry: VideoEntry, name: str) -> bool:
    return bool({"summary": entry.video.summary, "visual_features": entry.features.visual}.get(name))


def _add(amount: Tally, sentences: list[SentenceEntry], counts: bool) -> None:
    amount.add(counts, len(sentences), sum(span[1] - span[0] for each in sentences if (span := each.span)))


def _not_fetched(workdir: Workdir, reasons: dict[str, list[str]]) -> list[tuple[str, str, list[str], str]]:
    register, fetched = read_register(workdir), workdir.videos.blocks()
    splits = (
        dict.fromkeys((each for each in register.wanted if each not in fetched), "") | register.passed_over
    )
    return [
        (video_id, split, list(MODALITIES), " ".join(["not_fetched", *reasons.get(video_id, [])]))
        for video_id, split in splits.items()
    ]


def _write_missing(folder: Path, missing: list[tuple[str, str, list[str], str]]) -> None:
    rows = ((video_id, split, " ".join(lacking), why) for video_id, split, lacking, why in missing)
    write_table(folder / "missing.csv", ("video_id", "split", "missing", "reasons"), rows)
    for name in MODALITIES:
        write_lines(folder / f"missing/{name}.txt", (row[0] for row in missing if name in row[2]))
