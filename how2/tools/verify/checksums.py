"""Comparing the rebuilt files, and any imported archives, with the release's or the recipe's SHA-1s."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from how2.processing.sources import recipe
from how2.processing.sources.ids import read_register
from how2.processing.sources.official.release import description, sha1
from how2.tools.verify.account import FETCHED, Account
from how2.workdir.folder import Workdir

MATCH, MISMATCH = "match", "mismatch"
# Whole, yet not expected to match.
DIFFERS = "differs"
PARTIAL, ABSENT = "partial", "absent"


class Check(Struct):
    """How one file compares with its official checksum."""

    file: str
    state: str
    note: str = ""


def check_files(workdir: Workdir, account: Account, assembled: bool) -> Iterator[Check]:
    """Yield each file's check. `assembled` says whether the dataset was made from today's manifests."""
    excluded = {member.video_id for member in workdir.members if member.excluded}
    thinned = {video.split for video in workdir.videos if video.id in excluded}
    altered = read_register(workdir).altered
    for name in altered:
        yield Check(name, MISMATCH, "the recipe has been altered since it was published")
    for name in account.checksums:
        split = name.split("/")[1]
        if split in account.held and name not in altered:
            yield _check_text(workdir.dataset / name, name, account, assembled and split not in thinned)
    imported = (row.speech for row in workdir.features if row.speech and row.speech.imported)
    archives = {each.rpartition(":")[0] for row in imported for each in (row.cmvn, *row.matrices.values())}
    for path in map(workdir.resolve, sorted(archives)):
        if (official := description().archives.get(path.name)) and path.exists():
            note = "" if sha1(path) == official else "the copy's archive; only whole matrices of it are used"
            yield Check(workdir.relative(path), DIFFERS if note else MATCH, note)


def _check_text(path: Path, name: str, account: Account, whole: bool) -> Check:
    if not path.exists():
        return Check(name, ABSENT)
    if sha1(path) == account.checksums[name]:
        return Check(name, MATCH)
    split, language = path.parent.name, path.suffix[1:]
    for modality in (account.texts.get(language, FETCHED), FETCHED):
        held, official = account.held[split][modality].sentences, account.expected(split, modality)
        if held != official:
            return Check(name, PARTIAL, f"{held:,} of {official:,} sentences")
    if not whole:
        return Check(name, PARTIAL, "some sentences are excluded, or the dataset awaits `how2 assemble`")
    origins = account.text_origins[split]
    unsure = origins[recipe.CHANGED_SUBTITLES] + origins[recipe.COPY_2000H]
    if language == account.language and unsure:
        return Check(name, DIFFERS, f"{unsure:,} sentences come from changed subtitles or the 2000h text")
    return Check(name, MISMATCH, "it has every sentence, so it or a copy's text has been altered")
