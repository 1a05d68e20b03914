"""How much of How2, or of a recipe's corpus, a work folder holds, by split and modality."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path

from msgspec import Struct

from how2.common.files import atomic_folder, write_lines
from how2.common.tables import write_table
from how2.pipeline.config import Config, load
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.ids import read_register
from how2.processing.sources.recipe import read_entry
from how2.records import Tally
from how2.tools.verify.expected import Expected
from how2.workdir.catalog import Catalog, SentenceEntry, VideoEntry
from how2.workdir.folder import Workdir

_Test = Callable[[VideoEntry, SentenceEntry], object]

# Whether a sentence has each modality other than its texts.
_MODALITIES: dict[str, _Test] = {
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


class Account(Struct):
    """What a work folder holds of each split."""

    # Split, then `FETCHED`, a modality or `machine_<text>`. A video counts if any of its sentences does.
    held: dict[str, dict[str, Tally]]
    # Split, then the origin of each sentence's text.
    text_origins: dict[str, Counter[str]]
    # The seconds that were added to each shifted video's times.
    shifts: dict[str, float]


def take_account(workdir: Workdir, expected: Expected, folder: Path) -> Account:
    """Count what is held, and write the lists of what is present and what is missing into `folder`."""
    modalities = _text_tests(workdir, expected) | _MODALITIES
    text_name = expected.texts[expected.language]
    account = Account(
        defaultdict(lambda: {name: Tally() for name in (FETCHED, *modalities)}), defaultdict(Counter), {}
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
            for name in modalities
        }
        for entry in Catalog(workdir):
            video, lacking = entry.video, []
            split, kept = str(video.split), [each for each in entry.sentences if each.kept]
            account.text_origins[split].update(each.sentence.origin for each in kept if each.sentence.origin)
            _add(account.held[split][FETCHED], kept, counts=True)
            if video.time_shift:
                account.shifts[video.id] = video.time_shift
            # What a recogniser added is no part of the corpus, so it is counted apart and is never missing.
            if machine := [each for each in kept if each.text and not modalities[text_name](entry, each)]:
                _add(account.held[split].setdefault(f"machine_{text_name}", Tally()), machine, counts=True)
            wanted = _published_counts(workdir, entry, expected)
            for name, has in modalities.items():
                having = [each for each in kept if has(entry, each)]
                # The summary task's videos have no sentences.
                counts = bool(having) or _has_as_a_whole(entry, name)
                _add(account.held[split][name], having, counts)
                ids = [each.sentence.id for each in having] or [video.id] * counts
                present[name].writelines(f"{each}\n" for each in ids)
                lacking += [name] * (
                    len(having) < wanted.get(name, len(kept)) or not (counts or name in wanted)
                )
            if lacking:
                causes = (
                    ("no_text" if name == text_name else _cause(entry, name, reasons[video.id], settings))
                    for name in lacking
                )
                why = dict.fromkeys([*reasons[video.id], *filter(None, causes)])
                missing.append((video.id, split, lacking, " ".join(why)))
        _write_missing(lists, sorted(missing + _not_fetched(workdir, reasons, list(modalities))), modalities)
    return account


def _text_tests(workdir: Workdir, expected: Expected) -> dict[str, _Test]:
    @lru_cache(maxsize=1)
    def published(video_id: str) -> set[str]:
        video = workdir.videos.first(video_id)
        return {each.id for each in read_entry(workdir, video).sentences if each.text} if video else set()

    def has_text(code: str, video: VideoEntry, each: SentenceEntry) -> object:
        if code != expected.language:
            return each.sentence.translations.get(code)
        return each.text and (
            each.sentence.origin != MACHINE or each.sentence.id in published(video.video.id)
        )

    return {name: partial(has_text, code) for code, name in expected.texts.items()}


def _published_counts(workdir: Workdir, entry: VideoEntry, expected: Expected) -> dict[str, int]:
    """Return how many of a video's sentences had each modality that a published corpus may have in part."""
    if not entry.video.published:
        return {}
    counts = read_entry(workdir, entry.video).translated
    others = {name: counts.get(code, 0) for code, name in expected.texts.items() if code != expected.language}
    return others | {"summary": 0}


def _cause(entry: VideoEntry, modality: str, failures: list[str], settings: Config) -> str | None:
    """Return why a video lacks a modality, or None if only its `failures` can say."""
    video, kept = entry.video, [each for each in entry.sentences if each.kept]
    if modality == "summary":
        return "no_summary"
    if not kept and modality != "visual_features":
        return "no_sentences"
    if modality not in _MODALITIES:
        return "no_translation"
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


def _not_fetched(
    workdir: Workdir, reasons: dict[str, list[str]], modalities: list[str]
) -> list[tuple[str, str, list[str], str]]:
    register, fetched = read_register(workdir), workdir.videos.blocks()
    splits = (
        dict.fromkeys((each for each in register.wanted if each not in fetched), "") | register.passed_over
    )
    return [
        (video_id, split, modalities, " ".join(["not_fetched", *reasons.get(video_id, [])]))
        for video_id, split in splits.items()
    ]


def _write_missing(
    folder: Path, missing: list[tuple[str, str, list[str], str]], modalities: Iterable[str]
) -> None:
    rows = ((video_id, split, " ".join(lacking), why) for video_id, split, lacking, why in missing)
    write_table(folder / "missing.csv", ("video_id", "split", "missing", "reasons"), rows)
    for name in modalities:
        write_lines(folder / f"missing/{name}.txt", (row[0] for row in missing if name in row[2]))
