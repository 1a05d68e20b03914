"""Take the references from a split of a corpus. Text that a machine wrote is never among them."""

from collections import Counter
from dataclasses import dataclass, field

from how2.common.console import counted
from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.pipeline import config
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.official.references import Dev5References
from how2.workdir.catalog import Catalog, VideoEntry
from how2.workdir.folder import Workdir

_SUMMARY_FOLDERS = {"val": "sum_cv", "test": "sum_devtest", "dev5": "sum_devtest"}


@dataclass
class SplitReferences:
    """The references that a split holds for one metric."""

    split: str
    language: str
    # Every id of the split, in the order of the dataset's files.
    ids: list[str]
    texts: dict[str, str] = field(default_factory=dict)
    # The number of ids without a reference, by why they have none.
    left_out: Counter[str] = field(default_factory=Counter)
    # Whether they are the release's own, which are normalised.
    published: bool = False

    def __str__(self) -> str:
        gaps = ", ".join(f"{count:,} {why}" for why, count in self.left_out.items())
        held = f"{len(self.texts):,} of {counted(len(self.ids), 'id')}"
        return f"The {self.split} split has references for {held}{f' ({gaps})' if gaps else ''}."


def split_references(workdir: Workdir, split: str, metric: str, language: str | None) -> SplitReferences:
    """Return a split's transcripts for WER, its translations into `language` for BLEU, or its summaries."""
    catalog = Catalog(workdir)
    members = catalog.members()
    splits = sorted({str(member.split) for member in members})
    name = "dev5" if split == "test" and "test" not in splits else split
    if name not in splits:
        raise How2Error(f"{workdir.root} has no {split} split. Its splits: {', '.join(splits) or 'none'}.")
    videos = [catalog.assembled(member) for member in members if member.split == name]
    ids = sorted(each.sentence.id for video in videos for each in video.sentences)
    references = SplitReferences(name, config.load(workdir).language, ids)
    if metric == "wer":
        _add_transcripts(references, videos, Dev5References(workdir))
    elif metric == "bleu":
        _add_translations(references, videos, language)
    else:
        references.texts = summary_texts(workdir, name, "desc")
        references.ids = list(references.texts)
    if not references.texts:
        unfetched = metric == "wer" and name == "dev5"
        remedy = " `how2 fetch` gets the release's, if it is online or has them in a copy." * unfetched
        raise How2Error(f"{references} There is nothing to score against.{remedy}")
    return references


def summary_texts(workdir: Workdir, split: str, kind: str) -> dict[str, str]:
    """Return a split's summaries ("desc") or transcripts ("tran") by video, in the dataset's word tokens."""
    path = workdir.dataset / _SUMMARY_FOLDERS.get(split, f"sum_{split}") / f"{kind}.tok.txt"
    lines = read_text(path).split("\n") if path.exists() else []
    return dict(fields for line in lines if len(fields := line.split(maxsplit=1)) == 2)


def _add_transcripts(references: SplitReferences, videos: list[VideoEntry], dev5: Dev5References) -> None:
    sentences = [(video.video, each) for video in videos for each in video.sentences]
    # Where only part of the sound survives, every model is scored on that part.
    heard = {each.sentence.id for _, each in sentences if each.clip or each.matrix}
    for video, each in sentences:
        sentence = each.sentence
        if heard and sentence.id not in heard:
            references.left_out["without sound"] += 1
        elif (published := dev5.of(sentence)) is not None:
            references.texts[sentence.id], references.published = published, True
        elif sentence.origin == MACHINE or video.automatic_subtitles:
            references.left_out["with only machine text"] += 1
        elif each.text:
            references.texts[sentence.id] = each.text
        else:
            references.left_out["without text"] += 1


def _add_translations(references: SplitReferences, videos: list[VideoEntry], language: str | None) -> None:
    sentences = [each for video in videos for each in video.sentences]
    held = sorted({code for each in sentences for code in each.translations})
    if held and (language not in held if language else len(held) > 1):
        raise How2Error(
            f"The {references.split} split is translated into {', '.join(held)}. Choose with --to."
        )
    references.language = language or next(iter(held), "")
    for each in sentences:
        if text := each.translations.get(references.language):
            references.texts[each.sentence.id] = text
        else:
            references.left_out["without a translation"] += 1
